"""Ways to multiply by the same matrix at each step of a loop, for the sizes at which `tf.matmul` is slow."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

Product = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # of a step's factor and the matrix

FEW_ROWS = 8
BLOCK_WIDTHS, FEWEST_WEIGHTS_IN_BLOCKS = (32, 16), 2**19


def batch_product(a: tf.Tensor, b: tf.Tensor, transpose_a: bool = False) -> tf.Tensor:
    """`tf.matmul` by an op that oneDNN does not replace. Its own would compile for each shape, and wake its threads."""
    if a.dtype != tf.float32:  # It lacks float16.
        return tf.matmul(a, b, transpose_a)
    return tf.raw_ops.BatchMatMulV3(x=a, y=b, Tout=a.dtype, adj_x=transpose_a)


def by_rows(rows: tf.Tensor, if_few: Callable[[], tf.Tensor], if_many: Callable[[], tf.Tensor]) -> tf.Tensor:
    return tf.cond(rows <= FEW_ROWS, if_few, if_many)


def blocks_of(matrix: tf.Tensor) -> tf.Tensor | None:
    """The matrix as [blocks, inputs, columns], or None if it is too small for that to pay."""
    inputs, outputs = matrix.shape
    columns = next((width for width in BLOCK_WIDTHS if outputs % width == 0), None)
    if not columns or inputs * outputs < FEWEST_WEIGHTS_IN_BLOCKS:
        return None
    return tf.transpose(tf.reshape(matrix, [inputs, -1, columns]), [1, 0, 2])


def with_blocks(blocks: tf.Tensor | None) -> Product:
    """oneDNN multiplies a few rows by narrow blocks twice as fast as by the whole matrix, which it first copies."""
    if blocks is None:
        return tf.matmul

    def product(factor: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
        def by_block() -> tf.Tensor:
            return tf.reshape(tf.transpose(tf.expand_dims(factor, 0) @ blocks, [1, 0, 2]), [-1, matrix.shape[1]])

        return by_rows(tf.shape(factor)[0], by_block, lambda: factor @ matrix)

    return product


def slots_for(matrix: tf.Tensor, steps: tf.Tensor, rows: tf.Tensor | int) -> tf.TensorArray:
    """One slot a step, for `with_slot` to multiply `rows` rows by `matrix`, which may be a batch of matrices.

    Autodiff would make a gradient as large as the matrix at each step, and add them up. Instead, each step leaves the
    two factors of that gradient as its slot's gradient, and they are multiplied for all steps at once.
    """
    leading, (inputs, outputs) = tf.shape(matrix)[:-2], tf.unstack(tf.shape(matrix)[-2:])

    @tf.custom_gradient
    def empty_slots(matrix: tf.Tensor) -> Any:
        def gradient(factors: tf.Tensor) -> tf.Tensor:
            steps_beside_rows = tf.transpose(factors, [1, 0, 2, 3]) if matrix.shape.rank == 3 else factors
            factors = tf.reshape(steps_beside_rows, tf.concat([leading, [-1, inputs + outputs]], 0))
            return tf.matmul(factors[..., :inputs], factors[..., inputs:], transpose_a=True)

        return tf.zeros(tf.concat([[steps], leading, [rows, inputs + outputs]], 0), matrix.dtype), gradient

    return tf.TensorArray(matrix.dtype, steps).unstack(empty_slots(matrix))


def with_slot(slot: tf.Tensor) -> Product:
    """A product that gives the matrix its gradient through one of `slots_for`."""

    def product(factor: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
        matrix, is_batch = tf.stop_gradient(matrix), matrix.shape.rank == 3

        @tf.custom_gradient
        def with_gradient(factor: tf.Tensor, _: tf.Tensor) -> Any:
            def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                factors, flipped = tf.concat([factor, upstream], -1), tf.linalg.matrix_transpose
                if is_batch:  # Transposing a large matrix takes several times as long as the product.
                    return flipped(batch_product(matrix, flipped(upstream))), factors
                return tf.matmul(upstream, matrix, transpose_b=True), factors

            return batch_product(factor, matrix) if is_batch else factor @ matrix, gradient

        return with_gradient(factor, slot)

    return product
