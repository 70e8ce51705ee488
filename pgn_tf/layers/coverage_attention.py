"""Bahdanau attention that knows what it has already read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from pgn_tf.layers.energies import energies
from pgn_tf.layers.products import Product, batch_product
from pgn_tf.layers.step_dense import StepDense

MASKED = -1e9


class Memory(NamedTuple):
    """A source, prepared once for every step that attends to it."""

    values: tf.Tensor  # [batch, source, width]: h_i
    keys: tf.Tensor  # [batch, source, units]: W_h h_i
    bias: tf.Tensor  # [batch, 1, source]: 0, or MASKED on padding


@keras.saving.register_keras_serializable("pgn_tf")
class CoverageAttention(keras.layers.Layer):
    """a_t = softmax(v . tanh(W_h h_i + W_s s_t + w_c cov_ti + b)), and the context c_t = sum of a_ti h_i.

    Args:
        units: width of the tanh.
        use_coverage: whether `w_c` is used. It always exists and starts at zero, so this can be switched on later.

    Call arguments:
        query: s_t, [batch, width].
        values: h_i, [batch, source, width].
        coverage: the sum of earlier attention, [batch, source]; zero by default.
        values_mask: [batch, source], true for real positions. A Keras mask on `values` is used too.

    Returns:
        The context, [batch, width]; the attention, [batch, source]; and the coverage with that attention added.

    Example:
        attention = CoverageAttention(64)
        context, weights, coverage = attention(query, values)
        context, weights, coverage = attention(next_query, values, coverage)

    In a long loop, call `remember` once and `attend` at each step, so that the source is projected only once.
    """

    def __init__(self, units: int, use_coverage: bool = True, **kwargs: Any) -> None:
        super().__init__(**{"autocast": False, **kwargs})  # Attention and coverage keep full precision.
        self.units = units
        self.use_coverage = use_coverage
        self.key_projection = keras.layers.Dense(units, use_bias=False, dtype=self.dtype_policy, name="keys")
        self.query_projection = StepDense(units, dtype=self.dtype_policy, name="query")

    def build(self, query_shape: Sequence[Any], values_shape: Sequence[Any]) -> None:
        self.key_projection.build((None, values_shape[-1]))
        self.query_projection.build((None, query_shape[-1]))
        self.v = self.add_weight((self.units,), "glorot_uniform", name="v")
        self.w_c = self.add_weight((self.units,), "zeros", name="w_c")

    def call(
        self,
        query: tf.Tensor,
        values: tf.Tensor,
        coverage: tf.Tensor | None = None,
        values_mask: tf.Tensor | None = None,
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        memory = self.remember(values, values_mask)
        return self.attend(query, memory, tf.zeros_like(memory.bias[:, 0]) if coverage is None else coverage)

    def remember(self, values: tf.Tensor, mask: tf.Tensor | None = None) -> Memory:
        values, shape = tf.cast(values, self.compute_dtype), tf.shape(values)
        keys = self.key_projection(tf.reshape(values, [-1, values.shape[2]]))
        padding = tf.zeros(shape[:2], tf.bool) if mask is None else ~tf.cast(mask, tf.bool)
        bias = MASKED * tf.cast(padding, self.variable_dtype)[:, None]
        return Memory(values, tf.reshape(keys, [shape[0], shape[1], self.units]), bias)

    def attend(
        self,
        query: tf.Tensor,
        memory: Memory,
        coverage: tf.Tensor,
        training: bool = False,
        prior: tf.Tensor | None = None,
        context_product: Product = batch_product,
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """As `call`, with `prior` added to the energies.

        Outside training a text may have several consecutive rows, as the beams of a search do.
        """
        dtype = self.compute_dtype
        w_c = tf.cast(self.w_c, dtype) if self.use_coverage else tf.zeros([self.units], dtype)
        query = self.query_projection(query)
        scores = energies(memory.keys, query, tf.cast(coverage, dtype), w_c, tf.cast(self.v, dtype), training)

        batch, source = tf.shape(memory.keys)[0], tf.shape(memory.keys)[1]
        scores = tf.cast(scores, self.variable_dtype) if prior is None else tf.cast(scores, prior.dtype) + prior
        # oneDNN takes over tf.nn.softmax, and is several times slower on so few numbers.
        weights = tf.exp(tf.nn.log_softmax(tf.reshape(scores, [batch, -1, source]) + memory.bias))
        context = tf.reshape(context_product(tf.cast(weights, dtype), memory.values), [-1, memory.values.shape[2]])
        # The weights are reshaped twice on purpose. With one reshape, TensorFlow would add their gradients in an
        # order that depends on which buffer is free, and equal seeds would not give equal weights.
        covered = tf.cast(coverage, weights.dtype) + tf.reshape(weights, tf.shape(coverage))
        return context, tf.reshape(weights, tf.shape(coverage)), covered

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> None:
        return None

    def compute_output_spec(
        self, query: keras.KerasTensor, values: keras.KerasTensor, *_: Any, **__: Any
    ) -> tuple[keras.KerasTensor, ...]:
        batch, source, width = values.shape
        weights, coverage = (keras.KerasTensor((batch, source), self.variable_dtype) for _ in range(2))
        return keras.KerasTensor((batch, width), self.compute_dtype), weights, coverage

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units, "use_coverage": self.use_coverage}
