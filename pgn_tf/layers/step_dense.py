"""The dense layer for the few rows of one decoder step."""

import keras
import tensorflow as tf

from pgn_tf.layers.products import Product


class StepDense(keras.layers.Dense):
    """Adds its bias in a separate op. If the two are fused, oneDNN repacks the kernel each time and is half as fast."""

    def call(self, inputs: tf.Tensor, product: Product = tf.matmul) -> tf.Tensor:
        multiplied = product(inputs, tf.convert_to_tensor(self.kernel))
        return self.activation(tf.ensure_shape(multiplied, [None, self.units]) + self.bias)  # This keeps them apart.
