"""One step of the decoder, which training, scoring and search all use."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from pgn_tf.config import Wiring
from pgn_tf.layers.copy_bias import CopyBias
from pgn_tf.layers.coverage_attention import CoverageAttention, Memory
from pgn_tf.layers.lstm import forget_bias, loop, lstm_step
from pgn_tf.layers.products import Product, batch_product, slots_for, with_slot
from pgn_tf.layers.step_dense import StepDense

ALWAYS_GENERATE = 1e4  # the gate's logit when there is no pointer


class CellState(NamedTuple):
    hidden: tf.Tensor  # [rows, units]
    cell: tf.Tensor  # [rows, units]
    feed: tf.Tensor  # o_(t-1), or c_(t-1) in the 2017 wiring
    coverage: tf.Tensor  # [rows, source]
    attention: tf.Tensor  # [rows, source]: a_(t-1)
    written: tf.Tensor  # [rows, source]: true where the source holds a token that was fed in


class CellOutput(NamedTuple):
    output: tf.Tensor  # [..., units]: o_t, from which the generator predicts a word
    attention: tf.Tensor  # [..., source]: a_t
    gate: tf.Tensor  # [...]: the logit of p_gen


@keras.saving.register_keras_serializable("pgn_tf")
class PointerGeneratorCell(keras.layers.Layer):
    """An LSTM step with attention and a gate between generating and copying.

    Args:
        units: width of the LSTM and of the output.
        attention_units: width of the attention's tanh.
        pointer: whether there is a gate. Without one, p_gen is 1.
        use_coverage: whether the attention reads its coverage.
        wiring: "input_feeding", or "see2017" for the cell of See, Liu and Manning.
        follow_copies: whether the attention is told where the last token was copied from, and which words are written.

    Calling the layer runs it over given inputs (teacher forcing):
        inputs: embeddings of the previous tokens, [batch, steps, embedding].
        values: source states, [batch, source, width].
        initial_state: the first hidden and cell states, each [batch, units]; zero by default.
        values_mask: [batch, source], true for real positions. A Keras mask on `values` is used too.
        occurrences: for `follow_copies`, [batch, steps, source]: true where the source holds the previous token.

    Returns:
        A `CellOutput` whose leading dimensions are [batch, steps].

    Example:
        cell = PointerGeneratorCell(128, 64)
        output, attention, gate = cell(target_embeddings, source_states)

        memory = cell.attention.remember(source_states)          # or one step at a time
        output, state = cell.step(embedding, cell.first_state(memory), memory)
    """

    def __init__(
        self,
        units: int,
        attention_units: int | None = None,
        pointer: bool = True,
        use_coverage: bool = True,
        wiring: Wiring = "input_feeding",
        follow_copies: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if wiring not in ("input_feeding", "see2017"):
            raise ValueError(f"wiring must be 'input_feeding' or 'see2017', not {wiring!r}")
        self.units = units
        self.pointer = pointer
        self.wiring = wiring
        self.follow_copies = follow_copies
        self.attention = CoverageAttention(
            attention_units or units, use_coverage, dtype=self.dtype_policy, name="attention"
        )

    def build(self, inputs_shape: Sequence[Any], values_shape: Sequence[Any]) -> None:
        def dense(name: str, inputs: int, outputs: int, activation: str | None = None) -> StepDense:
            layer = StepDense(outputs, activation, dtype=self.dtype_policy, name=name)
            layer.build((None, inputs))
            return layer

        embedding, context, see2017 = inputs_shape[-1], values_shape[-1], self.wiring == "see2017"
        query = 2 * self.units if see2017 else self.units
        if see2017:
            self.input_projection = dense("input_projection", embedding + context, embedding)
        self.lstm = dense("lstm", embedding + (1 if see2017 else 2) * self.units, 4 * self.units)
        self.lstm.bias.assign(forget_bias((4 * self.units,), self.variable_dtype))
        self.attention.build((None, query), values_shape)
        self.output_projection = dense("output", context + self.units, self.units, None if see2017 else "tanh")
        if self.pointer:
            self.gate = dense("gate", context + query + embedding, 1)
        if self.follow_copies:
            self.follow = CopyBias(dtype=self.dtype_policy, name="follow")
            self.follow.build((None, query))

    def first_state(self, memory: Memory, initial_state: Sequence[tf.Tensor] | None = None) -> CellState:
        def zeros(width: int) -> tf.Tensor:
            return tf.zeros([tf.shape(memory.values)[0], width], self.compute_dtype)

        hidden, cell = initial_state or (zeros(self.units), zeros(self.units))
        feed = zeros(memory.values.shape[2] if self.wiring == "see2017" else self.units)
        unread = tf.zeros_like(memory.bias[:, 0])
        return CellState(hidden, cell, feed, unread, unread, tf.zeros_like(unread, tf.bool))

    def step(
        self,
        y: tf.Tensor,
        state: CellState,
        memory: Memory,
        occurrences: tf.Tensor | None = None,
        training: bool = False,
        lstm_product: Product = tf.matmul,
        context_product: Product = batch_product,
    ) -> tuple[CellOutput, CellState]:
        """One step from `y`, [rows, embedding], the embedding of the previous token."""
        see2017 = self.wiring == "see2017"
        if see2017:
            y = self.input_projection(tf.concat([y, state.feed], 1))  # the paper's x_t
        lstm_inputs = [y, state.hidden] if see2017 else [y, state.feed, state.hidden]
        hidden, cell, _ = lstm_step(self.lstm(tf.concat(lstm_inputs, 1), product=lstm_product), state.cell)

        s = tf.concat([cell, hidden], 1) if see2017 else hidden
        written = state.written if occurrences is None else state.written | occurrences
        prior = self.follow(s, state.attention, occurrences, written) if self.follow_copies else None
        context, attention, coverage = self.attention.attend(
            s, memory, state.coverage, training, prior, context_product
        )
        output = self.output_projection(tf.concat([context, hidden], 1))
        if self.pointer:
            gate = tf.cast(tf.squeeze(self.gate(tf.concat([context, s, y], 1)), 1), self.variable_dtype)
        else:
            gate = tf.fill(tf.shape(y)[:1], tf.constant(ALWAYS_GENERATE, self.variable_dtype))
        feed = context if see2017 else output
        return CellOutput(output, attention, gate), CellState(hidden, cell, feed, coverage, attention, written)

    def call(
        self,
        inputs: tf.Tensor,
        values: tf.Tensor,
        initial_state: Sequence[tf.Tensor] | None = None,
        values_mask: tf.Tensor | None = None,
        occurrences: tf.Tensor | None = None,
        training: bool = False,
    ) -> CellOutput:
        if self.follow_copies and occurrences is None:
            raise ValueError("A cell with follow_copies=True needs `occurrences`.")
        memory = self.attention.remember(values, values_mask)
        steps = tf.shape(inputs)[1]
        by_step = tf.TensorArray(inputs.dtype, steps).unstack(tf.transpose(inputs, [1, 0, 2]))
        first, all_slots = self.first_state(memory, initial_state), []
        if training:
            kernel = tf.cast(self.lstm.kernel, self.compute_dtype)
            all_slots = [slots_for(kernel, steps, tf.shape(inputs)[0]), slots_for(memory.values, steps, 1)]

        def body(t: tf.Tensor, carried: Any) -> Any:
            where = None if occurrences is None else tf.gather(occurrences, t, axis=1)
            products = [with_slot(slots.read(t)) for slots in all_slots]
            outputs, state = self.step(by_step.read(t), carried[0], memory, where, training, *products)
            state = tf.nest.map_structure(lambda new, old: tf.ensure_shape(new, old.shape), state, first)
            return state, [array.write(t, output) for array, output in zip(carried[1], outputs, strict=True)]

        dtypes = (self.compute_dtype, self.variable_dtype, self.variable_dtype)
        _, arrays = loop(body, (first, [tf.TensorArray(dtype, steps) for dtype in dtypes]), steps)
        output, attention, gate = (array.stack() for array in arrays)
        return CellOutput(tf.transpose(output, [1, 0, 2]), tf.transpose(attention, [1, 0, 2]), tf.transpose(gate))

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> list[tf.Tensor | None]:
        return [previous_mask, previous_mask, None]

    def compute_output_spec(
        self, inputs: keras.KerasTensor, values: keras.KerasTensor, *_: Any, **__: Any
    ) -> CellOutput:
        leading = inputs.shape[:2]
        return CellOutput(
            keras.KerasTensor((*leading, self.units), self.compute_dtype),
            keras.KerasTensor((*leading, values.shape[1]), self.variable_dtype),
            keras.KerasTensor(leading, self.variable_dtype),
        )

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "attention_units": self.attention.units,
            "pointer": self.pointer,
            "use_coverage": self.attention.use_coverage,
            "wiring": self.wiring,
            "follow_copies": self.follow_copies,
        }
