"""Cutting texts into passages: sentences or, where full stops are far apart, lines and then stretches of words.

Every array here is a vector over all the tokens of a batch, so one long text does not widen the others.
"""

from typing import NamedTuple, Self

import tensorflow as tf

from pgn_tf.text.arrays import from_next, from_previous, last_of_run, latest, positions, ranges
from pgn_tf.text.tokenizer import MOST_BYTES, Tokens
from pgn_tf.text.units import Units

LONGEST_SENTENCE = 90  # tokens. A longer one is cut at its line breaks, and a longer line into stretches.
STRETCH = 40
STOP = "[.!?。！？]"
CLOSER = r"[\"'\p{Pe}\p{Pf}]"


class Passages(NamedTuple):
    starts: tf.Tensor  # whether a passage starts at each token
    units: Units  # No passage starts inside one. Here `negation` counts back from its token, or is -1.

    @classmethod
    def of(cls, tokens: Tokens, texts: tf.Tensor) -> Self:
        units, (rows, columns) = _flat_units(tokens), positions(tokens.words)
        may_start = ~units.inner & (from_previous(units.length) <= 1) & (units.negation <= 0)
        starts = (columns == 0) | (
            may_start & from_previous(ends_sentence(tokens.spellings.values, tokens.joined.values))
        )
        starts |= may_start & _is_long(starts) & _starts_line(tokens, texts, rows)

        # Two numbers from different places must not become neighbours, where they would read as one.
        may_start &= ~units.literal & ~from_previous(units.literal)
        may_start &= tf.strings.regex_full_match(tokens.words.values, r"\p{Han}") | ~tokens.joined.values
        stretch = (tf.range(tf.size(starts)) - latest(starts)) // STRETCH
        previous = from_previous(tf.gather(stretch, latest(may_start | starts)))
        return cls(starts | (may_start & _is_long(starts) & (stretch > previous)), units)


def ends_sentence(spellings: tf.Tensor, joined: tf.Tensor) -> tf.Tensor:
    """A stop before a space, or the quotation mark or bracket after it. Abbreviations are left to `Units`."""
    is_stop, is_closer = (tf.strings.regex_full_match(spellings, pattern) for pattern in (STOP, CLOSER))
    is_wide = is_stop & (tf.strings.length(spellings) > 1)  # In Chinese, no space follows.
    is_closer &= joined
    is_stop &= ~from_previous(spellings == "al")
    is_last_mark = (is_stop | (is_closer & from_previous(is_stop))) & ~from_next(is_closer | is_stop)
    # Text that was taken from a PDF file often lacks the space, as in "of words.The".
    before, after = (tf.strings.regex_full_match(spellings, word) for word in (r"\p{Ll}{3,}|\)", r"\p{Lu}\p{Ll}*"))
    lacks_space = from_previous(before) & from_next(after)
    return is_last_mark & (~from_next(joined) | is_wide | from_previous(is_wide) | lacks_space)


def _flat_units(tokens: Tokens) -> Units:
    """The texts are matched as one, with a semicolon after each so that no unit runs from one into the next."""
    count, words = tf.size(tokens.words.values, tf.int64), tokens.words
    with_spare = ranges(words.row_starts(), words.row_limits() + 1)
    is_token = with_spare.values < tf.gather(words.row_limits(), positions(with_spare)[0])
    order, places = tf.where(is_token, with_spare.values, count), tf.where(is_token)[:, 0]

    def one_row(ragged: tf.RaggedTensor, spare: object) -> tf.RaggedTensor:
        values = tf.gather(tf.concat([ragged.values, [spare]], 0), order)
        return tf.RaggedTensor.from_row_splits(values, [0, tf.size(order, tf.int64)], validate=False)

    units = Units.of(
        tokens._replace(
            spellings=one_row(tokens.spellings, ";"), words=one_row(words, ";"), joined=one_row(tokens.joined, False)
        )
    )
    units = Units(*(tf.gather(values[0], places) for values in units))
    return units._replace(negation=tf.where(units.negation < 0, -1, tf.cast(places, tf.int32) - units.negation))


def _is_long(starts: tf.Tensor) -> tf.Tensor:
    return last_of_run(starts) - latest(starts) >= LONGEST_SENTENCE


def _starts_line(tokens: Tokens, texts: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    splits, characters = tf.raw_ops.UnicodeDecode(input=tf.strings.substr(texts, 0, MOST_BYTES), input_encoding="UTF-8")
    breaks = tf.cumsum(tf.cast(characters == ord("\n"), tf.int32))
    line = tf.gather(breaks, tf.gather(splits, rows) + tf.cast(tokens.starts.values, tf.int64))
    return line > from_previous(line)
