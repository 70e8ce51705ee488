"""An XLA export beside the plain one, and its slowest call after the warm-up, on batches that it has never seen.

usage: python -m benchmarks.speed.xla MODEL DATA
"""

import random
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from statistics import median

import pgn_tf
from benchmarks.common.timing import print_row, seconds
from pgn_tf.errors import InputWarning
from pgn_tf.loading import load_keras_model
from pgn_tf.serving.saved_model import Export

COUNTS, CALLS, REPEATS = (1, 2, 5, 16, 37, 64), 8, 4

if __name__ == "__main__":
    warnings.simplefilter("ignore", InputWarning)
    model, chance = load_keras_model(Path(sys.argv[1])), random.Random(0)
    sources = [source for source, _ in pgn_tf.read_pairs(sys.argv[2])]
    with tempfile.TemporaryDirectory() as base:
        for version, xla in enumerate((False, True)):
            model.export(f"{base}/{version}", xla=xla)
        plain, compiled = Export(f"{base}/0"), Export(f"{base}/1")
        plain.summarize(sources[:1])
        print(f"The warm-up takes {seconds(compiled.warm_up, 1):.0f} s.")
    print_row("texts", "plain, ms", "XLA, ms", "slowest first call, over the median of its repeats")
    for count in COUNTS:
        batches = [chance.sample(sources, count) for _ in range(CALLS * (4 if count == 1 else 1))]
        times = [[seconds(partial(compiled.summarize, batch), 1) for _ in range(REPEATS)] for batch in batches]
        without = median(seconds(partial(plain.summarize, batch), 1) for batch in batches)
        stall = max(first / median(rest) for first, *rest in times)
        print_row(count, 1000 * without, 1000 * median(first for first, *_ in times), stall)
