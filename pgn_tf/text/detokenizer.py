"""Writing ids as text that reads well."""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.text.arrays import from_next, from_previous, padded
from pgn_tf.text.casing import with_capitals
from pgn_tf.text.reader import Source
from pgn_tf.text.spacing import Alignment, Habits, misleading_joins, natural_joins, take
from pgn_tf.text.tokenizer import Tokens
from pgn_tf.text.vocabulary import UNKNOWN, Vocabulary


class Summaries(NamedTuple):
    """n summaries of each text, as a search leaves them."""

    ids: tf.Tensor  # [batch, n, steps]
    lengths: tf.Tensor  # [batch, n]
    copied: tf.Tensor  # [batch, n, steps]
    attention: tf.Tensor  # [batch, n, steps, source]
    positions: tf.Tensor  # [batch, n, steps]: the source token that the safeguards took each token for, or -1


class Written(NamedTuple):
    text: tf.Tensor  # [batch, n]
    tokens: tf.Tensor  # [batch, n, steps]
    spans: tf.Tensor  # [batch, n, steps, 2]: characters of the source, or -1 for a generated token


def detokenize(
    summaries: Summaries, source: Source, prefix: Tokens | None, vocabulary: Vocabulary, keep_case: bool = False
) -> Written:
    """A copy is spelled as where it was read, a generated word as usual, and a prefix as given."""
    ids, steps = summaries.ids, tf.range(tf.shape(summaries.ids)[2])
    real = steps < summaries.lengths[..., None]
    in_prefix = steps < (tf.cast(prefix.words.row_lengths(), tf.int32)[:, None, None] if prefix else 0)
    known = tf.where(ids < len(vocabulary), ids, UNKNOWN)

    def from_prefix(field: str, otherwise: tf.Tensor) -> tf.Tensor:
        if not prefix:
            return otherwise
        given = getattr(prefix, field).to_tensor(shape=tf.gather(tf.shape(ids), [0, 2]))
        return tf.where(in_prefix, given[:, None], otherwise)

    placed = real & (summaries.positions >= 0)
    at = _align(summaries, source.ids, real, placed)
    continues = literal = address = tf.zeros_like(real)
    if source.units:
        literal, address = (placed & take(flag, at.position) for flag in (source.units.literal, source.units.address))
        continues = placed & from_previous(placed & (take(source.units.length, at.position) > 1))
    in_unit = continues | from_next(continues)
    at = at._replace(copied=at.copied | in_unit)

    spellings = tf.gather(vocabulary.column("spelling"), known)
    tokens = from_prefix(
        "spellings", tf.where(at.copied, take(padded(source.tokens.spellings), at.position), spellings)
    )
    habits = Habits(*(tf.gather(vocabulary.column(name), known) for name in Habits._fields))
    joined = natural_joins(tokens, real, habits, at, source.tokens)
    if source.units:
        joined &= ~misleading_joins(tokens, at.position, literal, address)
        joined = tf.where(continues, take(padded(source.tokens.joined), at.position), joined)
    joined = from_prefix("joined", joined) | (steps == 0)
    is_abbreviation_stop = in_unit & (tokens == ".")
    if not keep_case:
        tokens = with_capitals(tokens, joined, in_prefix | literal | is_abbreviation_stop, vocabulary)

    tokens = tf.where(real, tokens, "")
    spans = [take(padded(offsets), at.position) for offsets in (source.tokens.starts, source.tokens.ends)]
    return Written(
        text=tf.strings.reduce_join(tf.where(real & ~joined, " ", "") + tokens, axis=2),
        tokens=tokens,
        spans=tf.where((real & at.copied)[..., None], tf.stack(spans, -1), -1),
    )


def _align(summaries: Summaries, source_ids: tf.Tensor, real: tf.Tensor, placed: tf.Tensor) -> Alignment:
    def most_attended(allowed: tf.Tensor) -> tf.Tensor:
        return tf.argmax(tf.where(allowed, summaries.attention, -1.0), -1, tf.int32)

    occurs = (summaries.ids[..., None] == source_ids[:, None, None]) & real[..., None]
    in_pair = occurs & tf.pad(occurs[:, :, :-1, :-1], [[0, 0], [0, 0], [1, 0], [1, 0]])
    position = tf.where(placed, summaries.positions, most_attended(occurs))
    return Alignment(position, summaries.copied, tf.reduce_any(in_pair, -1), most_attended(in_pair))
