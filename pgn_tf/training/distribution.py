"""Choosing a `tf.distribute` strategy, and letting several workers agree on when to stop."""

import json
import os
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from pgn_tf.errors import InputError


def default_strategy() -> tf.distribute.Strategy:
    """All the workers in TF_CONFIG, else all the GPUs. Call it before any other TensorFlow op."""
    if os.environ.get("TF_CONFIG"):
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (json.JSONDecodeError, KeyError, ValueError) as error:
            raise InputError(f"TF_CONFIG does not describe a cluster and this task in it: {error}") from None
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


class Workers:
    """Each worker has its own clock and signals, but all must stop at the same step."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self.is_chief = strategy.extended.should_checkpoint
        self._gather = None
        if isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
            self._gather = tf.function(
                lambda row: strategy.gather(strategy.run(tf.identity, (row,)), 0), autograph=False
            )

    def largest(self, values: Sequence[float]) -> Sequence[float]:
        """The largest of each value over all workers. It waits for all of them."""
        if self._gather is None:
            return values
        return np.max(self._gather(tf.constant([values], tf.float64)), 0).tolist()
