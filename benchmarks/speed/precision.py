"""What bfloat16 arithmetic, weights rounded to float16, and XLA for the whole training step each gain and cost.

usage: python -m benchmarks.speed.precision MODEL DEV
"""

import sys
from pathlib import Path

import numpy as np

import pgn_tf
from benchmarks.common.timing import print_row, seconds
from pgn_tf.evaluation import rouge
from pgn_tf.loading import load_keras_model


def decoding(model: pgn_tf.PointerGenerator, pairs: list[tuple[str, str]]) -> tuple[str, str]:
    sources, targets = zip(*pairs, strict=True)
    scores = " / ".join(f"{score:.2f}" for score in rouge(model.summarize(sources), targets).values())
    return scores, f"{1000 * seconds(lambda: model.summarize(sources[:128]), 2) / 128:.1f} ms"


def step(model: pgn_tf.PointerGenerator, pairs: list[tuple[str, str]], jit_compile: bool | str = "auto") -> str:
    model.compile(jit_compile=jit_compile)
    batches = model.dataset(pairs).take(10).cache()
    return f"{1000 * seconds(lambda: model.fit(batches, verbose=0), 3) / 10:.0f} ms"


if __name__ == "__main__":
    trained, dev = load_keras_model(Path(sys.argv[1])), list(pgn_tf.read_pairs(sys.argv[2]))

    def copy(precision: str = "float32", stored_as: type = np.float32) -> pgn_tf.PointerGenerator:
        training = trained.training_config.replace(precision=precision)
        model = pgn_tf.PointerGenerator(trained.vocabulary, trained.config, training, trained.decoding, given=())
        model.network.set_weights([values.astype(stored_as) for values in trained.network.get_weights()])
        return model

    for name, precision in {"float32": "float32", "bfloat16 arithmetic": "mixed_bfloat16"}.items():
        print_row(name, *decoding(copy(precision), dev), step(copy(precision), dev))
    print_row("weights rounded to float16", *decoding(copy(stored_as=np.float16), dev), "")
    print_row("float32 through XLA", "", "", step(copy(), dev, jit_compile=True))
