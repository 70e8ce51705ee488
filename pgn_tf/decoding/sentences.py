"""Keeping each sentence of a summary to one source sentence, so that two facts are not spliced into a false one.

A hypothesis has an anchor: the source position of the latest word of its sentence. Its next word is copied from after
the anchor in the same source sentence, and it can stop only where a clause of that sentence does. In verbatim mode
each source sentence is a unit, and the anchor keeps the sentences in their order.
"""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.decoding.search.constraints import NEVER
from pgn_tf.decoding.source_index import SourceIndex
from pgn_tf.text.arrays import from_next, from_previous, last_of_run, padded
from pgn_tf.text.passages import CLOSER, STOP
from pgn_tf.text.reader import Source
from pgn_tf.text.units import Units
from pgn_tf.text.vocabulary import PAD

NONE = -1
CLAUSE_MARK = rf"{STOP}|[,;，；]"


class Marks(NamedTuple):
    """Where a source's sentences and clauses lie: [batch, source]."""

    starts: tf.Tensor  # a sentence starts here
    is_stop: tf.Tensor
    may_stop: tf.Tensor  # a clause ends with this token

    @classmethod
    def of(cls, source: Source) -> Marks:
        spellings, starts = padded(source.tokens.spellings), source.sentence_starts | (source.ids == PAD)
        is_stop, is_mark, is_closer = (tf.strings.regex_full_match(spellings, p) for p in (STOP, CLAUSE_MARK, CLOSER))
        is_last = ~from_next(~starts)
        # Where the window cuts a text, its last token ends no sentence.
        is_last &= ~source.tokens.cut[:, None] | from_next(source.ids != PAD) | is_stop
        return cls(starts, is_stop, from_next(is_mark | (is_closer & from_next(is_mark))) | is_last | is_stop)


def as_units(units: Units, marks: Marks) -> Units:
    """Makes each sentence one unit. One that the window cuts off is made too long to fit."""
    last = last_of_run(marks.starts)
    length = last - tf.range(tf.shape(last)[1]) + tf.where(tf.gather(marks.may_stop, last, batch_dims=1), 1, 2)
    return units._replace(length=length, inner=~marks.starts, negation=tf.fill(tf.shape(last), NONE))


class SentenceRule:
    def __init__(self, marks: Marks, index: SourceIndex, verbatim: bool) -> None:
        self.index, self.verbatim = index, verbatim
        self.columns = tf.range(tf.shape(marks.starts)[1])
        clause_end = last_of_run(from_previous(marks.may_stop))
        can_stop = tf.gather(marks.may_stop, clause_end, batch_dims=1)
        self.to_stop = tf.where(can_stop, clause_end - self.columns, NEVER)[:, None]  # tokens left in the clause
        # These two are by position plus one, so that NONE has a place.
        last = tf.fill(tf.shape(marks.starts), tf.int32.max) if verbatim else last_of_run(marks.starts)
        self.last = tf.pad(last, [[0, 0], [1, 0]], constant_values=tf.int32.max)
        self.may_stop = tf.pad(marks.may_stop, [[0, 0], [1, 0]])
        self.is_stop = index.least(tf.cast(marks.is_stop, tf.int32)) == 1  # by word, as in `SourceIndex.ids`

    def reachable(self, anchor: tf.Tensor) -> tf.Tensor:
        """[batch, beams, source]: where a hypothesis with this anchor, [batch, beams, 1], can copy from."""
        last = tf.gather(self.last, anchor + 1, batch_dims=1)
        return (self.columns > anchor) & (self.columns <= last)

    def advance(self, anchor: tf.Tensor, tokens: tf.Tensor, position: tf.Tensor, was_forced: tf.Tensor) -> tf.Tensor:
        """The anchor after `tokens`, which were taken from `position`."""
        anchor = tf.maximum(anchor, position)
        if self.verbatim:
            return anchor
        is_stop = tf.gather(self.is_stop, tf.gather(self.index.position, tokens, batch_dims=1), batch_dims=1)
        return tf.where(is_stop & ~was_forced, NONE, anchor)

    def writable(self, anchor: tf.Tensor, usable: tf.Tensor, room: tf.Tensor) -> tf.Tensor:
        """[batch, beams, source + 1], by word. `usable` says where the safeguards let a copy begin.

        No word is allowed after which the rest of its clause would not fit in `room`.
        """
        has_place = self.index.any(usable & self.reachable(anchor) & (self.to_stop < room))
        if self.verbatim:
            return has_place
        return tf.where(self.is_stop[:, None], tf.gather(self.may_stop, anchor + 1, batch_dims=1), has_place)

    def is_unfinished(self, anchor: tf.Tensor) -> tf.Tensor:
        """Whether ending now would leave a sentence broken off."""
        return (anchor >= 0) & ~tf.gather(self.may_stop, anchor + 1, batch_dims=1)
