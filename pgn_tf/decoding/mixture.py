"""The next token's distribution, P(w) = p_gen P_voc(w) + (1 - p_gen) sum of a_ti, without building all of it."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from pgn_tf.decoding.search.step import IMPOSSIBLE
from pgn_tf.modeling import losses
from pgn_tf.text.vocabulary import PAD

LARGEST_BLOCK = 128


class SourceIndex(NamedTuple):
    """Where each token stands in its source. Made once for a search."""

    ids: (
        tf.Tensor
    )  # [batch, source + 1]: a token at its first position, PAD elsewhere and in one spare place at the end
    first: tf.Tensor  # [batch, source]: the first position of the token at each position
    position: tf.Tensor  # [batch, every id]: a token's first position, or the spare place

    @classmethod
    def of(cls, source_ids: tf.Tensor, vocabulary_size: int) -> SourceIndex:
        batch, spare = tf.unstack(tf.shape(source_ids))
        columns = tf.where(source_ids == PAD, spare, tf.range(spare))
        absent = tf.fill([batch, vocabulary_size + spare], spare)
        position = tf.reshape(
            tf.tensor_scatter_nd_min(tf.reshape(absent, [-1]), _flat(absent, source_ids)[..., None], columns),
            tf.shape(absent),
        )
        first = tf.gather(position, source_ids, batch_dims=1)
        ids = tf.pad(tf.where(first == tf.range(spare), source_ids, PAD), [[0, 0], [0, 1]], constant_values=PAD)
        return cls(ids, first, position)

    def least(self, values: tf.Tensor) -> tf.Tensor:
        """Each word's smallest value over its occurrences: from [batch, source] to the shape of `ids`."""
        least = tf.math.unsorted_segment_min(values, _flat(self.ids, self.first), tf.size(self.ids))
        return tf.reshape(least, tf.shape(self.ids))

    def any(self, flags: tf.Tensor) -> tf.Tensor:
        """Whether each word has a flag at any occurrence: from [batch, beams, source] to [batch, beams, source + 1]."""
        by_position = tf.transpose(tf.cast(flags, tf.float32), [0, 2, 1])
        counts = tf.math.unsorted_segment_sum(by_position, _flat(self.ids, self.first), tf.size(self.ids))
        return tf.transpose(tf.reshape(counts, [tf.shape(flags)[0], -1, tf.shape(flags)[1]]), [0, 2, 1]) > 0

    def is_among(self, tokens: tf.Tensor) -> tf.Tensor:
        """[batch, source]: whether the word at each position is one of `tokens`, [batch, n]."""
        places = _flat(self.ids, tf.gather(self.position, tokens, batch_dims=1))
        counts = tf.math.unsorted_segment_sum(tf.ones_like(tokens), places, tf.size(self.ids))
        return tf.gather(counts, _flat(self.ids, self.first)) > 0


class Mixture:
    """Only the generator's best words and the source's words can win, so only they are mixed."""

    def __init__(
        self,
        logits: tf.Tensor,  # [batch * beams, size]
        gate: tf.Tensor,  # [batch * beams]
        attention: tf.Tensor,  # [batch * beams, source]
        source: SourceIndex,
        writable: tf.Tensor,  # [batch, beams or 1, source + 1]: which of `source.ids` can be candidates
        generator_bias: np.ndarray | None = None,  # [size]: IMPOSSIBLE for words that only the source may supply
    ) -> None:
        self.writable, self.generator_bias = writable, generator_bias
        batch, places = tf.unstack(tf.shape(source.ids))
        self.size = logits.shape[1]
        self.source = source
        self.logits = tf.reshape(logits, [batch, -1, self.size])
        self.gate = tf.reshape(gate, [batch, -1, 1])
        self.normalizer = tf.reduce_logsumexp(self.logits, 2, keepdims=True)

        self.rows = rows = tf.reshape(tf.range(tf.size(gate)), tf.shape(self.gate))
        self.first_places = rows * places
        summed = tf.math.unsorted_segment_sum(
            tf.reshape(attention, [-1]),
            tf.reshape(self.first_places + source.first[:, None], [-1]),
            tf.size(gate) * places,
        )
        real = source.ids[:, None] != PAD
        self.copy_share = losses.log_copy_share(self.gate, tf.reshape(summed, [batch, -1, places]), real)
        self.source_ids = source.ids[:, None] + tf.zeros_like(rows)

    def log_prob(self, tokens: tf.Tensor) -> tf.Tensor:
        copy_share = tf.gather(self.copy_share, self._places(tokens), batch_dims=2)
        return losses.log_add(self._generator_share(tokens), copy_share)

    def candidates(self, count: tf.Tensor | None, banned: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        copies = losses.log_add(self._generator_share(self.source_ids), self.copy_share)
        copies = _without(tf.where(self.writable, copies, IMPOSSIBLE), self.first_places + self._places(banned))

        # Once everything else has read the logits, TensorFlow can change them in place.
        with tf.control_dependencies([copies, self.normalizer]):
            logits = self.logits if self.generator_bias is None else tf.nn.bias_add(self.logits, self.generator_bias)
            logits = _without(logits, self.rows * self.size + tf.where(banned < self.size, banned, PAD))
        if count is None:
            words = tf.broadcast_to(tf.range(self.size), tf.shape(logits))
        else:
            logits, words = top_k(logits, count)
        # A word that is in the source too is among the copies, with its whole probability.
        only_generated = self._places(words) == tf.shape(self.source.first)[1]
        generated = tf.where(only_generated, logits + (tf.math.log_sigmoid(self.gate) - self.normalizer), IMPOSSIBLE)
        return tf.concat([generated, copies], 2), tf.concat([words, self.source_ids], 2)

    def _generator_share(self, tokens: tf.Tensor) -> tf.Tensor:
        logits = tf.gather(self.logits, tf.minimum(tokens, self.size - 1), batch_dims=2)
        return losses.log_generator_share(self.gate, logits - self.normalizer, tokens < self.size)

    def _places(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.source.position, tokens, batch_dims=1)


def top_k(values: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """As `tf.math.top_k` on [batch, beams, size], but faster: it sorts only the blocks that have the largest maxima."""
    batch, beams, size = tf.shape(values)[0], tf.shape(values)[1], values.shape[2]
    block = max(n for n in range(1, LARGEST_BLOCK + 1) if size % n == 0 and n * n <= size)
    blocks = tf.reshape(values, [batch, beams, size // block, block])
    best_blocks = tf.math.top_k(tf.reduce_max(blocks, 3), tf.minimum(count, size // block)).indices
    shortlist = tf.reshape(tf.gather(blocks, best_blocks, batch_dims=2), [batch, beams, -1])
    largest, index = tf.math.top_k(shortlist, tf.minimum(count, size))
    return largest, tf.gather(best_blocks, index // block, batch_dims=2) * block + index % block


def _flat(values: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    """Indices into the rows of `values`, [batch, n], as indices into the flattened `values`."""
    return tf.expand_dims(tf.range(0, tf.size(values), tf.shape(values)[1]), 1) + index


def _without(values: tf.Tensor, flat_index: tf.Tensor) -> tf.Tensor:
    flat_index = tf.reshape(flat_index, [-1, 1])
    removed = tf.tensor_scatter_nd_update(
        tf.reshape(values, [-1]), flat_index, tf.fill([tf.size(flat_index)], IMPOSSIBLE)
    )
    return tf.ensure_shape(tf.reshape(removed, tf.shape(values)), values.shape)
