"""Text to ids and back, in TensorFlow ops that run in training and in an export alike."""
