"""Learning the ranker of long texts' passages, and whether a corpus needs one."""

import re
from collections import Counter
from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf

from pgn_tf.data.chunks import map_chunks
from pgn_tf.data.corpus import Pairs
from pgn_tf.text.passages import Passages
from pgn_tf.text.ranker import (
    BUCKETS,
    EXTRA_LENGTH,
    HASHES,
    LONGEST_TEXT,
    RARITIES,
    SIZES,
    Observed,
    Ranker,
    feature_ids,
)
from pgn_tf.text.tokenizer import Tokenizer

ROUGH_TOKEN = re.compile(r"[^\W\u3040-\u9fff]+|\S")
LONG = 1.25  # A text counts as long from this many windows.
FEWEST_LONG_SHARE = 0.05
SAMPLE_TOKENS = 2_500_000  # It learns from evenly spaced long texts, of at most this many tokens together.
HELD_OUT = 5  # One text in this many is held out, to see whether ranking helps.
LEAST_GAIN = 0.01  # of ROUGE-1, over the whole corpus
RIDGE, ITERATIONS = 0.5, 30
COMMON = 1  # A word of this rarity or less says little about whether a passage belongs in a summary.


def learn_ranker(pairs: Pairs, tokenizer: Tokenizer, window: int, required: bool) -> Ranker | None:
    """None if the texts' starts serve as well, unless a ranker is `required`."""
    long_pairs, share = _sample(pairs, window * LONG)
    if not required and (share < FEWEST_LONG_SHARE or len(long_pairs) < 2 * HELD_OUT):
        return None
    if len(long_pairs) < 2 * HELD_OUT:
        long_pairs, _ = _sample(pairs, 0)
    texts = _Texts.of(long_pairs, tokenizer)
    problem, held_out = _Problem.of(texts), np.arange(len(long_pairs)) % HELD_OUT == 0
    weights = np.zeros(sum(SIZES))
    if not required:
        weights = problem.solve(~held_out, weights)
        if share * texts.gain(problem.scores(weights), np.flatnonzero(held_out), window) < LEAST_GAIN:
            return None
    return Ranker(problem.solve(np.ones_like(held_out), weights).astype(np.float32), texts.rarity)


def _sample(pairs: Pairs, fewest_tokens: float) -> tuple[list[tuple[str, str]], float]:
    """Pairs with a longer source, and their share of all. Whenever the sample is too large, every other one goes."""
    kept: list[tuple[int, tuple[str, str]]] = []
    stride, size, count, total = 1, 0, 0, 0
    for pair in pairs:
        total += 1
        if not (isinstance(pair[0], str) and len(pair[0]) > fewest_tokens and str(pair[1]).strip()):
            continue
        if (tokens := min(len(ROUGH_TOKEN.findall(pair[0], 0, 20 * LONGEST_TEXT)), LONGEST_TEXT)) > fewest_tokens:
            if count % stride == 0:
                kept.append((tokens, pair))
                size += tokens
            if size > SAMPLE_TOKENS:
                kept, stride = kept[::2], 2 * stride
                size = sum(tokens for tokens, _ in kept)
            count += 1
    return [pair for _, pair in kept], count / max(total, 1)


class _Texts(NamedTuple):
    sources: Observed
    targets: Observed
    rarity: np.ndarray

    @classmethod
    def of(cls, pairs: list[tuple[str, str]], tokenizer: Tokenizer) -> Self:
        def observe(sources: tf.Tensor, targets: tf.Tensor) -> Any:
            source, target = tokenizer(sources, LONGEST_TEXT), tokenizer(targets, LONGEST_TEXT)
            sides = Observed.of(source, Passages.of(source, sources).starts), Observed.of(target, target.joined.values)
            return sides, tf.size(sources)

        parts, texts, passages = [], 0, 0
        for sides, count in map_chunks(observe, pairs):
            parts.append([side._replace(rows=side.rows + texts, passages=side.passages + passages) for side in sides])
            texts, passages = texts + count, parts[-1][0].passages.max(initial=passages - 1) + 1
        sources, targets = tf.nest.map_structure(lambda *chunks: np.concatenate(chunks), *parts)
        texts_with = np.bincount(
            np.unique(sources.rows * BUCKETS + sources.words % BUCKETS) % BUCKETS, minlength=BUCKETS
        )
        rarity = np.ceil(-np.log2((texts_with + 0.5) / (texts + 0.5)) - 0.1)
        return cls(sources, targets, rarity.clip(0, RARITIES - 1).astype(np.uint8))

    def hits(self) -> np.ndarray:
        """For each source token, how much of the summary it has: its word, and its pair with the word before."""
        word, pair = (
            np.isin(*(side.rows * HASHES + getattr(side, name) for side in (self.sources, self.targets)))
            for name in ("words", "pairs")
        )
        return word * np.where(self.rarity[self.sources.words % BUCKETS] > COMMON, 1.0, 0.3) + pair

    def gain(self, scores: np.ndarray, rows: np.ndarray, window: int) -> float:
        """The ROUGE-1 that the best passages gain by coming from the whole text, and not from its first `window`."""
        gains = []
        for row in rows:
            own = slice(*np.searchsorted(self.sources.rows, [row, row + 1]))
            reference = Counter(self.targets.words[slice(*np.searchsorted(self.targets.rows, [row, row + 1]))].tolist())
            words, passages = self.sources.words[own], self.sources.passages[own]
            found = []
            for end in (window, len(words)):
                order = np.argsort(-scores[passages[:end]], kind="stable")
                taken = words[:end][np.isin(passages[:end], passages[order[: reference.total()]])]
                shared = (Counter(taken.tolist()) & reference).total()
                found.append(2 * shared / max(1, len(taken) + reference.total()))
            gains.append(found[1] - found[0])
        return float(np.mean(gains))


class _Problem(NamedTuple):
    """A ridge regression of each passage's hits on its features. Only differences within a text count."""

    passages: np.ndarray  # These three are the entries of a sparse matrix, [passages, features].
    features: np.ndarray
    values: np.ndarray
    rows: np.ndarray  # each passage's text
    wanted: np.ndarray

    @classmethod
    def of(cls, texts: _Texts) -> Self:
        seen, entries = texts.sources, []
        lengths = np.bincount(seen.passages) + EXTRA_LENGTH
        for ids in feature_ids(Observed(*map(tf.constant, seen)), texts.rarity).numpy():
            entries.append(np.unique(seen.passages * sum(SIZES) + ids, return_counts=True))
        keys, counts = map(np.concatenate, zip(*entries, strict=True))
        passages, features = np.divmod(keys, sum(SIZES))
        rows = seen.rows[np.flatnonzero(np.diff(seen.passages, prepend=-1))]
        return cls(
            passages, features, counts / lengths[passages], rows, np.bincount(seen.passages, texts.hits()) / lengths
        )

    def scores(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self.passages, self.values * weights[self.features])

    def solve(self, uses_text: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """By preconditioned conjugate gradients, from `weights`."""
        used, passage_counts = uses_text[self.rows], np.bincount(self.rows).clip(1)

        def by_feature(by_passage: np.ndarray) -> np.ndarray:
            centred = used * (by_passage - (np.bincount(self.rows, by_passage) / passage_counts)[self.rows])
            return np.bincount(self.features, self.values * centred[self.passages], len(weights))

        diagonal = RIDGE + np.bincount(self.features, self.values**2 * used[self.passages], len(weights))
        residual = by_feature(self.wanted - self.scores(weights)) - RIDGE * weights
        direction = residual / diagonal
        for _ in range(ITERATIONS):
            if (size := residual @ (residual / diagonal)) < 1e-12:
                break
            product = by_feature(self.scores(direction)) + RIDGE * direction
            step = size / (direction @ product)
            weights, residual = weights + step * direction, residual - step * product
            direction = residual / diagonal + direction * (residual @ (residual / diagonal)) / size
        return weights
