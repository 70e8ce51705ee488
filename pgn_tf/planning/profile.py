"""One pass over a corpus that counts all that the vocabulary and the defaults are chosen from."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from pgn_tf.data.chunks import Pairs, map_chunks
from pgn_tf.errors import InputError
from pgn_tf.text.tokenizer import MARK, Tokenizer, Tokens, first_positions, positions
from pgn_tf.text.vocabulary import DASH, HYPHEN, Entry, Vocabulary

CLOSING_MARKS, OPENING_MARKS = ({mark.encode() for mark in marks} for marks in (",.;:!?%)]}”", "([{“"))


class Profile:
    """Counts over the pairs that have both a source and a target. Words are UTF-8 bytes."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.skipped: Counter[bytes] = Counter()  # by reason
        self.source_lengths: Counter[int] = Counter()
        self.target_lengths: Counter[int] = Counter()
        self.copy_positions: Counter[int] = Counter()  # where a target token first stands in its source, or -1
        self.pairs_with: Counter[bytes] = Counter()  # pairs that hold a word, on either side
        self.targets_with: Counter[bytes] = Counter()
        self.source_spellings: Counter[bytes] = Counter()
        self.target_spellings: Counter[bytes] = Counter()  # not counting a target's first token
        self.first_spellings: Counter[bytes] = Counter()
        self.joins: Counter[bytes] = Counter()  # a mark, after a digit each for joined on its left and right
        self.after_hyphen: Counter[bytes] = Counter()  # a word that follows "-", after a digit for joined to it

    @classmethod
    def of(cls, pairs: Pairs, tokenizer: Tokenizer, max_source_length: int, max_target_length: int) -> Profile:
        def count(sources: tf.Tensor, targets: tf.Tensor) -> Any:
            source, target = tokenizer(sources, max_source_length), tokenizer(targets, max_target_length)
            return {name: _tally(values) for name, values in _observations(source, target).items()}

        profile = cls(tokenizer)
        for chunk in map_chunks(count, pairs):
            for name, (values, counts) in chunk.items():
                getattr(profile, name).update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
        if not profile.pairs:
            raise InputError("There is no pair with both a source and a target.")
        return profile

    @property
    def pairs(self) -> int:
        return self.source_lengths.total()

    def vocabulary(self, size: int, given: Sequence[str] | None = None) -> Vocabulary:
        """The `size` commonest words, or the first of those `given`. Those that summaries use most come first."""
        if given is None:
            words = sorted(self.pairs_with, key=lambda word: (-self.pairs_with[word], word))[:size]
        else:
            words = list(dict.fromkeys(self.fold([word.encode() for word in given])))[:size]
        words.sort(key=lambda word: -self.targets_with[word])
        spellings = self._usual_spellings(self.source_spellings) | self._usual_spellings(self.target_spellings)
        entries = [
            Entry(word.decode(), spellings.get(word, word).decode(), *self._leaning(word), self._hyphenation(word))
            for word in words
        ]
        upper, lower = (
            sum(count for first, count in self.first_spellings.items() if has_case(first.decode()[0]))
            for has_case in (str.isupper, str.islower)
        )
        return Vocabulary(entries, sentence_case=upper > 4 * lower)

    def fold(self, spellings: Iterable[bytes]) -> list[bytes]:
        return self.tokenizer.fold(tf.constant(np.array(list(spellings), object), tf.string)).numpy().tolist()

    def _leaning(self, word: bytes) -> tuple[bool, bool]:
        """Whether summaries usually join `word` to what stands on its left, and on its right."""
        (apart, right), (left, both) = ([self.joins[b"%d%d%s" % (i, j, word)] for j in (0, 1)] for i in (0, 1))
        if not apart + right + left + both and self.tokenizer.splitting == "words":
            return word in CLOSING_MARKS, word in OPENING_MARKS
        return left + both > apart + right, right + both > apart + left

    def _hyphenation(self, word: bytes) -> int:
        apart, joined = (self.after_hyphen[b"%d%s" % (i, word)] for i in (0, 1))
        return HYPHEN if joined > apart else DASH if apart > joined else 0

    def _usual_spellings(self, counts: Counter[bytes]) -> dict[bytes, bytes]:
        rarest_first = sorted(counts, key=lambda spelling: (counts[spelling], spelling))
        return dict(zip(self.fold(rarest_first), rarest_first, strict=True))


def quantile(counts: Counter[int], share: float) -> int:
    """The least value at or below which `share` of the counted values lie."""
    values = sorted(counts)
    return int(np.quantile(values, share, weights=[counts[value] for value in values], method="inverted_cdf"))


def _observations(source: Tokens, target: Tokens) -> dict[str, tf.Tensor]:
    """For each of `Profile`'s counters, the values to count."""
    source_lengths, target_lengths = source.words.row_lengths(), target.words.row_lengths()
    usable = (source_lengths > 0) & (target_lengths > 0)
    (source_rows, source_columns), (target_rows, target_columns) = positions(source.words), positions(target.words)
    in_source, in_target = tf.gather(usable, source_rows), tf.gather(usable, target_rows)

    def where(condition: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, tf.where(condition)[:, 0])

    def is_first(words: tf.RaggedTensor, columns: tf.Tensor) -> tf.Tensor:
        return first_positions(words, words).values == tf.cast(columns, tf.int32)

    copy_positions = first_positions(source.words, target.words).values
    source_words = where(in_source & is_first(source.words, source_columns), source.words.values)
    new_in_target = in_target & is_first(target.words, target_columns)

    inner = in_target & (target_columns > 0)
    # Spacing is learned only where the source does not show it, since only there is it used.
    joined = target.joined.values
    source_pairs, target_pairs = (
        words.with_values(tf.roll(words.values, 1, 0) + " " + words.values) for words in (source.words, target.words)
    )
    shown = inner & (first_positions(source_pairs, target_pairs).values > 0)
    mark = tf.strings.regex_full_match(target.words.values, MARK)
    joins = tf.where(joined, "1", "0") + tf.where(tf.roll(joined, -1, 0), "1", "0") + target.words.values
    after_hyphen = tf.roll(target.words.values, 1, 0) == "-"
    return {
        "skipped": where(~usable, tf.where(source_lengths == 0, "empty source", "empty target")),
        "source_lengths": where(usable, source_lengths),
        "target_lengths": where(usable, target_lengths),
        "copy_positions": where(in_target, copy_positions),
        "pairs_with": tf.concat([source_words, where(new_in_target & (copy_positions < 0), target.words.values)], 0),
        "targets_with": where(new_in_target, target.words.values),
        "source_spellings": where(in_source, source.spellings.values),
        "target_spellings": where(inner, target.spellings.values),
        "first_spellings": where(in_target & ~inner, target.spellings.values),
        "joins": where(in_target & mark & ~shown & ~tf.roll(shown, -1, 0), joins),
        "after_hyphen": where(inner & ~shown & after_hyphen, tf.where(joined, "1", "0") + target.words.values),
    }


def _tally(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    distinct, _, counts = tf.unique_with_counts(values)
    return distinct, counts
