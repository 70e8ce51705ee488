"""The words that a model knows, and the ids of those that it does not."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf

from pgn_tf.text import patterns
from pgn_tf.text.arrays import first_positions

# Special tokens have ids and no look-up form, so text that looks like one is ordinary text.
UNKNOWN, PAD, START, END = range(4)
HYPHEN, DASH = 1, 2
SPECIAL_TOKENS = ("[UNK]", "[PAD]", "[START]", "[STOP]")
# Besides names and words with digits, these would state something that a source without them does not.
FACT_WORD = re.compile(
    rf"{patterns.NUMBER_WORD}|[{patterns.NUMERALS}%@]|{patterns.CURRENCY}"
    rf"|{patterns.NEGATING_WORD}|{patterns.NEGATING_CHARACTER}",
    re.IGNORECASE,
)


class Entry(NamedTuple):
    """A word, and how it is usually written."""

    word: str  # as it is looked up
    spelling: str
    joins_left: bool = False  # like "," and ")"
    joins_right: bool = False  # like "("
    hyphenation: int = 0  # What a "-" before it is: a HYPHEN in "Git-based", a DASH in "Git - manual", or 0 if unknown.
    is_name: bool = False


class Vocabulary:
    """Gives `entries` the ids after the special tokens'. An unknown source word is `len(self) + its first position`.

    Args:
        entries: The words, those that the generator can write first.
        sentence_case: Whether a summary's sentences start with a capital.
        title_case: Whether its other main words do too.
    """

    def __init__(self, entries: Sequence[Entry], sentence_case: bool = False, title_case: bool = False) -> None:
        self.entries = tuple(entries)
        self.sentence_case, self.title_case = sentence_case, title_case
        self.words = frozenset(unicodedata.normalize("NFC", entry.word) for entry in entries)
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
        return unicodedata.normalize("NFC", word) in self.words

    def column(self, field: str) -> list[Any]:
        """One field of `Entry`, for every id."""
        return [getattr(entry, field) for entry in (*[Entry("", "")] * len(SPECIAL_TOKENS), *self.entries)]

    @cached_property
    def needs_source(self) -> np.ndarray:
        """For every id, whether it is a name, a number or a negation, which only a source can vouch for."""
        is_fact = [any(map(str.isdigit, word)) or bool(FACT_WORD.fullmatch(word)) for word in self.column("word")]
        return np.array(is_fact) | self.column("is_name")

    def source_ids(self, source: tf.RaggedTensor) -> tf.RaggedTensor:
        return self.ids(source, source, generator_size=len(self), pointer=True)

    def ids(
        self,
        words: tf.RaggedTensor,
        source: tf.RaggedTensor,
        generator_size: int,
        pointer: bool,
        copy_names: bool = False,
    ) -> tf.RaggedTensor:
        """The ids of `words` in a summary of `source`. One that can be neither generated nor copied is unknown."""
        known, position = self.table.lookup(words.values), first_positions(source, words).values
        ids = tf.where(known < generator_size, known, UNKNOWN)
        if copy_names:
            ids = tf.where(tf.gather(self.needs_source, ids) & (position < 0), UNKNOWN, ids)
        if pointer:
            ids = tf.where(position >= 0, tf.where(known == UNKNOWN, len(self) + position, known), ids)
        return words.with_values(ids)

    def get_config(self) -> dict[str, Any]:
        # One string, because Keras walks a config value by value. No token holds a tab or a line break.
        lines = [
            "".join(f"{flag:d}" for flag in flags) + f"\t{word}\t{spelling}" for word, spelling, *flags in self.entries
        ]
        return {"entries": "\n".join(lines), "sentence_case": self.sentence_case, "title_case": self.title_case}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        rows = (line.split("\t") for line in config["entries"].split("\n") if line)
        entries = [
            Entry(word, spelling, flags[0] == "1", flags[1] == "1", int(flags[2]), flags[3] == "1")
            for flags, word, spelling in rows
        ]
        return cls(entries, config["sentence_case"], config["title_case"])
