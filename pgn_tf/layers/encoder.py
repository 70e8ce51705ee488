"""The bidirectional LSTM that reads the source."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from pgn_tf.layers.lstm import forget_bias, run_lstm

SATURATED = 1e4  # a logit that opens or shuts a gate fully


@keras.saving.register_keras_serializable("pgn_tf")
class Encoder(keras.layers.Layer):
    """A bidirectional LSTM, and a bridge from its final states to a decoder's first.

    Call arguments:
        inputs: [batch, source, embedding].
        mask: [batch, source], true for real tokens, which come before the padding.
        in_one_op: faster for a few texts, but not for use with gradients or XLA.

    Returns:
        The source states h_i, [batch, source, 2 * units], and the decoder's first hidden and cell states,
        each [batch, decoder_units].
    """

    def __init__(self, units: int, decoder_units: int, bridge_activation: str = "tanh", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.decoder_units = decoder_units
        self.bridge_activation = bridge_activation
        self.hidden_bridge, self.cell_bridge = (
            keras.layers.Dense(decoder_units, bridge_activation, dtype=self.dtype_policy, name=name)
            for name in ("hidden_bridge", "cell_bridge")
        )

    def build(self, inputs_shape: Sequence[Any]) -> None:
        def both_directions(name: str, shape: Sequence[Any], initializer: Any) -> list[keras.Variable]:
            return [self.add_weight(shape, initializer, name=f"{side}_{name}") for side in ("forward", "backward")]

        self.kernels = both_directions("kernel", (inputs_shape[-1], 4 * self.units), "glorot_uniform")
        self.recurrent_kernels = both_directions("recurrent_kernel", (self.units, 4 * self.units), "orthogonal")
        self.biases = both_directions("bias", (4 * self.units,), forget_bias)
        self.hidden_bridge.build((None, 2 * self.units))
        self.cell_bridge.build((None, 2 * self.units))

    def call(
        self, inputs: tf.Tensor, mask: tf.Tensor | None = None, training: bool = False, in_one_op: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        batch, steps = tf.unstack(tf.shape(inputs)[:2])
        mask = tf.ones([batch, steps], tf.bool) if mask is None else mask
        # The inputs get two extra columns, so that one matrix product also applies the bias and the mask. On padding
        # the input gate shuts and the forget gate opens, so the cell state passes through and the loop needs no mask.
        padding = tf.cast(~mask, inputs.dtype)[..., None]
        columns = tf.transpose(tf.concat([inputs, tf.ones_like(padding), padding], 2), [1, 0, 2])
        pass_through = tf.repeat(tf.constant([[-SATURATED, SATURATED, 0, 0]], inputs.dtype), self.units, axis=1)

        def read(side: int) -> tuple[tf.Tensor, tf.Tensor]:
            kernel = tf.concat([self.kernels[side], self.biases[side][None], pass_through], 0)
            return run_lstm(
                columns, kernel, tf.convert_to_tensor(self.recurrent_kernels[side]), side == 1, training, in_one_op
            )

        (forward, forward_cell), (backward, backward_cell) = read(0), read(1)
        states = tf.transpose(tf.concat([forward, backward], 2), [1, 0, 2])
        last = tf.maximum(tf.reduce_sum(tf.cast(mask, tf.int32), 1) - 1, 0)
        hidden = tf.concat([tf.gather_nd(forward, tf.stack([last, tf.range(batch)], 1)), backward[0]], 1)
        return states, self.hidden_bridge(hidden), self.cell_bridge(tf.concat([forward_cell, backward_cell], 1))

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> list[tf.Tensor | None]:
        return [previous_mask, None, None]

    def compute_output_shape(self, inputs_shape: Sequence[Any]) -> tuple[Sequence[Any], ...]:
        state = (inputs_shape[0], self.decoder_units)
        return (*inputs_shape[:2], 2 * self.units), state, state

    def get_config(self) -> dict[str, Any]:
        own = {"units": self.units, "decoder_units": self.decoder_units, "bridge_activation": self.bridge_activation}
        return super().get_config() | own
