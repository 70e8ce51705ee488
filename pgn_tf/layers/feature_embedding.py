"""Embeddings of what is known about a token besides its word."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

PLACE_STARTS = (1, 2, 4, 6, 9, 13, 18, 25, 35, 50, 70, 100, 140, 200, 280)  # positions are told apart less and less


class FeatureEmbedding(keras.layers.Layer):
    """The sum of an embedding for each feature and one for the position: [batch, source] to [batch, source, width].

    A token's features are the digits of one number, whose bases are `group_sizes`.
    """

    def __init__(self, group_sizes: Sequence[int], width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.group_sizes = tuple(group_sizes)
        initializer = keras.initializers.RandomNormal(stddev=0.05)
        self.table = self.add_weight((sum(group_sizes) + len(PLACE_STARTS) + 1, width), initializer, name="table")

    def call(self, features: tf.Tensor) -> tf.Tensor:
        table, first_rows = tf.convert_to_tensor(self.table), np.cumsum([0, *self.group_sizes])
        digits = np.stack(np.unravel_index(np.arange(np.prod(self.group_sizes)), self.group_sizes), 1)
        by_number = tf.reduce_sum(tf.gather(table, digits + first_rows[:-1]), 1)
        places = tf.searchsorted(PLACE_STARTS, tf.range(tf.shape(features)[1]), side="right")
        return tf.gather(by_number, features) + tf.gather(table, first_rows[-1] + places)
