"""The model as a search sees it: a first state and a step. Everything here is numbers, so XLA can compile it."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from pgn_tf.decoding.brackets import Brackets
from pgn_tf.decoding.mixture import Mixture, SourceIndex
from pgn_tf.decoding.safeguards import Cursor, Safeguards
from pgn_tf.decoding.search.constraints import NEVER
from pgn_tf.decoding.search.step import IMPOSSIBLE, Options, Step
from pgn_tf.decoding.selection import Selection
from pgn_tf.decoding.sentences import NONE, Marks, SentenceRule
from pgn_tf.layers import CellState
from pgn_tf.modeling.network import Network
from pgn_tf.text.reader import Reader
from pgn_tf.text.units import Units
from pgn_tf.text.vocabulary import PAD


class SourceArrays(NamedTuple):
    """The numeric part of a `Source`: [batch, source]. What the model does not use is None."""

    ids: tf.Tensor
    features: tf.Tensor
    units: Units | None = None
    neutral: tf.Tensor | None = None
    marks: Marks | None = None
    pretrained: tf.Tensor | None = None  # [batch, source, width]


class State(NamedTuple):
    """What a hypothesis carries from step to step. A part that the model does not use is an empty tuple."""

    cell: CellState
    brackets: tf.Tensor | tuple[()]
    cursor: tf.Tensor | tuple[()]  # a `Cursor`, stacked so that the search reorders it in one op
    anchor: tf.Tensor | tuple[()]


class Stepper:
    def __init__(self, network: Network, reader: Reader, source: SourceArrays, options: Options) -> None:
        config, vocabulary, ids = reader.config, reader.vocabulary, source.ids
        self.network, self.ids, self.max_length = network, ids, options.max_length[:, None, None]
        encoded = network.encode(ids, source.features, source.pretrained)
        self.memory = network.cell.attention.remember(encoded.states, encoded.mask)
        self.index = SourceIndex.of(ids, len(vocabulary))
        self.selection = None if encoded.selection is None else Selection.of(encoded.selection, ids, self.index)
        self.brackets = Brackets(vocabulary)

        # Without a pointer, a source's word can be written only if the generator has it.
        most_id = NEVER if config.pointer else config.generator_size
        self.writable = ((self.index.ids != PAD) & (self.index.ids < most_id))[:, None]
        self.safeguards = None
        if source.units:
            banned = tf.where(options.banned.preceding == NEVER, PAD, options.banned.tokens)
            self.safeguards = Safeguards(
                ids, source.units, source.neutral, self.index.is_among(banned) | (ids >= most_id), self.index
            )
        self.sentences = None
        if source.marks:
            self.sentences = SentenceRule(source.marks, self.index, config.sentences == "verbatim")
        withheld = vocabulary.needs_source[: config.generator_size] & config.copies_names
        withheld |= bool(self.sentences)  # Under a rule for sentences, every word is copied.
        self.generator_bias = np.where(withheld, IMPOSSIBLE, 0).astype(np.float32) if withheld.any() else None

        self.first_state = State(
            network.cell.first_state(self.memory, encoded.first_state),
            self.brackets.start(tf.shape(ids)[0]) if self.selection else (),
            self.safeguards.first_cursor if self.safeguards else (),
            tf.fill(tf.shape(ids)[:1], NONE) if self.sentences else (),
        )

    def __call__(self, tokens: tf.Tensor, state: State, length: tf.Tensor) -> Step:
        """The step after `length` tokens, of which `tokens`, [batch, beams], are the latest."""
        before = CellState(
            *(
                tf.ensure_shape(now, [None, first.shape[1]])
                for now, first in zip(state.cell, self.first_state.cell, strict=True)
            )
        )
        occurs = tokens[..., None] == self.ids[:, None]
        (output, attention, gate), cell = self.network.cell.step(
            self.network.embed(tf.reshape(tokens, [-1])),
            before,
            self.memory,
            tf.reshape(occurs, tf.shape(before.attention)),
        )
        writable, cursor, anchor = self.writable, state.cursor, state.anchor
        extras: dict[str, Any] = {}
        if self.safeguards:
            room = self.max_length - length
            previous = Cursor(*tf.unstack(tf.reshape(cursor, [tf.shape(tokens)[0], -1, len(Cursor._fields)]), axis=2))
            read = tf.reshape(before.attention, tf.shape(occurs))
            if self.sentences:
                anchor = tf.reshape(anchor, tf.shape(tokens))
                occurs &= self.sentences.reachable(anchor)
            now = self.safeguards.advance(previous, tokens, read, occurs, room)
            attention = self.safeguards.redirect(attention, now)
            cell, writable = cell._replace(attention=attention), writable & self.safeguards.may_begin(now, room)
            cursor = tf.reshape(tf.stack(now, 2), [-1, len(Cursor._fields)])
            extras |= {"forced": now.forced, "position": now.position}
            if self.sentences:
                anchor = self.sentences.advance(anchor, tokens, now.position, tokens == previous.forced)
                writable &= self.sentences.writable(anchor, self.safeguards.may_begin_at(now, room), room)
                extras["unfinished"] = self.sentences.is_unfinished(anchor)
                anchor = tf.reshape(anchor, [-1])
        brackets = state.brackets
        if self.selection:
            brackets = self.brackets.add(brackets, tokens)
            extras |= {"overlap": self.selection.overlap(cell.written), "unmatched": self.brackets.unmatched(brackets)}
        mixture = Mixture(self.network.generator(output), gate, attention, self.index, writable, self.generator_bias)
        return Step(mixture, State(cell, brackets, cursor, anchor), cell.coverage, attention, gate, **extras)
