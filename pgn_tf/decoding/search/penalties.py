"""How hypotheses are ranked. Penalties never change a reported score."""

import tensorflow as tf

from pgn_tf.decoding.search.step import Overlap

TOKENS_PER_SELECTED_WORD = 1.5  # A reference also has repeats, and words that its source lacks.
UNMATCHED_F1 = 0.25  # An unmatched bracket costs as much as this much F1.
UNFINISHED_COST = 1e3  # A summary that `max_length` breaks off ranks below every other.


def length_divisor(length: tf.Tensor, penalty: tf.Tensor) -> tf.Tensor:
    """What the score of `length` tokens and the end token is divided by. A penalty of 1 gives their mean."""
    return tf.cast(length + 1, tf.float32) ** penalty


def coverage_cost(coverage: tf.Tensor, penalty: tf.Tensor) -> tf.Tensor:
    """What is taken off for attention beyond 1 on any source position (Gehrmann et al., 2018). It never shrinks.

    `coverage` is [batch, beams, source] and `penalty` [batch].
    """
    return penalty[:, None] * tf.reduce_sum(tf.nn.relu(coverage - 1.0), 2)


def omission_cost(overlap: Overlap, length: tf.Tensor, penalty: tf.Tensor) -> tf.Tensor:
    """The penalty times (1 - the F1 that a hypothesis of `length` tokens can expect): [batch, beams]."""
    both_lengths = tf.cast(length, tf.float32) + TOKENS_PER_SELECTED_WORD * overlap.most
    return penalty[:, None] * (1 - tf.math.divide_no_nan(2 * overlap.hits, both_lengths))


def unmatched_cost(unmatched: tf.Tensor, penalty: tf.Tensor) -> tf.Tensor:
    """Taken off only at the end, since until then a bracket may yet be closed: [batch, beams]."""
    return penalty[:, None] * UNMATCHED_F1 * tf.cast(unmatched, tf.float32)


def least_omission_cost(overlap: Overlap, length: tf.Tensor, penalty: tf.Tensor) -> tf.Tensor:
    """No hypothesis of `length` tokens or more costs less: [batch, 1]."""
    perfect = Overlap(overlap.most, overlap.most)
    return omission_cost(perfect, tf.maximum(tf.cast(length, tf.float32), overlap.most), penalty)
