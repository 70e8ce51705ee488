"""Deciding which tokens of a summary follow the one before with no space. Arrays are [batch, n, steps]."""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.text import patterns
from pgn_tf.text.arrays import from_next, from_previous, latest, padded
from pgn_tf.text.tokenizer import MARK, UNSPACED, WIDE_PUNCTUATION, Tokens
from pgn_tf.text.vocabulary import HYPHEN

WIDE = f"[{UNSPACED}{WIDE_PUNCTUATION}]"


class Habits(NamedTuple):
    """How each token is usually spaced: these fields of its `Entry`."""

    joins_left: tf.Tensor
    joins_right: tf.Tensor
    hyphenation: tf.Tensor


class Alignment(NamedTuple):
    """Where a summary's tokens stand in its source."""

    position: tf.Tensor  # the occurrence that the token was read from
    copied: tf.Tensor
    paired: tf.Tensor  # the source also has this token right after the summary's previous one
    pair_position: tf.Tensor  # where it does so


def natural_joins(tokens: tf.Tensor, real: tf.Tensor, habits: Habits, at: Alignment, source: Tokens) -> tf.Tensor:
    """Tokens are spaced as in the source where it shows how, and otherwise as they usually are."""
    source_joined = padded(source.joined)
    word_follows = from_next(source_joined & ~_like(padded(source.spellings), MARK))

    # A punctuation mark joins the token on its left, on its right, or both. It does as in the source if it has the
    # same neighbour there, or was copied from the edge of a word. A copy from inside one, as in "e-mail", is no guide.
    pair_follows = from_next(at.paired)
    place = tf.where(at.paired, at.pair_position, tf.where(pair_follows, from_next(at.pair_position) - 1, at.position))
    left, right = take(source_joined, place), take(word_follows, place)
    as_in_source = _like(tokens, MARK) & (at.paired | pair_follows | (at.copied & ~(left & right)))
    left = tf.where(as_in_source & ~_like(tokens, r"\p{Pe}"), left, habits.joins_left)
    right = tf.where(as_in_source & ~_like(tokens, r"\p{Ps}"), right, habits.joins_right)

    # A "-" is a hyphen or a dash. Unless the source has it before the next word, that word's habit decides.
    habit = from_next(tf.where(real & ~at.paired, habits.hyphenation, 0))
    by_habit = (tokens == "-") & (habit > 0)
    left, right = (tf.where(by_habit, habit == HYPHEN, side) for side in (left, right))

    starts_wide, after_wide = _like(tokens, f"{WIDE}.*"), from_previous(_like(tokens, f".*{WIDE}"))
    usual = left | from_previous(right) | starts_wide | after_wide
    return tf.where(at.paired & ~by_habit, take(source_joined, at.pair_position), usual) | (starts_wide & after_wide)


def misleading_joins(tokens: tf.Tensor, position: tf.Tensor, literal: tf.Tensor, address: tf.Tensor) -> tf.Tensor:
    """Where joining tokens of different units would make a number or address that the source lacks.

    `literal` and `address` are those fields of `Units`, for each token of the summary.
    """
    is_mark = _like(tokens, MARK)
    numeral = literal | (tokens == "一")
    after_literal, starts_address = from_previous(literal), address & ~from_previous(address)

    # "5" "." "3" would read as "5.3", unless they stood so in the source.
    across_mark = from_previous(after_literal & _like(tokens, f"{patterns.CONNECTOR}|[，：．]"))
    misleads = literal & across_mark & (position != from_previous(from_previous(position)) + 2)
    misleads |= (literal & from_previous(numeral) | numeral & after_literal) & (position != from_previous(position) + 1)
    # A sign, a point or a currency that the source has beside a number is in the number's own unit.
    signs = rf"{patterns.SIGN}|[.．负＋－\p{{Sc}}]"
    misleads |= literal & ~_like(tokens, "[A-Za-z].*") & from_previous(_like(tokens, signs))
    misleads |= after_literal & _like(tokens, r"[%％‰°+\p{Sc}]")

    # An address runs on to the next space.
    rows = [-1, tf.shape(tokens)[2]]
    last_word = tf.reshape(latest(tf.reshape(~is_mark | address, rows)), tf.shape(tokens))
    after_address = from_previous(tf.gather(address, tf.maximum(last_word, 0), batch_dims=2))
    misleads |= after_address & ~_like(tokens, rf"{WIDE}.*|[.,;:!?\"'\p{{Pe}}\p{{Pf}}]")
    misleads |= starts_address & ~from_previous(_like(tokens, rf".*{WIDE}|[\"'<\p{{Ps}}\p{{Pi}}]"))
    after_www = from_previous(from_previous(_like(tokens, "(?i)www")))
    return misleads | _like(tokens, "[@＠]") | ((tokens == "/") & from_previous(tokens == ":")) | after_www


def take(values: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
    """From `values`, [batch, source]."""
    return tf.gather(values, position, batch_dims=1)


def _like(tokens: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_full_match(tokens, pattern)
