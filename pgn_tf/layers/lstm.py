"""The LSTM's equations, and a loop over time that computes the kernel's gradient once, after the last step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf


class Gates(NamedTuple):
    input: tf.Tensor
    forget: tf.Tensor
    candidate: tf.Tensor
    output: tf.Tensor


def forget_bias(shape: tuple[int], dtype: str) -> tf.Tensor:
    """An initializer that starts the forget gate open."""
    return tf.repeat(tf.constant([0, 1, 0, 0], dtype), shape[0] // 4)


def lstm_step(logits: tf.Tensor, cell: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, Gates]:
    """The next hidden and cell states from the four gates' logits, [rows, 4 * units]."""
    i, f, g, o = tf.split(logits, 4, axis=1)
    gates = Gates(tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o))
    cell = gates.forget * cell + gates.input * gates.candidate
    return gates.output * tf.tanh(cell), cell, gates


def loop(body: Callable[[tf.Tensor, Any], Any], state: Any, steps: tf.Tensor, reverse: bool = False) -> Any:
    """`state = body(t, state)` for each step. XLA needs the bound on the iterations."""
    return tf.while_loop(
        lambda count, _: count < steps,
        lambda count, state: (count + 1, body(steps - 1 - count if reverse else count, state)),
        (0, state),
        maximum_iterations=steps,
        parallel_iterations=1,
    )[1]


def run_lstm(
    inputs: tf.Tensor,
    input_kernel: tf.Tensor,
    kernel: tf.Tensor,
    reverse: bool,
    training: bool,
    in_one_op: bool = False,
) -> tuple[tf.Tensor, tf.Tensor]:
    """All hidden states, [steps, batch, units], and the last cell state, from zero states.

    `inputs` is [steps, batch, width], and `kernel` is the recurrent one. There is no bias.
    """
    if in_one_op and inputs.dtype == tf.float32:
        return _in_one_op(inputs, tf.concat([input_kernel, kernel], 0), reverse)

    @tf.custom_gradient
    def with_gradient(logits: tf.Tensor, kernel: tf.Tensor) -> Any:
        hiddens, cell, kept = _forward(logits, kernel, reverse, keep=True)
        return (hiddens, cell), lambda *upstream: _backward(kernel, hiddens, kept, reverse, *upstream)

    steps, batch, _ = tf.unstack(tf.shape(inputs))
    logits = tf.reshape(tf.reshape(inputs, [-1, inputs.shape[2]]) @ input_kernel, [steps, batch, kernel.shape[1]])
    return with_gradient(logits, kernel) if training else _forward(logits, kernel, reverse, keep=False)[:2]


def _in_one_op(inputs: tf.Tensor, kernel: tf.Tensor, reverse: bool) -> tuple[tf.Tensor, tf.Tensor]:
    """TensorFlow's own kernel, which is three times as fast as a loop for one text.

    It is only for a search without XLA, which cannot compile it. Its gradient is wrong here.
    """
    units, axes = kernel.shape[1] // 4, [0] if reverse else []
    first, unused = tf.zeros([tf.shape(inputs)[1], units]), tf.zeros([units])
    outputs = tf.raw_ops.BlockLSTMV2(
        seq_len_max=tf.shape(inputs, tf.int64)[0],
        x=tf.reverse(inputs, axes),
        w=kernel,
        b=tf.zeros([4 * units]),
        **dict.fromkeys(["cs_prev", "h_prev"], first),
        **dict.fromkeys(["wci", "wcf", "wco"], unused),
    )
    return tf.reverse(outputs.h, axes), outputs.cs[-1]


def _forward(
    inputs: tf.Tensor, kernel: tf.Tensor, reverse: bool, keep: bool
) -> tuple[tf.Tensor, tf.Tensor, list[tf.TensorArray]]:
    steps = tf.shape(inputs)[0]
    zeros = tf.zeros([tf.shape(inputs)[1], kernel.shape[0]], inputs.dtype)
    by_step = tf.TensorArray(inputs.dtype, steps).unstack(inputs)

    def step(t: tf.Tensor, state: Any) -> Any:
        hidden, previous, arrays = state
        hidden, cell, gates = lstm_step(by_step.read(t) + hidden @ kernel, previous)
        values = (hidden, cell, previous, *gates) if keep else (hidden,)
        return hidden, cell, [array.write(t, value) for array, value in zip(arrays, values, strict=True)]

    arrays = [tf.TensorArray(inputs.dtype, steps, element_shape=zeros.shape) for _ in range(7 if keep else 1)]
    _, cell, (hiddens, *kept) = loop(step, (zeros, zeros, arrays), steps, reverse)
    return hiddens.stack(), cell, kept


def _backward(
    kernel: tf.Tensor,
    hiddens: tf.Tensor,
    kept: list[tf.TensorArray],
    reverse: bool,
    d_hiddens: tf.Tensor,
    d_cell: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    steps, units = tf.shape(hiddens)[0], kernel.shape[0]
    transposed = tf.transpose(kernel)
    by_step = tf.TensorArray(hiddens.dtype, steps).unstack(tf.convert_to_tensor(d_hiddens))

    def step(t: tf.Tensor, state: Any) -> Any:
        d_hidden, d_cell, d_inputs = state
        cell, previous, i, f, g, o = (array.read(t) for array in kept)
        squashed = tf.tanh(cell)
        d_hidden += by_step.read(t)
        d_cell += tf.raw_ops.TanhGrad(y=squashed, dy=d_hidden * o)
        d_gates = [
            tf.raw_ops.SigmoidGrad(y=i, dy=d_cell * g),
            tf.raw_ops.SigmoidGrad(y=f, dy=d_cell * previous),
            tf.raw_ops.TanhGrad(y=g, dy=d_cell * i),
            tf.raw_ops.SigmoidGrad(y=o, dy=d_hidden * squashed),
        ]
        d_logits = tf.concat(d_gates, 1)
        return d_logits @ transposed, d_cell * f, d_inputs.write(t, d_logits)

    d_cell = tf.ensure_shape(d_cell, hiddens.shape[1:])
    start = (tf.zeros_like(d_cell), d_cell, tf.TensorArray(hiddens.dtype, steps))
    d_inputs = loop(step, start, steps, not reverse)[2].stack()
    before, after = (hiddens[1:], d_inputs[:-1]) if reverse else (hiddens[:-1], d_inputs[1:])
    return d_inputs, tf.matmul(tf.reshape(before, [-1, units]), tf.reshape(after, [-1, 4 * units]), transpose_a=True)
