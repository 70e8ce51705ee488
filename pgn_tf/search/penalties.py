"""How hypotheses are ranked. Penalties never change a reported score."""

import tensorflow as tf


def length_divisor(length: tf.Tensor, penalty: tf.Tensor) -> tf.Tensor:
    """What the score of `length` tokens and the end token is divided by. A penalty of 1 gives their mean."""
    return tf.cast(length + 1, tf.float32) ** penalty


def coverage_cost(coverage: tf.Tensor, penalty: tf.Tensor) -> tf.Tensor:
    """What is taken off for attention beyond 1 on any source position (Gehrmann et al., 2018). It never shrinks.

    `coverage` is [batch, beams, source] and `penalty` [batch].
    """
    return penalty[:, None] * tf.reduce_sum(tf.nn.relu(coverage - 1.0), 2)
