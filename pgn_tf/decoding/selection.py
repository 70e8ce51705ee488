"""Estimating how many of the reference's words a hypothesis has, from the content selector's probabilities."""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.decoding.mixture import SourceIndex
from pgn_tf.decoding.search.step import Overlap
from pgn_tf.text.vocabulary import PAD


class Selection(NamedTuple):
    """A word's `shares`, [batch, source], add up to its mean probability of being in the summary."""

    shares: tf.Tensor

    @classmethod
    def of(cls, logits: tf.Tensor, source_ids: tf.Tensor, index: SourceIndex) -> Selection:
        batch, places = tf.unstack(tf.shape(index.ids))
        words = tf.range(batch)[:, None] * places + index.first
        counts = tf.math.unsorted_segment_sum(tf.ones_like(logits), words, batch * places)
        return cls(tf.where(source_ids == PAD, 0.0, tf.sigmoid(logits) / tf.gather(counts, words)))

    def overlap(self, written: tf.Tensor) -> Overlap:
        """`written`, [batch * beams, source], is true where a hypothesis has the source's word."""
        batch, source = tf.unstack(tf.shape(self.shares))
        hits = tf.reduce_sum(tf.where(tf.reshape(written, [batch, -1, source]), self.shares[:, None], 0.0), 2)
        return Overlap(hits, tf.reduce_sum(self.shares, 1, keepdims=True))
