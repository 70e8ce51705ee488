"""Telling whether a hypothesis has a bracket or a quotation mark without its partner."""

import tensorflow as tf

from pgn_tf.text.vocabulary import SPECIAL_TOKENS, Vocabulary

PAIRS = ("()", "[]", "{}", "“”", "《》", "「」", "【】", '""')


class Brackets:
    """Counts how often a hypothesis has opened and closed each kind of bracket, in a tally of [rows, kinds, 2]."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        ids = {entry.word: index for index, entry in enumerate(vocabulary.entries, len(SPECIAL_TOKENS))}
        known = [[ids[mark] for mark in pair] for pair in PAIRS if set(pair) <= ids.keys()]
        self.ids = tf.constant(known or [[-1, -1]])

    def start(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.zeros([rows, *self.ids.shape], tf.int32)

    def add(self, tally: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        return tally + tf.cast(tf.reshape(tokens, [-1, 1, 1]) == self.ids, tf.int32)

    def unmatched(self, tally: tf.Tensor) -> tf.Tensor:
        """[rows]. A mark that both opens and closes must come an even number of times."""
        opened, closed = tf.unstack(tally, 2, axis=2)
        return tf.reduce_any(tf.where(self.ids[:, 0] == self.ids[:, 1], opened % 2 == 1, opened != closed), 1)
