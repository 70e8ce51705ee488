"""Telling whether a hypothesis has a bracket or a quotation mark without its partner."""

import numpy as np
import tensorflow as tf

from pgn_tf.text.vocabulary import SPECIAL_TOKENS, Vocabulary

PAIRS = list(zip('([{“《「【"', ')]}”》」】"', strict=True))


class Brackets:
    """Keeps a tally, [rows, kinds], of how many brackets of each kind a hypothesis has opened and not closed."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        ids = {entry.word: index for index, entry in enumerate(vocabulary.entries, len(SPECIAL_TOKENS))}
        self.changes = np.zeros((len(vocabulary), len(PAIRS)), np.int32)  # by id
        for kind, (opener, closer) in enumerate(PAIRS):
            if opener in ids and closer in ids:
                self.changes[ids[closer], kind], self.changes[ids[opener], kind] = -1, 1
        # A mark that both opens and closes must come an even number of times, so only its lowest bit counts.
        self.bits = np.array([1 if opener == closer else -1 for opener, closer in PAIRS], np.int32)

    def start(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.zeros([rows, len(PAIRS)], tf.int32)

    def add(self, tally: tf.Tensor, known_ids: tf.Tensor) -> tf.Tensor:
        return tally + tf.gather(self.changes, known_ids)

    def unmatched(self, tally: tf.Tensor) -> tf.Tensor:
        """[rows]."""
        return tf.reduce_any(tf.bitwise.bitwise_and(tally, self.bits) != 0, 1)
