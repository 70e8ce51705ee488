"""Keeping a search to what its source says.

Each token that a hypothesis copies is tied to one source position. If a unit starts there, the rest of the unit is
forced. A word that the source has only inside units cannot be chosen, and attention on a negated word counts for
its negation until that has been written.
"""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.decoding.search.constraints import NEVER
from pgn_tf.decoding.sentences import NONE
from pgn_tf.decoding.source_index import SourceIndex
from pgn_tf.modeling.losses import TINY
from pgn_tf.text.arrays import from_next, latest
from pgn_tf.text.matching import PlainText
from pgn_tf.text.patterns import FUNCTION_WORD
from pgn_tf.text.reader import Source
from pgn_tf.text.units import Units
from pgn_tf.text.vocabulary import PAD

# These say nothing alone, so they can be written anywhere even if the source has them only inside a unit.
NEUTRAL_TOKEN = rf"(?i:{FUNCTION_WORD})|[^\pL\pN\p{{Sc}}%@]+"


class Cursor(NamedTuple):
    """Where each hypothesis stands in its source: [batch, beams, 1]."""

    position: tf.Tensor  # of its latest token, or NONE
    forced: tf.Tensor  # the token that must come next, or PAD
    negation: tf.Tensor  # where the latest negation that it wrote starts, or NEVER


FIRST_CURSOR = Cursor(NONE, PAD, NEVER)


def neutral_tokens(source: Source) -> tf.Tensor:
    return PlainText.of(source.tokens).tokens_like(NEUTRAL_TOKEN)


class Safeguards:
    """The tables for one search. Building them once keeps a step down to a few look-ups."""

    def __init__(
        self,
        ids: tf.Tensor,
        units: Units,
        neutral: tf.Tensor,
        unusable: tf.Tensor,
        index: SourceIndex,
        beams: tf.Tensor,
    ) -> None:
        """The arrays are [batch, source]. No unit is begun that would force a token that is `unusable`."""
        batch, width = tf.unstack(tf.shape(ids))
        columns, self.last_column = tf.range(width), width - 1

        # How many tokens a copy commits to if it begins at each position.
        last = columns + units.length - 1
        is_cut = last >= tf.math.count_nonzero(ids != PAD, 1, keepdims=True, dtype=tf.int32)
        is_spoiled = tf.gather(latest(unusable), tf.minimum(last, width - 1), batch_dims=1) > columns
        needs = tf.where(units.inner | is_cut | is_spoiled, NEVER, units.length)
        self.needs = needs[:, None]

        # By position plus one, so that NONE has a row: the token that is forced next, and the negation that starts.
        forced = tf.where(units.length > 1, from_next(ids), PAD)
        starts_negation = units.negation == columns
        self.forced = tf.pad(forced, [[0, 0], [1, 0]], constant_values=PAD)
        self.starts_negation = tf.pad(starts_negation, [[0, 0], [1, 0]])

        # The same for each word, by its best occurrence: outside any negation, and inside the first that has it.
        is_negated = (units.negation >= 0) & ~starts_negation
        word_needs = tf.where(neutral, 1, needs)
        free = index.least(tf.where(is_negated & ~neutral, NEVER, word_needs))
        self.word_needs, self.negated_word_needs = free[:, None], index.least(word_needs)[:, None]
        self.word_negation = index.least(tf.where(is_negated, units.negation, NEVER - 1))[:, None]

        self.negation, self.is_free = units.negation[:, None], ~is_negated[:, None]
        # Where in all the beams' flattened attention each position's share goes, and how far back a negation moves it.
        self.size = batch * beams * width
        self.own_places = tf.reshape(tf.range(self.size), [batch, beams, width])
        self.to_negation = tf.where(is_negated, columns - units.negation, 0)[:, None]

    def advance(
        self, before: Cursor, tokens: tf.Tensor, attention: tf.Tensor, occurs: tf.Tensor, room: tf.Tensor
    ) -> Cursor:
        """After `tokens`, which were chosen with `attention`, [batch, beams, source], and leave `room` for more."""
        weights = (attention + TINY) * tf.cast(occurs & (self.needs <= room + 1), tf.float32)
        begun = tf.argmax(tf.pad(weights, [[0, 0], [0, 0], [1, 0]], constant_values=TINY / 2), 2, tf.int32) - 1
        # An empty beam's token can be PAD, which looks forced at every step and must not run off the end.
        following = tf.minimum(before.position + 1, self.last_column)
        position = tf.where(tokens == before.forced, following, tf.expand_dims(begun, 2))
        row = position + 1
        starts_negation = tf.gather(self.starts_negation, row, batch_dims=1)
        return Cursor(
            position, tf.gather(self.forced, row, batch_dims=1), tf.where(starts_negation, position, before.negation)
        )

    def redirect(self, attention: tf.Tensor, cursor: Cursor) -> tf.Tensor:
        """Moves the attention, [batch, beams, source], from the words of each unwritten negation to its start."""
        places = self.own_places - self.to_negation * tf.cast(self.negation != cursor.negation, tf.int32)
        return tf.reshape(tf.math.unsorted_segment_sum(attention, places, self.size), tf.shape(attention))

    def may_begin(self, cursor: Cursor, room: tf.Tensor) -> tf.Tensor:
        """Whether each word of `SourceIndex.ids` can come next: [batch, beams, source + 1]."""
        is_licensed = self.word_negation == cursor.negation
        return (self.word_needs <= room) | (is_licensed & (self.negated_word_needs <= room))

    def may_begin_at(self, cursor: Cursor, room: tf.Tensor) -> tf.Tensor:
        """The same for each position: [batch, beams, source]."""
        return (self.needs <= room) & (self.is_free | (self.negation == cursor.negation))
