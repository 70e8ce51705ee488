"""The Keras model: the network, its losses, its training step and its optimizers."""

from pgn_tf.runtime.registration import require_tensorflow_backend

require_tensorflow_backend()
