"""What each decoding option costs, and how the time grows with the source's length.

usage: python -m benchmarks.speed.options MODEL DATA
"""

import itertools
import sys
from functools import partial
from pathlib import Path
from typing import Any

import pgn_tf
from benchmarks.common.timing import print_row, seconds
from pgn_tf.loading import load_keras_model

STEPS = 16
OPTIONS: dict[str, dict[str, Any]] = {
    "none": {},
    "n_best 4": {"n_best": 4},
    "length_penalty": {"length_penalty": 1.0},
    "coverage_penalty": {"coverage_penalty": 1.0},
    "omission_penalty": {"omission_penalty": 3.0},
    "no_repeat_ngram": {"no_repeat_ngram": 2},
    "100 banned words": {"banned_words": [f"word{number}" for number in range(100)]},
    "prefix": {"prefix": "A new"},
    "beam 1": {"beam_size": 1},
    "beam 10": {"beam_size": 10},
    "sampling": {"temperature": 0.8},
    "sampling, top_k": {"top_k": 40},
    "sampling, top_p": {"top_p": 0.9},
}


def by_option(model: Any, texts: list[str]) -> None:
    print(f"Milliseconds a step, and beside no option, for 1 and 100 texts forced to {STEPS} steps")
    plain = {"min_length": STEPS - 1, "max_length": STEPS - 1, "no_repeat_ngram": 0}
    jobs = {
        name: partial(model.sample, **plain | options)
        if name.startswith("sampling")
        else partial(model.summarize, **plain | {"length_penalty": 0.0, "omission_penalty": 0.0} | options)
        for name, options in OPTIONS.items()
    }
    best = dict.fromkeys(itertools.product(jobs, (1, 100)), float("inf"))
    for _, (name, count) in itertools.product(range(4), best):  # in turns, so that drift hits all alike
        best[name, count] = min(best[name, count], seconds(partial(jobs[name], texts[:count]), 3 if count == 1 else 1))
    for name in jobs:
        print_row(
            name, *(f"{1000 * best[name, n] / STEPS:.2f} ({best[name, n] / best['none', n]:.2f}x)" for n in (1, 100))
        )


def by_length(model: Any, texts: list[str]) -> None:
    print("Milliseconds for 8 sources of 20, 400 and 4,000 words, with the limit at 20,000 tokens")
    model.config, words = model.config.replace(max_source_length=20_000), " ".join(texts).split()
    batches = [[" ".join(words[row * n : (row + 1) * n]) for row in range(8)] for n in (20, 400, 4000)]
    run = partial(model.summarize, min_length=STEPS - 1, max_length=STEPS - 1)
    print_row("summarize", *(round(1000 * seconds(partial(run, batch), 3)) for batch in batches))


if __name__ == "__main__":
    model = load_keras_model(Path(sys.argv[1]))
    sources = [source for source, _ in pgn_tf.read_pairs(sys.argv[2])]
    by_option(model, sources)
    by_length(model, sources)
