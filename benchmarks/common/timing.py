"""Timing a call, and printing a row of a Markdown table."""

import time
from collections.abc import Callable

TIMED_TEXTS = 100  # The time for one text is the median over this many.


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The quickest of some runs, which other load on the machine disturbs least."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def print_row(name: object, *cells: object) -> None:
    texts = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in (name, *cells)]
    print(f"| {' | '.join(texts)} |", flush=True)
