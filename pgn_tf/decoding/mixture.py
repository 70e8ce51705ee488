"""The next token's distribution, P(w) = p_gen P_voc(w) + (1 - p_gen) sum of a_ti, without building all of it."""

import numpy as np
import tensorflow as tf

from pgn_tf.decoding.source_index import SourceIndex
from pgn_tf.modeling.losses import TINY
from pgn_tf.text.vocabulary import PAD, SPECIAL_TOKENS

LARGEST_BLOCK = 128


class Mixer:
    """What the mixtures of all steps share. A `place` is an index into a flattened array.

    Args:
        source: The texts' words.
        beams: The hypotheses for each text.
        withheld: [generator's size]: true for words that only the source may supply.
    """

    def __init__(self, source: SourceIndex, beams: tf.Tensor, withheld: np.ndarray) -> None:
        self.source, self.size = source, len(withheld)
        self.is_generated = ~withheld & (np.arange(self.size) >= len(SPECIAL_TOKENS))
        batch, words = tf.unstack(tf.shape(source.ids))
        rows = tf.reshape(tf.range(batch * beams), [batch, beams, 1])
        self.by_beam, self.copy_size, self.spare = tf.stack([batch, beams, -1]), batch * beams * words, words - 1
        self.copy_starts, self.generator_starts = rows * words, rows * self.size
        self.attention_places = self.copy_starts + source.first[:, None]
        self.source_ids = source.ids[:, None] + tf.zeros_like(rows)
        self.source_in_generator = self.in_generator(self.source_ids)

    def in_generator(self, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each token's place in P_voc, and 1 if it has one. A token that has none gets the place of PAD, and 0."""
        inside = tf.cast(tokens < self.size, tf.int32)
        return self.generator_starts + PAD + (tokens - PAD) * inside, tf.cast(inside, tf.float32)

    def in_source(self, tokens: tf.Tensor) -> tf.Tensor:
        """Each token's first position, or `spare`."""
        return tf.gather(self.source.position, tokens, batch_dims=1)


class Mixture:
    """Only the generator's best words and the source's words can win, so only they are mixed."""

    def __init__(
        self,
        mixer: Mixer,
        logits: tf.Tensor,  # [batch * beams, size]
        gate: tf.Tensor,  # [batch, beams, 1]
        attention: tf.Tensor,  # [batch, beams, source]
        writable: tf.Tensor,  # [batch, beams or 1, source + 1]: which of `SourceIndex.ids` can be candidates
    ) -> None:
        self.mixer, self.writable = mixer, writable
        self._read: list[tf.Tensor] = []  # what has been gathered from P_voc
        self.p_gen, self.p_voc = tf.sigmoid(gate), tf.reshape(tf.nn.softmax(logits), [-1])
        self.copied = tf.math.unsorted_segment_sum(
            tf.sigmoid(-gate) * attention, mixer.attention_places, mixer.copy_size
        )

    def log_prob(self, tokens: tf.Tensor) -> tf.Tensor:
        copied = tf.gather(self.copied, self.mixer.copy_starts + self.mixer.in_source(tokens))
        return tf.math.log(self._mixed(copied, *self.mixer.in_generator(tokens)))

    def candidates(self, count: tf.Tensor | None, banned: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        mixer, allowed, p_voc = self.mixer, self.writable, self.p_voc
        if banned is not None:
            places = mixer.copy_starts + mixer.in_source(banned)
            bans = tf.math.unsorted_segment_sum(tf.ones_like(banned), places, mixer.copy_size)
            allowed &= tf.reshape(bans == 0, mixer.by_beam)
        copies = self._mixed(tf.reshape(self.copied, mixer.by_beam), *mixer.source_in_generator)
        copies *= tf.cast(allowed, tf.float32)
        if not mixer.is_generated.any():
            return tf.math.log(copies), mixer.source_ids

        if banned is not None:
            places = tf.reshape(mixer.in_generator(banned)[0], [-1, 1])
            p_voc = tf.tensor_scatter_nd_update(p_voc, places, tf.zeros(tf.shape(places)[:1]))
        with tf.control_dependencies(self._read):  # Once the rest has read P_voc, TensorFlow can change it in place.
            p_voc = tf.nn.bias_add(tf.reshape(p_voc, [-1, mixer.size]), mixer.is_generated - np.float32(1))
        if count is None:
            words = tf.broadcast_to(tf.range(mixer.size), tf.shape(p_voc))
        else:
            p_voc, words = top_k(p_voc, count)
        # The bias made each word that cannot be generated negative.
        p_voc, words = tf.reshape(tf.nn.relu(p_voc), mixer.by_beam), tf.reshape(words, mixer.by_beam)

        # A word that is in the source too is among the copies, with its whole probability.
        generated = self.p_gen * p_voc * tf.cast(mixer.in_source(words) == mixer.spare, tf.float32)
        return tf.math.log(tf.concat([generated, copies], 2)), tf.concat([words, mixer.source_ids], 2)

    def _mixed(self, copied: tf.Tensor, places: tf.Tensor, in_generator: tf.Tensor) -> tf.Tensor:
        self._read.append(p_voc := tf.gather(self.p_voc, places))
        return self.p_gen * p_voc * in_generator + copied + TINY


def top_k(values: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """As `tf.math.top_k` on [rows, size], but faster: it sorts only the blocks that have the largest maxima."""
    size = values.shape[1]
    block = max(n for n in range(1, LARGEST_BLOCK + 1) if size % n == 0 and n * n <= size)
    blocks, block_count = tf.reshape(values, [-1, size // block, block]), tf.minimum(count, size // block)
    best_blocks = tf.math.top_k(tf.reduce_max(blocks, 2), block_count).indices
    shortlist = tf.reshape(tf.gather(blocks, best_blocks, batch_dims=1), [-1, block_count * block])
    largest, index = tf.math.top_k(shortlist, tf.minimum(count, size))
    return largest, tf.gather(best_blocks, index // block, batch_dims=1) * block + index % block
