"""The dense layer for the few rows of one decoder step."""

import keras
import tensorflow as tf


class StepDense(keras.layers.Dense):
    """Adds its bias in a separate op. If the two are fused, oneDNN repacks the kernel each time and is half as fast."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        product = tf.ensure_shape(inputs @ self.kernel, [None, self.units])  # This stops TensorFlow from fusing them.
        return self.activation(product + self.bias)
