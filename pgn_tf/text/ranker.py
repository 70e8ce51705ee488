"""Choosing the passages of a long text that fill the encoder's window.

The ranker is linear. Each token has a few features, each feature has a weight, and a passage's score is their mean.
Words are known to it only by their hashes.
"""

import base64
import zlib
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from pgn_tf.text.arrays import from_previous, positions, ranges
from pgn_tf.text.tokenizer import Tokens

LONGEST_TEXT = 60_000  # tokens
HASHES = 2**31 - 1
BUCKETS = 2**14  # weights for words, and as many for pairs of words
RARITIES = 8  # from a word that is in every text to one that is in under 1 in 100
EXTRA_LENGTH = 8  # This is added to each passage's length, so that a very short one cannot win by one word.
# How many values each feature has. A larger value counts as the last. One that ends in "by" is crossed with rarity.
FEATURES = {
    "word": BUCKETS,
    "pair": BUCKETS,
    "word_repeats_by": 8,
    "pair_repeats_by": 6,
    "word_first_seen_by": 10,
    "pair_first_seen_by": 10,
    "is_first_by": 2,
    "share_of_text": 25,
    "passages_before": 16,
    "passages_after": 10,
    "passage_length": 12,
}
SIZES = [size * RARITIES if name.endswith("_by") else size for name, size in FEATURES.items()]


class Observed(NamedTuple):
    """All that the ranker uses of a batch: a vector over its tokens."""

    rows: tf.Tensor
    columns: tf.Tensor
    passages: tf.Tensor  # counted through the batch
    words: tf.Tensor  # hashes
    pairs: tf.Tensor  # hashes of each word with the one before

    @classmethod
    def of(cls, tokens: Tokens, starts: tf.Tensor) -> Self:
        rows, columns = positions(tokens.words)
        words = tf.strings.to_hash_bucket_fast(tokens.words.values, HASHES)
        pairs = (tf.where(columns > 0, from_previous(words), 0) * 1_000_003 + words) % HASHES
        return cls(rows, columns, tf.cumsum(tf.cast(starts, tf.int64)) - 1, words, pairs)


class Chosen(NamedTuple):
    indices: tf.RaggedTensor  # [batch, tokens]: among all the batch's tokens, in their order
    rank: tf.Tensor  # for each of them, how many of its text's tokens scored higher than its passage


@dataclass(frozen=True, eq=False)
class Ranker:
    weights: np.ndarray  # float32, one for each value of each feature
    rarity: np.ndarray  # uint8, for each bucket of words

    def choose(self, tokens: Tokens, starts: tf.Tensor, window: int) -> Chosen:
        """The best passages that fit in `window` tokens. The very best is cut to fit if need be."""
        seen = Observed.of(tokens, starts)
        firsts = tf.where(starts)[:, 0]
        lengths, rows = tf.math.segment_sum(tf.ones_like(seen.passages), seen.passages), tf.gather(seen.rows, firsts)
        weights = tf.reduce_sum(tf.gather(self.weights, feature_ids(seen, self.rarity)), 0)
        scores = tf.math.segment_sum(weights, seen.passages) / tf.cast(lengths + EXTRA_LENGTH, tf.float32)
        # The limit on a text's length may fall inside its last passage.
        is_unfinished = tf.gather(tokens.cut, rows) & (firsts + lengths == tf.gather(tokens.words.row_limits(), rows))
        scores = tf.where(is_unfinished, tf.float32.min, scores)

        order = tf.argsort(scores, direction="DESCENDING", stable=True)
        order = tf.gather(order, tf.argsort(tf.gather(rows, order), stable=True))
        better = tf.gather(tf.cumsum(tf.gather(lengths, order), exclusive=True), tf.math.invert_permutation(order))
        better -= tf.gather(tokens.words.row_starts(), rows)
        fits = (better == 0) | ((better + lengths <= window) & ~is_unfinished)
        lengths = tf.where(fits, tf.minimum(lengths, window), 0)
        kept = ranges(firsts, firsts + lengths).values
        counts = tf.math.unsorted_segment_sum(lengths, rows, tokens.words.nrows())
        indices = tf.RaggedTensor.from_row_lengths(kept, counts, validate=False)
        return Chosen(indices, tf.gather(better, tf.gather(seen.passages, kept)))

    def to_text(self) -> str:
        return base64.b64encode(zlib.compress(self.rarity.tobytes() + self.weights.astype("<f4").tobytes())).decode()

    @classmethod
    def from_text(cls, text: str) -> Self:
        data = zlib.decompressobj().decompress(base64.b64decode(text), BUCKETS + 4 * sum(SIZES))
        return cls(np.frombuffer(data, "<f4", sum(SIZES), BUCKETS), np.frombuffer(data, np.uint8, BUCKETS))


def feature_ids(seen: Observed, rarity: np.ndarray) -> tf.Tensor:
    """[features, tokens]: where each token's weights are. This is part of the stored format."""
    word_rarity = tf.cast(tf.gather(rarity, seen.words % BUCKETS), tf.int64)
    pair_rarity = tf.minimum(word_rarity, tf.where(seen.columns > 0, from_previous(word_rarity), 0))

    def in_own_text(hashes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """How often each token's hash occurs in its text, and where it first does."""
        _, kinds, counts = tf.unique_with_counts(seen.rows * HASHES + hashes, tf.int64)
        return tf.gather(counts, kinds), tf.gather(
            tf.math.unsorted_segment_min(seen.columns, kinds, tf.size(counts)), kinds
        )

    def last_in_text(values: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.math.segment_max(values, seen.rows), seen.rows)

    (word_count, word_first), (pair_count, pair_first) = in_own_text(seen.words), in_own_text(seen.pairs)
    passage_start = tf.gather(tf.math.segment_min(seen.columns, seen.passages), seen.passages)
    passage_end = tf.gather(tf.math.segment_max(seen.columns, seen.passages), seen.passages)
    values = {
        "word": seen.words % BUCKETS,
        "pair": seen.pairs % BUCKETS,
        "word_repeats_by": _doublings(word_count - 1),
        "pair_repeats_by": _doublings(pair_count - 1),
        "word_first_seen_by": _doublings(word_first // 16),
        "pair_first_seen_by": _doublings(pair_first // 16),
        "is_first_by": tf.cast(word_first == seen.columns, tf.int64),
        "share_of_text": FEATURES["share_of_text"] * passage_start // (last_in_text(seen.columns) + 1),
        "passages_before": _doublings((seen.passages + last_in_text(-seen.passages)) ** 2),
        "passages_after": _doublings(last_in_text(seen.passages) - seen.passages),
        "passage_length": (passage_end - passage_start) // 6,
    }
    ids = []
    for (name, size), offset in zip(FEATURES.items(), np.cumsum([0, *SIZES]).tolist(), strict=False):
        value = tf.minimum(values[name], size - 1)
        if name.endswith("_by"):
            value = value * RARITIES + (pair_rarity if name.startswith("pair") else word_rarity)
        ids.append(offset + tf.cast(value, tf.int32))
    return tf.stack(ids)


def _doublings(counts: tf.Tensor) -> tf.Tensor:
    """0 for 0, 1 for 1, 2 for 2 and 3, 3 for 4 to 7, and so on."""
    return tf.cast(tf.raw_ops.Bucketize(input=counts, boundaries=[2.0**power for power in range(16)]), tf.int64)
