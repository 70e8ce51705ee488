"""What the attention learns from the tokens written so far, which the plain equations do not tell it."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

EDGES = (-7, 1, 2, 5, 17)  # of the windows past a copied token: up to 7 behind, the next, 2 to 4 on, 5 to 16 on
SCALE = 4.0  # lets the pulls grow as fast as the other energies do
EPSILON = 1e-6


class CopyBias(keras.layers.Layer):
    """Energies, [rows, source]: one pull for each window around the token just copied, and one on written words.

    Each pull is a linear function of the decoder's state. The token's occurrences share the windows as they shared
    the attention. At first only the next token is pulled, so that copied spans continue.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"autocast": False, **kwargs})

    def build(self, query_shape: Sequence[Any]) -> None:
        self.kernel = self.add_weight((query_shape[-1], len(EDGES)), "zeros", name="kernel")
        self.bias = self.add_weight((len(EDGES),), lambda shape, dtype: 0.5 * tf.one_hot(1, shape[0]), name="bias")

    def call(self, query: tf.Tensor, attention: tf.Tensor, occurrences: tf.Tensor, written: tf.Tensor) -> tf.Tensor:
        kernel, bias = (tf.cast(weight, attention.dtype) for weight in (self.kernel, self.bias))
        pulls = SCALE * (tf.cast(query, attention.dtype) @ kernel + bias)

        copied = tf.where(occurrences, attention, 0.0)
        shares = copied / (tf.reduce_sum(copied, 1, keepdims=True) + EPSILON)
        sums, source = tf.cumsum(tf.pad(shares, [[0, 0], [EDGES[-1], -EDGES[0]]]), 1), tf.shape(shares)[1]
        reached = tf.stack([tf.slice(sums, [0, EDGES[-1] - edge], [-1, source]) for edge in EDGES], 1)
        places = tf.concat([reached[:, :-1] - reached[:, 1:], tf.cast(written, shares.dtype)[:, None]], 1)
        return tf.squeeze(pulls[:, None] @ places, 1)
