"""Times a trained model from Python: by the number of texts, by decoding option, and by the source's length.

usage: python benchmarks/interfaces.py MODEL DATA
"""

import itertools
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pgn_tf
from pgn_tf.loading import load_keras_model

COUNTS = (1, 100, 10_000)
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


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The quickest of some runs, which other load on the machine disturbs least."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def print_row(name: object, *cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in (name, *cells)),
        "|",
        flush=True,
    )


def by_count(model: Any, pairs: list[tuple[str, str]]) -> None:
    print("Seconds for 1, 100 and 10,000 texts")
    jobs = {
        "summarize": lambda some: model.summarize(source for source, _ in some),
        "score": model.score,
        "evaluate, given the summaries": lambda some: pgn_tf.evaluate(
            *zip(*[(t[::-1], t, s) for s, t in some], strict=True)
        ),
    }
    for name, job in jobs.items():
        print_row(name, *(seconds(partial(job, pairs[:count]), 5 if count <= 100 else 1) for count in COUNTS))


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
    pairs = list(itertools.islice(itertools.cycle(pgn_tf.read_pairs(sys.argv[2])), max(COUNTS)))
    by_count(model, pairs)
    by_option(model, [source for source, _ in pairs])
    by_length(model, [source for source, _ in pairs])
