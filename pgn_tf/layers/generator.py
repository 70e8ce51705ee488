"""The softmax over the words that can be written without copying."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from pgn_tf.layers.products import Product

CHUNK_ROWS = 64  # This many rows are scored at a time, so that memory does not grow with the batch.


@keras.saving.register_keras_serializable("pgn_tf")
class Generator(keras.layers.Layer):
    """The logits of P_voc = softmax(W_o o_t + b_o): [..., width] to [..., size], in full precision.

    `kernel` is W_o with b_o as its last row, so adding the bias needs no second pass over the logits.
    """

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.supports_masking = True

    def build(self, inputs_shape: Sequence[Any]) -> None:
        self.kernel = self.add_weight((inputs_shape[-1] + 1, self.size), "glorot_uniform", name="kernel")

    def call(self, inputs: tf.Tensor, product: Product = tf.matmul) -> tf.Tensor:
        return tf.cast(product(_with_ones(inputs), tf.cast(self.kernel, inputs.dtype)), self.variable_dtype)

    def log_prob(self, inputs: tf.Tensor, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        """log P_voc(ids), [rows], for `inputs` [rows, width]."""
        if training:
            return _log_prob(_with_ones(inputs), tf.cast(self.kernel, inputs.dtype), ids, self.variable_dtype)
        rows = tf.size(ids)
        spare = -rows % CHUNK_ROWS
        chunks = (
            tf.reshape(tf.pad(inputs, [[0, spare], [0, 0]]), [-1, CHUNK_ROWS, inputs.shape[1]]),
            tf.reshape(tf.pad(ids, [[0, spare]]), [-1, CHUNK_ROWS]),
        )
        log_probs = tf.map_fn(
            lambda chunk: _softmax_parts(self(chunk[0]), chunk[1])[0],
            chunks,
            fn_output_signature=self.variable_dtype,
            parallel_iterations=1,
        )
        return tf.reshape(log_probs, [-1])[:rows]

    def compute_output_spec(self, inputs: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((*inputs.shape[:-1], self.size), self.variable_dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"size": self.size}


def _with_ones(inputs: tf.Tensor) -> tf.Tensor:
    return tf.pad(inputs, [[0, 0]] * (inputs.shape.rank - 1) + [[0, 1]], constant_values=1)


def _softmax_parts(logits: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """log softmax(logits)[ids], and the softmax's numerators and denominators."""
    top = tf.stop_gradient(tf.reduce_max(logits, 1))
    chosen = tf.gather(logits, ids, batch_dims=1) - top
    with tf.control_dependencies([chosen]):  # Once they have been read, the logits can be changed in place.
        exps = tf.exp(logits - top[:, None])
    totals = tf.reduce_sum(exps, 1)
    return chosen - tf.math.log(totals), exps, totals


def _log_prob(inputs: tf.Tensor, kernel: tf.Tensor, ids: tf.Tensor, dtype: str) -> tf.Tensor:
    """log P_voc(ids), with a gradient that needs one [rows, size] array where automatic differentiation makes four."""

    @tf.custom_gradient
    def with_gradient(inputs: tf.Tensor, kernel: tf.Tensor) -> Any:
        log_probs, exps, totals = _softmax_parts(tf.cast(inputs @ kernel, dtype), ids)

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # d_logits = upstream * (one_hot(ids) - exps / totals). It is never built: the per-row factors
            # multiply the smaller matrix of each product, and the one-hot term becomes a gather and a scatter.
            numerators, scale = tf.cast(exps, inputs.dtype), tf.cast(-upstream / totals, inputs.dtype)[:, None]
            upstream = tf.cast(upstream, inputs.dtype)[:, None]
            places = tf.stack(tf.meshgrid(tf.range(kernel.shape[0]), ids), 2)  # [rows, width, 2]
            d_inputs = scale * tf.matmul(numerators, kernel, transpose_b=True) + upstream * tf.gather_nd(kernel, places)
            d_kernel = tf.matmul(scale * inputs, numerators, transpose_a=True)
            with tf.control_dependencies([d_inputs]):  # The scatter's copy can then reuse the memory of `exps`.
                return d_inputs, tf.tensor_scatter_nd_add(d_kernel, places, upstream * inputs)

        return log_probs, gradient

    return with_gradient(inputs, kernel)
