"""One pass over a corpus that counts everything that the vocabulary and the settings are chosen from."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from pgn_tf.data.chunks import map_chunks
from pgn_tf.data.corpus import Pairs
from pgn_tf.errors import InputError
from pgn_tf.text.arrays import first_positions, positions
from pgn_tf.text.ranker import Ranker
from pgn_tf.text.reader import best_passages
from pgn_tf.text.tokenizer import MARK, Tokenizer, Tokens
from pgn_tf.text.units import contact_details


class Profile:
    """Counts over the pairs that have both a source and a target. Words are UTF-8 bytes."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.skipped: Counter[bytes] = Counter()  # by reason
        self.source_lengths: Counter[int] = Counter()
        self.target_lengths: Counter[int] = Counter()
        self.target_is_longer: Counter[bool] = Counter()  # than its source, in bytes, before either is cut
        self.copy_positions: Counter[int] = Counter()  # where a target token first stands in its source, or -1
        # These four count pairs, by word.
        self.pairs_with: Counter[bytes] = Counter()  # on either side
        self.targets_with: Counter[bytes] = Counter()
        self.added_by_targets: Counter[bytes] = Counter()  # in the target and not in its source
        self.in_contact_details: Counter[bytes] = Counter()  # within an address or a phone number
        # These four count tokens, by spelling.
        self.source_spellings: Counter[bytes] = Counter()
        self.mid_sentence_spellings: Counter[bytes] = Counter()  # in a source, after a word and a space
        self.target_spellings: Counter[bytes] = Counter()  # not counting a target's first token
        self.first_spellings: Counter[bytes] = Counter()
        # b"10," counts the commas that were joined to the token on their left and not to the one on their right.
        self.joins: Counter[bytes] = Counter()
        # b"1based" counts how often "based" was joined to a "-" before it, and b"0based" how often it was not.
        self.after_hyphen: Counter[bytes] = Counter()

    @classmethod
    def of(
        cls, pairs: Pairs, tokenizer: Tokenizer, window: int, max_target_length: int, ranker: Ranker | None = None
    ) -> Profile:
        """Of each source, it counts the `window` tokens that a model would read."""

        def count(sources: tf.Tensor, targets: tf.Tensor) -> Any:
            source = best_passages(sources, tokenizer, ranker, window)[0] if ranker else tokenizer(sources, window)
            target = tokenizer(targets, max_target_length)
            is_longer = tf.cast(tf.strings.length(targets) > tf.strings.length(sources), tf.int32)
            observed = _observations(source, target) | {"target_is_longer": is_longer}
            return {name: _tally(values) for name, values in observed.items()}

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

    def fold(self, spellings: Iterable[bytes]) -> list[bytes]:
        return self.tokenizer.fold(tf.constant(np.array(list(spellings), object), tf.string)).numpy().tolist()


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

    def private_words(tokens: Tokens, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
        """Each word of an address or phone number, once for each text."""
        private = tf.gather_nd(contact_details(tokens), tf.stack([rows, columns], 1))
        words = tf.RaggedTensor.from_value_rowids(
            where(private, tokens.words.values), where(private, rows), tokens.words.nrows(), validate=False
        )
        return where(is_first(words, positions(words)[1]), words.values)

    added = where(new_in_target & (copy_positions < 0), target.words.values)
    after_word = tf.roll(tf.strings.regex_full_match(source.words.values, r".*\pL"), 1, 0) & (source_columns > 0)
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
        "pairs_with": tf.concat([source_words, added], 0),
        "targets_with": where(new_in_target, target.words.values),
        "added_by_targets": added,
        "in_contact_details": tf.concat(
            [private_words(source, source_rows, source_columns), private_words(target, target_rows, target_columns)], 0
        ),
        "mid_sentence_spellings": where(in_source & after_word & ~source.joined.values, source.spellings.values),
        "source_spellings": where(in_source, source.spellings.values),
        "target_spellings": where(inner, target.spellings.values),
        "first_spellings": where(in_target & ~inner, target.spellings.values),
        "joins": where(in_target & mark & ~shown & ~tf.roll(shown, -1, 0), joins),
        "after_hyphen": where(inner & ~shown & after_hyphen, tf.where(joined, "1", "0") + target.words.values),
    }


def _tally(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    distinct, _, counts = tf.unique_with_counts(values)
    return distinct, counts
