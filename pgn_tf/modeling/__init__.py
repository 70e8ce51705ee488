"""The Keras model: the network, its losses, its training step and its optimizers."""
