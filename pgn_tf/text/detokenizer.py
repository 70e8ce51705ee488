"""Writing ids as text that reads well: the spelling of each token, and whether a space comes before it."""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.text.tokenizer import MARK, UNSPACED, WIDE_PUNCTUATION, Tokens, padded
from pgn_tf.text.vocabulary import SPECIAL_TOKENS, UNKNOWN, Entry, Vocabulary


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
    occurs = ids[..., None] == source_ids[:, None, None]
    _, position = _most_attended(attention, occurs)
    source_spellings, source_joined = padded(source.spellings), padded(source.joined)

    def at(values: tf.Tensor, position: tf.Tensor = position) -> tf.Tensor:
        return tf.gather(values, position, batch_dims=1)

    def from_prefix(given: tf.RaggedTensor, otherwise: tf.Tensor) -> tf.Tensor:
        forced = steps < tf.cast(given.row_lengths(), tf.int32)[:, None, None]
        return tf.where(forced, given.to_tensor(shape=tf.gather(tf.shape(ids), [0, 2]))[:, None], otherwise)

    entries = [Entry("", "")] * len(SPECIAL_TOKENS) + list(vocabulary.entries)
    known = tf.where(ids < len(entries), ids, UNKNOWN)
    tokens = tf.where(copied, at(source_spellings), tf.gather([entry.spelling for entry in entries], known))
    tokens = from_prefix(prefix.spellings, tokens)
    if vocabulary.sentence_case:
        starts_sentence = _shifted(tf.strings.regex_full_match(tokens, "[.!?]"), True)
        tokens = from_prefix(prefix.spellings, tf.where(starts_sentence & ~copied, _capitalized(tokens), tokens))

    # Punctuation leans to the left or right: a copy as it did in the source, and otherwise as it usually does.
    mark = tf.strings.regex_full_match(tokens, MARK)
    joined_word = source_joined & ~tf.strings.regex_full_match(source_spellings, MARK)
    joined_after = tf.pad(joined_word[:, 1:], [[0, 0], [0, 1]])
    left = tf.where(copied, mark & at(source_joined), tf.gather([entry.joins_left for entry in entries], known))
    right = tf.where(copied, mark & at(joined_after), tf.gather([entry.joins_right for entry in entries], known))
    starts_wide = tf.strings.regex_full_match(tokens, f"[{UNSPACED}{WIDE_PUNCTUATION}].*")
    ends_wide = _shifted(tf.strings.regex_full_match(tokens, f".*[{UNSPACED}{WIDE_PUNCTUATION}]"), False)
    joined = left | _shifted(right, False) | starts_wide | ends_wide

    # Two tokens that are neighbours in the source keep their spacing there, except between Han characters.
    after_previous = tf.pad(occurs[:, :, :-1, :-1], [[0, 0], [0, 0], [1, 0], [1, 0]])
    neighbours, pair_position = _most_attended(attention, occurs & after_previous)
    joined = tf.where(neighbours, at(source_joined, pair_position), joined) | (starts_wide & ends_wide)
    joined = from_prefix(prefix.joined, joined) | (steps == 0)

    real = steps < lengths[..., None]
    tokens = tf.where(real, tokens, "")
    spans = tf.stack([at(padded(source.starts)), at(padded(source.ends))], -1)
    return Written(
        text=tf.strings.reduce_join(tf.where(real & ~joined, " ", "") + tokens, axis=2),
        tokens=tokens,
        spans=tf.where((real & copied)[..., None], spans, -1),
    )


def _most_attended(attention: tf.Tensor, allowed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Whether any source position is allowed, and the allowed one with the most attention."""
    return tf.reduce_any(allowed, -1), tf.argmax(tf.where(allowed, attention, -1.0), -1, tf.int32)


def _shifted(flags: tf.Tensor, first: bool) -> tf.Tensor:
    """Each step's flag, seen from the next step."""
    return tf.pad(flags[:, :, :-1], [[0, 0], [0, 0], [1, 0]], constant_values=first)


def _capitalized(tokens: tf.Tensor) -> tf.Tensor:
    """Words like "iPhone" stay as they are."""
    head = tf.strings.upper(tf.strings.regex_replace(tokens, "^(.).*", r"\1"), "utf-8")
    lower_case = tf.strings.regex_full_match(tokens, r"\p{Ll}+")
    return tf.where(lower_case, head + tf.strings.regex_replace(tokens, "^.", "", replace_global=False), tokens)
