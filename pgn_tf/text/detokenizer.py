"""Writing ids as text that reads well: the spelling of each token, and whether a space comes before it."""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.text.tokenizer import MARK, UNSPACED, WIDE_PUNCTUATION, Tokens, padded
from pgn_tf.text.vocabulary import HYPHEN, SPECIAL_TOKENS, UNKNOWN, Entry, Vocabulary

HABITS = ("joins_left", "joins_right", "hyphenation")


class Written(NamedTuple):
    text: tf.Tensor  # [batch, n]
    tokens: tf.Tensor  # [batch, n, steps]
    spans: tf.Tensor  # [batch, n, steps, 2]: characters of the source, or -1 for a generated token


def detokenize(
    ids: tf.Tensor,  # [batch, n, steps]: n summaries of each text
    lengths: tf.Tensor,  # [batch, n]
    copied: tf.Tensor,  # [batch, n, steps]
    attention: tf.Tensor,  # [batch, n, steps, source]
    source_ids: tf.Tensor,  # [batch, source]
    source: Tokens,
    prefix: Tokens,
    vocabulary: Vocabulary,
) -> Written:
    """A copy is written as at its most attended occurrence, a generated word as usual, and a prefix as given."""
    steps = tf.range(tf.shape(ids)[2])
    real = steps < lengths[..., None]
    occurs = (ids[..., None] == source_ids[:, None, None]) & real[..., None]
    _, position = _most_attended(attention, occurs)

    def from_prefix(given: tf.RaggedTensor, otherwise: tf.Tensor) -> tf.Tensor:
        forced = steps < tf.cast(given.row_lengths(), tf.int32)[:, None, None]
        return tf.where(forced, given.to_tensor(shape=tf.gather(tf.shape(ids), [0, 2]))[:, None], otherwise)

    entries = [Entry("", "")] * len(SPECIAL_TOKENS) + list(vocabulary.entries)
    known = tf.where(ids < len(entries), ids, UNKNOWN)
    tokens = tf.where(
        copied, _at(padded(source.spellings), position), tf.gather([entry.spelling for entry in entries], known)
    )
    tokens = from_prefix(prefix.spellings, tokens)
    if vocabulary.sentence_case:
        starts_sentence = _from_previous(tf.strings.regex_full_match(tokens, "[.!?]")) | (steps == 0)
        tokens = from_prefix(prefix.spellings, tf.where(starts_sentence & ~copied, _capitalized(tokens), tokens))

    usual = [tf.gather([getattr(entry, habit) for entry in entries], known) for habit in HABITS]
    joined = _joined(tokens, real, usual, copied, position, occurs, attention, source)
    joined = from_prefix(prefix.joined, joined) | (steps == 0)

    tokens = tf.where(real, tokens, "")
    spans = tf.stack([_at(padded(offsets), position) for offsets in (source.starts, source.ends)], -1)
    return Written(
        text=tf.strings.reduce_join(tf.where(real & ~joined, " ", "") + tokens, axis=2),
        tokens=tokens,
        spans=tf.where((real & copied)[..., None], spans, -1),
    )


def _joined(
    tokens: tf.Tensor,
    real: tf.Tensor,
    usual: list[tf.Tensor],
    copied: tf.Tensor,
    position: tf.Tensor,
    occurs: tf.Tensor,
    attention: tf.Tensor,
    source: Tokens,
) -> tf.Tensor:
    """Whether each token follows the one before it with no space."""
    source_joined = padded(source.joined)
    word_follows = _from_next(source_joined & ~tf.strings.regex_full_match(padded(source.spellings), MARK))
    after_previous = tf.pad(occurs[:, :, :-1, :-1], [[0, 0], [0, 0], [1, 0], [1, 0]])
    neighbours, pair_position = _most_attended(attention, occurs & after_previous)

    # Punctuation leans left or right. It does as in the source if it has a neighbour from there, or is a copy that
    # stood at the edge of a word. A lone copy from inside one ("e-mail") is no guide, and leans as it usually does.
    place = tf.where(
        neighbours, pair_position, tf.where(_from_next(neighbours), _from_next(pair_position) - 1, position)
    )
    left, right = _at(source_joined, place), _at(word_follows, place)
    as_in_source = neighbours | _from_next(neighbours) | (copied & ~(left & right))
    as_in_source &= tf.strings.regex_full_match(tokens, MARK)
    joins_left, joins_right, hyphenation = usual
    opens, closes = (tf.strings.regex_full_match(tokens, bracket) for bracket in (r"\p{Ps}", r"\p{Pe}"))
    left = tf.where(as_in_source & ~closes, left, joins_left)
    right = tf.where(as_in_source & ~opens, right, joins_right)

    # A "-" is a hyphen or a dash. Unless the source has it before the next word, that word's habit decides.
    habit = _from_next(tf.where(real & ~neighbours, hyphenation, 0))
    by_habit = (tokens == "-") & (habit > 0)
    left, right = (tf.where(by_habit, habit == HYPHEN, side) for side in (left, right))
    leaning = left | _from_previous(right)

    wide = f"[{UNSPACED}{WIDE_PUNCTUATION}]"
    starts_wide = tf.strings.regex_full_match(tokens, f"{wide}.*")
    after_wide = _from_previous(tf.strings.regex_full_match(tokens, f".*{wide}"))
    joined = tf.where(neighbours & ~by_habit, _at(source_joined, pair_position), leaning | starts_wide | after_wide)
    return joined | (starts_wide & after_wide)


def _at(values: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
    return tf.gather(values, position, batch_dims=1)


def _most_attended(attention: tf.Tensor, allowed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Whether any source position is allowed, and the allowed one with the most attention."""
    return tf.reduce_any(allowed, -1), tf.argmax(tf.where(allowed, attention, -1.0), -1, tf.int32)


def _from_previous(values: tf.Tensor) -> tf.Tensor:
    return tf.concat([tf.zeros_like(values[..., :1]), values[..., :-1]], -1)


def _from_next(values: tf.Tensor) -> tf.Tensor:
    return tf.concat([values[..., 1:], tf.zeros_like(values[..., :1])], -1)


def _capitalized(tokens: tf.Tensor) -> tf.Tensor:
    """Words like "iPhone" stay as they are."""
    head = tf.strings.upper(tf.strings.regex_replace(tokens, "^(.).*", r"\1"), "utf-8")
    lower_case = tf.strings.regex_full_match(tokens, r"\p{Ll}+")
    return tf.where(lower_case, head + tf.strings.regex_replace(tokens, "^.", "", replace_global=False), tokens)
