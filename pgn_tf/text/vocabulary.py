"""The words that a model knows, and the ids of those that it does not."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import tensorflow as tf

from pgn_tf.text.tokenizer import first_positions

# Special tokens have ids and no look-up form, so text that looks like one is ordinary text.
UNKNOWN, PAD, START, END = range(4)
HYPHEN, DASH = 1, 2
SPECIAL_TOKENS = ("[UNK]", "[PAD]", "[START]", "[STOP]")


class Entry(NamedTuple):
    """A word, and how it is usually written."""

    word: str
    spelling: str
    joins_left: bool = False  # like "," and ")"
    joins_right: bool = False  # like "("
    hyphenation: int = 0  # of a "-" before it: HYPHEN in "Git-based", DASH in "Git - manual", or unknown


class Vocabulary:
    """Numbers `entries` after the special tokens. An unknown source word is `len(vocabulary) + its first position`.

    With `sentence_case`, a generated word that starts a sentence gets a capital.
    """

    def __init__(self, entries: Sequence[Entry], sentence_case: bool = False) -> None:
        self.entries = tuple(entries)
        self.sentence_case = sentence_case
        self.words = frozenset(entry.word for entry in entries)
        with tf.init_scope():
            words = tf.constant([entry.word for entry in entries], tf.string)
            ids = tf.range(len(SPECIAL_TOKENS), len(self))
            self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(words, ids), UNKNOWN)

    @classmethod
    def of_words(cls, words: Sequence[str]) -> Self:
        return cls([Entry(word, word) for word in words])

    def __len__(self) -> int:
        return len(SPECIAL_TOKENS) + len(self.entries)

    def __contains__(self, word: str) -> bool:
        return word in self.words

    def source_ids(self, source: tf.RaggedTensor) -> tf.RaggedTensor:
        return self.ids(source, source, generator_size=len(self), pointer=True)

    def ids(
        self, words: tf.RaggedTensor, source: tf.RaggedTensor, generator_size: int, pointer: bool
    ) -> tf.RaggedTensor:
        """The ids of `words` in a summary of `source`. One that can be neither generated nor copied is unknown."""
        known = self.table.lookup(words.values)
        ids = tf.where(known < generator_size, known, UNKNOWN)
        if pointer:
            position = first_positions(source, words).values
            ids = tf.where(position >= 0, tf.where(known == UNKNOWN, len(self) + position, known), ids)
        return words.with_values(ids)

    def get_config(self) -> dict[str, Any]:
        # One string, because Keras walks a config value by value. No token holds a tab or a line break.
        lines = [f"{e.joins_left:d}{e.joins_right:d}{e.hyphenation}\t{e.word}\t{e.spelling}" for e in self.entries]
        return {"entries": "\n".join(lines), "sentence_case": self.sentence_case}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        rows = (line.split("\t") for line in config["entries"].split("\n") if line)
        entries = [
            Entry(word, spelling, joins[0] == "1", joins[1] == "1", int(joins[2])) for joins, word, spelling in rows
        ]
        return cls(entries, config["sentence_case"])
