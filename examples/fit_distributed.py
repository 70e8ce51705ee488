"""Plain `model.fit` on every GPU, or on every worker in TF_CONFIG, watched in TensorBoard.

usage: python fit_distributed.py DATA OUT
"""

import os
import sys
from pathlib import Path

import tensorflow as tf

import pgn_tf

# A strategy has to exist before any other TensorFlow op runs.
many_workers = "TF_CONFIG" in os.environ
strategy = tf.distribute.MultiWorkerMirroredStrategy() if many_workers else tf.distribute.MirroredStrategy()

pairs, out = list(pgn_tf.read_pairs(sys.argv[1])), Path(sys.argv[2])
held_out = max(1, len(pairs) // 20)
dev, train = pairs[:held_out], pairs[held_out:]

with strategy.scope():
    model = pgn_tf.PointerGenerator.from_pairs(train, batch_size=32 * strategy.num_replicas_in_sync)
    model.compile()

model.fit(
    model.dataset(train),
    validation_data=model.dataset(dev),
    epochs=3,
    callbacks=[pgn_tf.TensorBoard(out / "logs", dev)],
)
if strategy.extended.should_checkpoint:  # the chief
    model.save(out / "model.keras")
