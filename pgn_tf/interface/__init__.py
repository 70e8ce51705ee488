"""What a Keras model, an export and a client all answer: the signatures, their results, and the shared methods."""
