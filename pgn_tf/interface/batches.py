"""Splitting a call into batches that fit in memory."""

from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np

from pgn_tf.config import DecodingOptions
from pgn_tf.errors import InputError
from pgn_tf.interface.signatures import Arrays

BATCH_SIZE = 64
BATCH_CHARACTERS = 100_000  # Long texts go in smaller batches.
# A search keeps the attention of each beam at each step, and cannot be interrupted. This bounds beams times steps
# over a batch, and so both its memory and the wait after Ctrl-C.
MOST_SEARCH_STEPS = 100_000


def search_steps(options: Arrays, defaults: DecodingOptions) -> int:
    """Beams times steps for one text, at the largest options in any row. One that is unset is the default."""
    beams, length = (
        max(int(np.max(options.get(name, 0), initial=0)) or getattr(defaults, name) for name in names)
        for names in (("beam_size", "n_best"), ("min_length", "max_length"))
    )
    return beams * length


def texts_that_fit(options: Arrays, defaults: DecodingOptions, batch_size: int = BATCH_SIZE) -> int:
    return min(batch_size, max(1, MOST_SEARCH_STEPS // search_steps(options, defaults)))


def in_batches[T](run: Callable[[list[int]], list[T]], lengths: Sequence[int], batch_size: int) -> list[T]:
    """Calls `run` on the indices of texts of similar length, and returns its results in the texts' own order."""
    if batch_size < 1:
        raise InputError(f"Option batch_size cannot be {batch_size}: it must be at least 1.")
    results: dict[int, T] = {}
    longest_first = iter(sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True))
    for longest in longest_first:
        size = min(batch_size, max(4, BATCH_CHARACTERS // max(1, lengths[longest])))
        rows = [longest, *islice(longest_first, size - 1)]
        results.update(zip(rows, run(rows), strict=True))
    return [results[row] for row in range(len(lengths))]
