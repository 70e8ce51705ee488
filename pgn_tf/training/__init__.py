"""The training recipe as Keras callbacks, and runs: that recipe kept in a folder, so that it can be resumed."""
