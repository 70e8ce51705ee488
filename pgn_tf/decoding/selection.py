"""Estimating how many of the reference's words a hypothesis has, from the content selector's probabilities."""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.decoding.search.step import Overlap
from pgn_tf.decoding.source_index import SourceIndex
from pgn_tf.text.vocabulary import PAD


class Selection(NamedTuple):
    """A word's `shares` add up to its mean probability of being in the summary."""

    shares: tf.Tensor  # [batch, 1, source]
    most: tf.Tensor  # [batch, 1, 1]: their sum

    @classmethod
    def of(cls, logits: tf.Tensor, source_ids: tf.Tensor, index: SourceIndex) -> Selection:
        batch, places = tf.unstack(tf.shape(index.ids))
        words = tf.range(batch)[:, None] * places + index.first
        counts = tf.math.unsorted_segment_sum(tf.ones_like(logits), words, batch * places)
        shares = tf.where(source_ids == PAD, 0.0, tf.sigmoid(logits) / tf.gather(counts, words))[:, None]
        return cls(shares, tf.reduce_sum(shares, 2, keepdims=True))

    def overlap(self, written: tf.Tensor) -> Overlap:
        """`written`, [batch, beams, source], is true where a hypothesis has the source's word."""
        return Overlap(tf.reduce_sum(tf.cast(written, tf.float32) * self.shares, 2, keepdims=True), self.most)
