"""Where each token stands in its source."""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.text.vocabulary import PAD


class SourceIndex(NamedTuple):
    """Made before a search, so that a step needs only look-ups."""

    ids: tf.Tensor  # [batch, source + 1]: a token at its first position, PAD elsewhere and in a spare last place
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


def _flat(values: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    """Indices into the rows of `values`, [batch, n], as indices into the flattened `values`."""
    return tf.expand_dims(tf.range(0, tf.size(values), tf.shape(values)[1]), 1) + index
