"""The attention's energies, e_ti = v . tanh(W_h h_i + W_s s_t + w_c cov_ti + b)."""

from functools import partial
from typing import Any

import tensorflow as tf

from pgn_tf.layers.products import batch_product, by_rows


def energies(
    keys: tf.Tensor,  # [batch, source, units]: W_h h_i
    query: tf.Tensor,  # [rows, units]: W_s s_t + b. Each `rows / batch` consecutive rows share a text.
    coverage: tf.Tensor,  # [rows, source]
    w_c: tf.Tensor,  # [units]
    v: tf.Tensor,  # [units]
    training: bool,
) -> tf.Tensor:
    """[rows, source]. In training each text has one row, and the gradient recomputes the tanh to save memory."""
    return (_with_gradient if training else _energies)(keys, query, coverage, w_c, v)


def _with_ones(coverage: tf.Tensor) -> tf.Tensor:
    return tf.stack([coverage, tf.ones_like(coverage)], 1)


def _hidden(keys: tf.Tensor, query: tf.Tensor, coverage: tf.Tensor, w_c: tf.Tensor, training: bool) -> tf.Tensor:
    """[rows * source, units]. A matrix product adds the query to each position, far faster than broadcasting."""
    batch, source, units = tf.shape(keys)[0], tf.shape(keys)[1], keys.shape[2]
    factors = _with_ones(coverage), tf.stack([tf.broadcast_to(w_c, tf.shape(query)), query], 1)
    for_few, for_many = (partial(product, *factors, transpose_a=True) for product in (batch_product, tf.matmul))
    shifts = for_many() if training else by_rows(tf.shape(query)[0], for_few, for_many)
    summed = tf.reshape(shifts, [batch, -1, source * units]) + tf.reshape(keys, [batch, 1, source * units])
    return tf.reshape(tf.tanh(summed), [-1, units])


def _energies(
    keys: tf.Tensor, query: tf.Tensor, coverage: tf.Tensor, w_c: tf.Tensor, v: tf.Tensor, training: bool = False
) -> tf.Tensor:
    return tf.reshape(_hidden(keys, query, coverage, w_c, training) @ v[:, None], tf.shape(coverage))


@tf.custom_gradient
def _with_gradient(keys: tf.Tensor, query: tf.Tensor, coverage: tf.Tensor, w_c: tf.Tensor, v: tf.Tensor) -> Any:
    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
        with tf.control_dependencies([upstream]):  # Otherwise TensorFlow would keep the forward tanh to reuse it.
            hidden = _hidden(keys, tf.identity(query), coverage, w_c, training=True)
        column = tf.reshape(upstream, [-1, 1])
        d_v = (tf.reshape(upstream, [1, -1]) @ hidden)[0]
        d_sum = tf.raw_ops.TanhGrad(y=hidden, dy=column @ v[None])
        d_coverage = tf.reshape(d_sum @ w_c[:, None], tf.shape(coverage))
        d_sum = tf.reshape(d_sum, [tf.shape(query)[0], -1, keys.shape[2]])
        d_w_c, d_query = tf.unstack(tf.matmul(_with_ones(coverage), d_sum), 2, axis=1)
        return d_sum, d_query, d_coverage, tf.reduce_sum(d_w_c, 0), d_v

    return _energies(keys, query, coverage, w_c, v, training=True), gradient
