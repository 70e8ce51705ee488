"""The softmax over the words that can be written without copying."""

from typing import Any

import keras
import tensorflow as tf

CHUNK_ROWS = 64  # scored at a time, so that memory does not grow with the batch


@keras.saving.register_keras_serializable("pgn_tf")
class Generator(keras.layers.Layer):
    """The logits of P_voc = softmax(W_o o_t + b_o): [..., width] to [..., size], in full precision."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size

    def build(self, inputs_shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight((inputs_shape[-1], self.size), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((self.size,), "zeros", name="bias")

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return self._logits(inputs, *self._weights())

    def log_prob(self, inputs: tf.Tensor, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        """log P_voc(ids), [rows], for `inputs` [rows, width]. Training keeps one [rows, size] array, not four."""

        @tf.custom_gradient
        def with_gradient(inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> Any:
            log_probs, exps, totals = _softmax_parts(self._logits(inputs, kernel, bias), ids)

            def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
                # d_logits = scale * errors. Each row's scale goes on the small side of the products.
                targets = tf.stack([tf.range(tf.size(ids)), ids], 1)
                errors, scale = tf.tensor_scatter_nd_sub(exps, targets, totals), (-upstream / totals)[:, None]
                if errors.dtype != inputs.dtype:  # only their product is in float16's range
                    errors, scale = tf.cast(errors * scale, inputs.dtype), tf.ones_like(scale, inputs.dtype)
                d_inputs = scale * tf.matmul(errors, kernel, transpose_b=True)
                return d_inputs, tf.transpose(scale * inputs) @ errors, (tf.transpose(scale) @ errors)[0]

            return log_probs, gradient

        if training:
            return with_gradient(inputs, *self._weights())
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

    def _weights(self) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.cast(self.kernel, self.compute_dtype), tf.cast(self.bias, self.compute_dtype)

    def _logits(self, inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.nn.bias_add(inputs @ kernel, bias), self.variable_dtype)

    def compute_output_spec(self, inputs: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((*inputs.shape[:-1], self.size), self.variable_dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"size": self.size}


def _softmax_parts(logits: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """log softmax(logits)[ids], and the softmax's numerators and denominators."""
    top = tf.stop_gradient(tf.reduce_max(logits, 1))
    chosen = tf.gather(logits, ids, batch_dims=1) - top
    with tf.control_dependencies([chosen]):  # the logits' last reader can then overwrite them
        exps = tf.exp(logits - top[:, None])
    totals = tf.reduce_sum(exps, 1)
    return chosen - tf.math.log(totals), exps, totals
