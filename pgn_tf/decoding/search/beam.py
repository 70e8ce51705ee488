"""Beam search over a batch of texts, each with its own options."""

from typing import Any, NamedTuple

import tensorflow as tf

from pgn_tf.decoding.search.constraints import Blocker, choices
from pgn_tf.decoding.search.history import History
from pgn_tf.decoding.search.penalties import (
    UNFINISHED_COST,
    coverage_cost,
    least_omission_cost,
    length_divisor,
    omission_cost,
    unmatched_cost,
)
from pgn_tf.decoding.search.step import IMPOSSIBLE, Hypotheses, Options, Sizes, StepFunction, run_while_last
from pgn_tf.text.vocabulary import START


class Live(NamedTuple):
    """The hypotheses that have not ended: [batch, beams]. An empty beam's score is IMPOSSIBLE."""

    tokens: tf.Tensor
    scores: tf.Tensor
    blocker: Blocker
    state: Any


class Ended(NamedTuple):
    """Hypotheses that have ended: [batch, n]."""

    ranks: tf.Tensor  # the scores after penalties
    scores: tf.Tensor
    lengths: tf.Tensor
    beams: tf.Tensor

    def best_with(self, others: Ended) -> Ended:
        """The n best of both, best first."""
        both = Ended(*(tf.concat(pair, 1) for pair in zip(self, others, strict=True)))
        best = tf.math.top_k(both.ranks, tf.shape(self.ranks)[1]).indices
        return Ended(*(tf.gather(values, best, batch_dims=1) for values in both))


def beam_search(step_function: StepFunction, state: Any, options: Options, sizes: Sizes) -> Hypotheses:
    """Searches from `state`, a nest of [batch, ...], until no live hypothesis can enter any text's n best.

    A hypothesis may end where the end token ranks among the beam's continuations, so a beam of 1 is greedy.
    """
    batch, beam = tf.shape(options.beam_size)[0], tf.range(sizes.beams)
    first_beam = tf.range(batch)[:, None] * sizes.beams
    in_use = beam < options.beam_size[:, None]
    thresholds = Blocker.thresholds(options, sizes.steps)
    largest_divisor = length_divisor(options.max_length, options.length_penalty)[:, None]

    def advance(length: tf.Tensor, live: Live, ended: Ended, history: History, _: tf.Tensor) -> Any:
        step = step_function(live.tokens, live.state, length)
        allowed = choices(step, sizes.beams, live.blocker.banned(thresholds), options, length)
        divisor = length_divisor(length, options.length_penalty)[:, None]
        cost = least_later_cost = tf.zeros_like(live.scores)
        if options.coverage_penalty is not None:
            coverage = tf.reshape(step.coverage, [batch, sizes.beams, -1])
            cost = least_later_cost = coverage_cost(coverage, options.coverage_penalty)
        if step.overlap:
            cost += omission_cost(step.overlap, length, options.omission_penalty)
            least_later_cost += least_omission_cost(step.overlap, length + 1, options.omission_penalty)

        ranks = (live.scores[..., None] + allowed.log_probs) / divisor[..., None] - cost[..., None]
        ranks, best = tf.math.top_k(tf.reshape(ranks, [batch, -1]), sizes.beams)
        per_beam = tf.shape(allowed.tokens)[2]
        parents, places = best // per_beam, first_beam * per_beam + best
        tokens, log_probs = _take(allowed.tokens, places), _take(allowed.log_probs, places)
        rows = first_beam + parents
        scores = tf.where(in_use, _take(live.scores, rows) + log_probs, IMPOSSIBLE)

        end_scores = live.scores + allowed.end_log_prob
        end_ranks = end_scores / divisor - cost
        end_ranks = tf.where(end_ranks >= _nth(ranks, options.beam_size), end_ranks, IMPOSSIBLE)
        if step.unmatched is not None:
            end_ranks -= unmatched_cost(tf.reshape(step.unmatched, [batch, -1]), options.omission_penalty)
        if step.unfinished is not None:
            end_ranks -= UNFINISHED_COST * tf.cast(step.unfinished, tf.float32)
        zeros = tf.zeros_like(tokens)
        ended = ended.best_with(Ended(end_ranks, end_scores, zeros + length, zeros + beam))

        # Scores only fall, so no continuation can rank above this.
        highest = scores / largest_divisor - _take(least_later_cost, rows)
        undecided = tf.reduce_any(highest > _nth(ended.ranks, options.n_best))
        blocker = Blocker(*(tf.gather(values, parents, batch_dims=1) for values in live.blocker))
        state = tf.nest.map_structure(lambda values: tf.gather(values, tf.reshape(rows, [-1])), step.state)
        live = Live(tokens, scores, blocker.extend(tokens, sizes.steps - length), state)
        return length + 1, live, ended, history.write(length, parents, tokens, log_probs, step), undecided

    live = Live(
        tokens=tf.fill([batch, sizes.beams], START),
        scores=tf.tile(tf.where(beam == 0, 0.0, IMPOSSIBLE)[None], [batch, 1]),
        blocker=Blocker.start(options, sizes.beams, sizes.steps),
        state=tf.nest.map_structure(
            lambda values: tf.gather(values, tf.range(batch * sizes.beams) // sizes.beams), state
        ),
    )
    none = Ended(*(tf.fill([batch, sizes.n_best], value) for value in (IMPOSSIBLE, 0.0, 0, 0)))
    _, _, ended, history, _ = run_while_last(advance, (0, live, none, History.start(sizes.steps), True), sizes.steps)
    found = (ended.ranks > IMPOSSIBLE) & (tf.range(sizes.n_best) < options.n_best[:, None])
    return history.trace(found, ended.scores, tf.where(found, ended.lengths, 0), ended.beams)


def _take(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    return tf.gather(tf.reshape(values, [-1]), places)


def _nth(values: tf.Tensor, n: tf.Tensor) -> tf.Tensor:
    """Each row's nth value, counting from 1: [batch, 1]."""
    return tf.gather(values, n[:, None] - 1, batch_dims=1)
