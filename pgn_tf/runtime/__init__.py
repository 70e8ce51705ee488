"""What this package does to the process, Keras and TensorFlow around it."""
