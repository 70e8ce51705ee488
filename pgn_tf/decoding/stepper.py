"""The model as a search sees it: a first state and a step. Everything here is numbers, so XLA can compile it."""

from typing import Any, NamedTuple

import tensorflow as tf

from pgn_tf.decoding.brackets import Brackets
from pgn_tf.decoding.mixture import Mixer, Mixture
from pgn_tf.decoding.safeguards import FIRST_CURSOR, Cursor, Safeguards
from pgn_tf.decoding.search.constraints import NEVER
from pgn_tf.decoding.search.step import Options, Step, by_text, take_rows
from pgn_tf.decoding.selection import Selection
from pgn_tf.decoding.sentences import NONE, Marks, SentenceRule
from pgn_tf.decoding.source_index import SourceIndex
from pgn_tf.layers import CellState
from pgn_tf.layers.coverage_attention import Memory
from pgn_tf.layers.products import with_blocks
from pgn_tf.modeling.network import Blocks, Network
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


class Prepared(NamedTuple):
    """All that the steps read of the texts: [batch, ...]."""

    source: SourceArrays
    memory: Memory
    source_index: SourceIndex
    selection: Selection | None


class EncodedTexts:
    """A batch after the encoder, as a search's `Model`."""

    def __init__(self, network: Network, reader: Reader, source: SourceArrays, blocks: Blocks, xla: bool) -> None:
        self.network, self.reader, self.brackets = network, reader, Brackets(reader.vocabulary)
        self.lstm_product, self.generator_product = map(with_blocks, blocks)
        ids, batch = source.ids, tf.shape(source.ids)[0]
        encoded = network.encode(ids, source.features, source.pretrained, in_one_op=not xla)
        memory = network.cell.attention.remember(encoded.states, encoded.mask)
        index = SourceIndex.of(ids, len(reader.vocabulary))
        self.selection = None if encoded.selection is None else Selection.of(encoded.selection, ids, index)
        self.prepared = Prepared(source._replace(pretrained=None), memory, index, self.selection)
        self.first_state = State(
            network.cell.first_state(memory, encoded.first_state),
            self.brackets.start(batch) if self.selection else (),
            tf.tile([list(FIRST_CURSOR)], [batch, 1]) if source.units else (),
            tf.fill([batch, 1], NONE) if source.marks else (),
        )

    def stepper(self, options: Options, beams: tf.Tensor, texts: tf.Tensor | None = None) -> Stepper:
        return Stepper(self, self.prepared if texts is None else take_rows(self.prepared, texts), options, beams)


class Stepper:
    def __init__(self, model: EncodedTexts, prepared: Prepared, options: Options, beams: tf.Tensor) -> None:
        self.model, (source, self.memory, index, self.selection) = model, prepared
        config, ids = model.reader.config, source.ids
        self.ids, self.max_length = ids[:, None], by_text(options.max_length)

        # Without a pointer, a source's word can be written only if the generator has it.
        most_id = NEVER if config.pointer else config.generator_size
        self.writable = ((index.ids != PAD) & (index.ids < most_id))[:, None]
        self.safeguards = self.sentences = None
        if source.units:
            banned = tf.where(options.banned.preceding == NEVER, PAD, options.banned.tokens)
            unusable = index.is_among(banned) | (ids >= most_id)
            self.safeguards = Safeguards(ids, source.units, source.neutral, unusable, index, beams)
        if source.marks:
            self.sentences = SentenceRule(source.marks, index, config.sentences == "verbatim")
        withheld = model.reader.vocabulary.needs_source[: config.generator_size] & config.copies_names
        withheld |= bool(self.sentences)  # Under a rule for sentences, every word is copied.
        self.mixer = Mixer(index, beams, withheld)

    def __call__(self, tokens: tf.Tensor, state: State, length: tf.Tensor) -> Step:
        """The step after `length` tokens, of which `tokens`, [batch, beams, 1], are the latest."""
        network, flat = self.model.network, tf.shape(state.cell.attention)

        def by_beam(values: tf.Tensor) -> tf.Tensor:
            return tf.reshape(values, self.mixer.by_beam)

        occurs, known = tokens == self.ids, network.known(tf.reshape(tokens, [-1]))
        (output, attention, gate), cell = network.cell.step(
            network.embed(known),
            state.cell,
            self.memory,
            tf.reshape(occurs, flat),
            lstm_product=self.model.lstm_product,
        )
        attention, gate = by_beam(attention), by_beam(gate)
        writable, cursor, anchor = self.writable, state.cursor, state.anchor
        extras: dict[str, Any] = {}
        if self.safeguards:
            room = self.max_length - length
            previous = Cursor(*tf.split(by_beam(cursor), len(Cursor._fields), 2))
            if self.sentences:
                anchor = by_beam(anchor)
                occurs &= self.sentences.reachable(anchor)
            now = self.safeguards.advance(previous, tokens, by_beam(state.cell.attention), occurs, room)
            attention = self.safeguards.redirect(attention, now)
            cell = cell._replace(attention=tf.reshape(attention, flat))
            writable &= self.safeguards.may_begin(now, room)
            cursor = tf.reshape(tf.concat(now, 2), [-1, len(Cursor._fields)])
            extras |= {"forced": now.forced, "position": now.position}
            if self.sentences:
                anchor = self.sentences.advance(anchor, tokens, now.position, tokens == previous.forced)
                writable &= self.sentences.writable(anchor, self.safeguards.may_begin_at(now, room), room)
                extras["unfinished"] = self.sentences.is_unfinished(anchor)
                anchor = tf.reshape(anchor, [-1, 1])
        brackets = state.brackets
        if self.selection:
            brackets = self.model.brackets.add(brackets, known)
            extras["overlap"] = self.selection.overlap(by_beam(cell.written))
            extras["unmatched"] = by_beam(self.model.brackets.unmatched(brackets))
        logits = network.generator(output, product=self.model.generator_product)
        mixture = Mixture(self.mixer, logits, gate, attention, writable)
        return Step(mixture, State(cell, brackets, cursor, anchor), cell.coverage, attention, gate, **extras)
