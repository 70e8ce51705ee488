"""What narrower numbers gain and cost: bfloat16 arithmetic, and export weights rounded to float16.

usage: python benchmarks/precision.py MODEL DEV
"""

import sys
from pathlib import Path

import numpy as np
from interfaces import seconds

import pgn_tf
from pgn_tf.evaluation import rouge
from pgn_tf.loading import load_keras_model


def print_row(name: str, model: pgn_tf.PointerGenerator, pairs: list[tuple[str, str]], trains: bool = True) -> None:
    sources, targets = zip(*pairs, strict=True)
    scores = " / ".join(f"{score:.2f}" for score in rouge(model.summarize(sources), targets).values())
    decoding = 1000 * seconds(lambda: model.summarize(sources[:128]), 2) / 128
    step = "the same"
    if trains:
        model.compile()
        batches = model.dataset(pairs).take(10).cache()
        step = f"{1000 * seconds(lambda: model.fit(batches, verbose=0), 3) / 10:.0f} ms"
    print(f"| {name} | {scores} | {decoding:.1f} ms | {step} |", flush=True)


if __name__ == "__main__":
    trained, dev = load_keras_model(Path(sys.argv[1])), list(pgn_tf.read_pairs(sys.argv[2]))
    exact = trained.network.get_weights()
    for name, precision, weights in [
        ("float32", "float32", exact),
        ("bfloat16 arithmetic", "mixed_bfloat16", exact),
        ("float16 weights", "float32", [values.astype(np.float16) for values in exact]),
    ]:
        training = trained.training_config.replace(precision=precision)
        model = pgn_tf.PointerGenerator(trained.vocabulary, trained.config, training, trained.decoding)
        model.network.set_weights(weights)
        print_row(name, model, dev, trains=weights is exact)
