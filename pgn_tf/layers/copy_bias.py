"""A bias on the attention that depends on where the latest token was copied from."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import keras
import tensorflow as tf

from pgn_tf.layers.products import batch_product

# Four windows, as distances from the token just copied: up to 7 back, the next token, 2 to 4 on, and 5 to 16 on.
EDGES = (-7, 1, 2, 5, 17)
SCALE = 4.0  # This lets the biases learn as fast as the attention's other terms.
EPSILON = 1e-6


class CopyBias(keras.layers.Layer):
    """Adds to the attention's energies, [rows, source], in each window around the token just copied.

    A fifth bias applies to the words that are already written. Each is a linear function of the decoder's state.
    If the token occurs several times, each occurrence counts by the attention that it had. Training starts with a
    bias on the next token only, so that a copied span tends to continue.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"autocast": False, **kwargs})

    def build(self, query_shape: Sequence[Any]) -> None:
        self.kernel = self.add_weight((query_shape[-1], len(EDGES)), "zeros", name="kernel")
        self.bias = self.add_weight((len(EDGES),), lambda shape, dtype: 0.5 * tf.one_hot(1, shape[0]), name="bias")

    def call(self, query: tf.Tensor, attention: tf.Tensor, occurrences: tf.Tensor, written: tf.Tensor) -> tf.Tensor:
        kernel, bias = (tf.cast(weight, attention.dtype) for weight in (self.kernel, self.bias))
        product = tf.ensure_shape(tf.cast(query, attention.dtype) @ kernel, [None, len(EDGES)])  # as in `StepDense`
        biases = SCALE * (product + bias)

        copied = attention * tf.cast(occurrences, attention.dtype)
        shares = copied / (tf.reduce_sum(copied, 1, keepdims=True) + EPSILON)
        sums = tf.cumsum(tf.pad(shares, [[0, 0], [EDGES[-1], -EDGES[0]]]), 1)
        reached = [sums[:, EDGES[-1] - edge : EDGES[0] - edge or None] for edge in EDGES]
        places = tf.stack([*(near - far for near, far in pairwise(reached)), tf.cast(written, shares.dtype)], 1)
        return tf.squeeze(batch_product(tf.expand_dims(biases, 1), places), 1)
