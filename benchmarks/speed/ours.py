"""Our side of one speed row, through what users call: `model.fit`, and the default export from raw text.

usage: python -m benchmarks.speed.ours WORKLOAD FOLDER TEXTS, where 0 texts trains and then exports
"""

import sys
import time
from pathlib import Path

import pgn_tf
from benchmarks.common import workloads


def train(name: str, folder: Path) -> None:
    import keras

    workload, seconds = workloads.WORKLOADS[name], []
    pairs = workload.pairs(workload.batch * workloads.TRAINING_STEPS[name])
    model = pgn_tf.PointerGenerator.from_pairs(pairs, **workload.settings())
    model.compile()
    timer = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda batch, logs: seconds.append(-time.perf_counter()),
        on_train_batch_end=lambda batch, logs: seconds.append(seconds.pop() + time.perf_counter()),
    )
    model.fit(model.dataset(pairs), callbacks=[timer], verbose=0)
    workloads.report(seconds)
    if not (folder / "1").exists():
        model.export(folder / "1")


def decode(name: str, folder: Path, count: int) -> None:
    workload, export, seconds = workloads.WORKLOADS[name], pgn_tf.load(folder), []
    texts = [source for source, _ in workload.pairs(count * workloads.DECODING_CALLS[name, count])]
    for start in range(0, len(texts), count):
        began = time.perf_counter()
        summaries = export.summarize(texts[start : start + count])
        seconds.append((time.perf_counter() - began) / count)
        assert all(len(summary.split()) == workload.target - 1 for summary in summaries)
    workloads.report(seconds)


if __name__ == "__main__":
    name, folder, count = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    decode(name, folder, count) if count else train(name, folder)
