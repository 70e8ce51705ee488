"""Embeddings of what is known about a token besides its word."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

PLACE_STARTS = (1, 2, 4, 6, 9, 13, 18, 25, 35, 50, 70, 100, 140, 200, 280)  # Later positions share an embedding.


class FeatureEmbedding(keras.layers.Layer):
    """The sum of an embedding for each feature and one for the position: [batch, source] to [batch, source, width].

    A token's features come packed in one integer, as `np.ravel_multi_index(features, group_sizes)` packs them.
    """

    def __init__(self, group_sizes: Sequence[int], width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.group_sizes = tuple(group_sizes)
        initializer = keras.initializers.RandomNormal(stddev=0.05)
        self.table = self.add_weight((sum(group_sizes) + len(PLACE_STARTS) + 1, width), initializer, name="table")

    def call(self, features: tf.Tensor) -> tf.Tensor:
        sizes, table = self.group_sizes, tf.convert_to_tensor(self.table)
        digits = np.unravel_index(np.arange(np.prod(sizes)), sizes)
        rows_of = np.hstack([np.eye(size, dtype=bool)[digit] for size, digit in zip(sizes, digits, strict=True)])
        feature_rows, place_rows = tf.split(table, [sum(sizes), -1])
        summed = tf.tensordot(tf.cast(tf.gather(rows_of, features), table.dtype), feature_rows, 1)
        places = tf.searchsorted(PLACE_STARTS, tf.range(tf.shape(features)[1]), side="right")
        return summed + tf.gather(place_rows, places)
