"""How start-up and memory grow with a corpus: `pgn-tf train` for 50 steps on the data, then on ten times as much.

usage: python -m benchmarks.speed.scaling DATA
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pgn_tf


def whole_command(data: Path) -> str:
    command = [sys.executable, "-m", "pgn_tf", "train", data, "--out", data.with_suffix(""), "--steps", "50"]
    began = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        ready = next(time.perf_counter() for line in process.stderr if line.startswith("Training on"))
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{ready - began:.1f} s until training starts, {usage.ru_maxrss / 1024:.0f} MB at the peak"


def stages(data: Path) -> str:
    from pgn_tf.data.batching import Examples  # Any sooner, a child would count TensorFlow's memory too.

    pairs, megabytes, times = pgn_tf.read_pairs(data), data.stat().st_size / 1e6, [time.perf_counter()]
    model = pgn_tf.PointerGenerator.from_pairs(pairs)
    times.append(time.perf_counter())
    examples = Examples(pairs, model.reader)
    times.append(time.perf_counter())
    batches = sum(1 for _ in examples.epochs(model.training_config.batch_size, 0))
    vocabulary, ids, epoch = (end - start for start, end in zip(times, [*times[1:], time.perf_counter()], strict=True))
    rates = f"vocabulary {megabytes / vocabulary:.1f} MB/s, ids {megabytes / ids:.1f} MB/s"
    return f"{rates}, {1000 * epoch / batches:.2f} ms a batch"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        files = {copies: Path(scratch) / f"times{copies}.jsonl" for copies in (1, 10)}
        for copies, data in files.items():
            with data.open("w", encoding="utf-8") as file:
                for copy in range(copies):  # each copy's sources differ, or all would be held out together
                    for source, target in pgn_tf.read_pairs(sys.argv[1]):
                        print(
                            json.dumps({"source": f"{source} {copy}", "target": target}, ensure_ascii=False), file=file
                        )
            print(f"{data.stat().st_size / 1e6:.0f} MB: {whole_command(data)}", flush=True)
        print(stages(files[1]))
