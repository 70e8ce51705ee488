"""The dense layer for the few rows of one decoder step."""

import keras
import tensorflow as tf


class StepDense(keras.layers.Dense):
    """Keeps the bias apart from the product. Fused, oneDNN repacks the kernel at each step and takes twice as long."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        product = tf.ensure_shape(inputs @ self.kernel, [None, self.units])  # no optimizer looks through this op
        return self.activation(product + self.bias)
