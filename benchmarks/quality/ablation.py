"""What the pointer, coverage and the vocabulary's size each do, after equal steps, with n-gram blocking off."""

import argparse
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import pgn_tf

SYSTEMS: dict[str, dict[str, Any]] = {
    "attention only": {"pointer": False, "coverage": False},
    "with the pointer": {"coverage": False},
    "with coverage": {"coverage": True},
}


def row(name: str, pairs: list[Any], dev: list[Any], steps: int, settings: dict[str, Any]) -> str:
    import keras

    model = pgn_tf.PointerGenerator.from_pairs(pairs, steps=steps, no_repeat_ngram=0, **settings)
    model.compile()
    clock: list[float] = []
    timer = keras.callbacks.LambdaCallback(on_train_batch_begin=lambda batch, logs: clock.append(time.perf_counter()))
    model.fit(
        model.dataset(pairs).repeat(), steps_per_epoch=steps, callbacks=[pgn_tf.Schedule(steps), timer], verbose=0
    )
    sources, references = zip(*dev, strict=True)
    found = pgn_tf.evaluate(model.summarize(sources), references, sources, is_known=model.words.__contains__)
    cells = [
        name,
        f"{model.config.vocabulary_size:,} / {model.config.generator_size:,}",
        " / ".join(f"{score:.1f}" for score in found.rouge.values()),
        f"{found.oov_recovered or 0:.0f}%",
        f"{found.summaries.repeated[3] or 0:.1f}%",
        f"{1000 * median(after - before for before, after in pairwise(clock)):.0f} ms",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("dev", type=Path)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--vocabularies", nargs="*", type=int, default=[500, 2000, 30_000])
    arguments = parser.parse_args()
    pairs, dev = (list(pgn_tf.read_pairs(path)) for path in (arguments.train, arguments.dev))
    sizes = {
        f"the pointer, {size:,} words": {"coverage": False, "vocabulary_size": size, "generator_size": size}
        for size in arguments.vocabularies
    }
    print("| system | words / generated | ROUGE-1 / 2 / Lsum | unknown words recovered | repeated trigrams | a step |")
    print("|---|--:|---|--:|--:|--:|")
    for name, settings in (SYSTEMS | sizes).items():
        print(row(name, pairs, dev, arguments.steps, settings), flush=True)


if __name__ == "__main__":
    main()
