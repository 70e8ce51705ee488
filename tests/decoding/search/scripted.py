"""A model whose probabilities are a table over whole histories, and a brute-force search of it."""

import itertools

import numpy as np
import tensorflow as tf

from pgn_tf.decoding.search.constraints import NEVER
from pgn_tf.decoding.search.step import IMPOSSIBLE, Options, Overlap, Phrases, Step
from pgn_tf.text.vocabulary import END, PAD

WORDS, SIZE, LONGEST, SOURCE = (4, 5, 6), 7, 4, 2
DEFAULTS = {
    "beam_size": 120,
    "n_best": 3,
    "min_length": 0,
    "max_length": LONGEST,
    "length_penalty": 0.0,
    "coverage_penalty": 0.0,
    "omission_penalty": 0.0,
    "no_repeat_ngram": 0,
    "banned": (),
    "prefix": (),
}
CHANCES = np.array([0, 0, 0, 0, 0.9, 0.1, 0.6], np.float32)  # of each token being in the reference
STATES = 9973
RANDOM = np.random.default_rng(0)
LOG_PROBS = np.log(RANDOM.dirichlet(np.ones(SIZE), STATES)).astype(np.float32)
ATTENTION = RANDOM.dirichlet(np.ones(SOURCE), STATES).astype(np.float32)


def next_state(state, token):
    return (state * SIZE + token) % STATES


class Table:
    def __init__(self, log_probs):
        self.log_probs = log_probs

    def log_prob(self, tokens):
        return tf.gather(self.log_probs, tokens, batch_dims=2)

    def candidates(self, count, banned):
        tokens = tf.broadcast_to(tf.range(SIZE), tf.shape(self.log_probs))
        is_banned = tf.reduce_any(tokens[..., None] == banned[:, :, None], 3) | (tokens <= END)
        return tf.where(is_banned, IMPOSSIBLE, self.log_probs), tokens


class Model:
    def __init__(self, texts):
        self.first_state = tf.constant(texts, tf.int32), tf.zeros([len(texts), SOURCE]), tf.zeros([len(texts), SIZE])
        self.batch_sizes = []  # at each step

    def stepper(self, options, beams, texts=None):
        return self.step

    def step(self, tokens, state, length):
        self.batch_sizes.append(len(tokens))
        code = next_state(state[0], tf.reshape(tokens, [-1]))
        by_beam = tf.reshape(code, tokens.shape[:2])
        coverage = state[1] + tf.gather(ATTENTION, code)
        written = tf.maximum(state[2], tf.one_hot(tf.reshape(tokens, [-1]), SIZE))
        overlap = Overlap(tf.reshape(written @ CHANCES[:, None], tokens.shape), tf.constant([[[CHANCES.sum()]]]))
        table, gate = Table(tf.gather(LOG_PROBS, by_beam)), tf.cast(by_beam[..., None], tf.float32)
        return Step(table, (code, coverage, written), coverage, tf.gather(ATTENTION, by_beam), gate, overlap)


def as_options(rows):
    rows = [DEFAULTS | row for row in rows]

    def pad(lists, filler):
        return tf.constant([[*values, *[filler] * (8 - len(values))] for values in lists], tf.int32)

    leads = [[len(p) - 1 if i == len(p) - 1 else NEVER for p in row["banned"] for i in range(len(p))] for row in rows]
    return Options(
        **{name: tf.constant([row[name] for row in rows]) for name in DEFAULTS if name not in ("banned", "prefix")},
        banned=Phrases(pad([sum(row["banned"], ()) for row in rows], PAD), pad(leads, NEVER)),
        prefix=pad([row["prefix"] for row in rows], PAD),
        prefix_length=tf.constant([len(row["prefix"]) for row in rows]),
    )


def states(text, tokens):
    return list(itertools.accumulate([2, *tokens], next_state, initial=text))[1:]


def allowed(tokens, options):
    prefix, n = options["prefix"], options["no_repeat_ngram"]
    for end in range(len(prefix) + 1, len(tokens) + 1):
        if any(tokens[:end][-len(phrase) :] == phrase for phrase in options["banned"]):
            return False
        if 0 < n <= end and tokens[end - n : end] in [tokens[i : i + n] for i in range(end - n)]:
            return False
    return tokens[: len(prefix)] == prefix


def every_summary(text, **options):
    """(tokens, score) of each allowed summary, best first."""
    options, ranked = DEFAULTS | options, []
    for length in range(options["min_length"], options["max_length"] + 1):
        for tokens in itertools.product(WORDS, repeat=length):
            if allowed(tokens, options):
                path = states(text, tokens)
                score = LOG_PROBS[path, [*tokens, END]].sum(dtype=float)
                excess = np.maximum(ATTENTION[path].sum(0) - 1, 0).sum()
                rank = score / (length + 1) ** options["length_penalty"] - options["coverage_penalty"] * excess
                f1 = 2 * CHANCES[list(set(tokens))].sum() / (length + 1.5 * CHANCES.sum())
                rank -= options["omission_penalty"] * (1 - f1)
                ranked.append((-rank, tokens, score))
    return [(tokens, score) for _, tokens, score in sorted(ranked)]
