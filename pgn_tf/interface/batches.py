"""Splitting a call into batches that fit in memory."""

from collections.abc import Callable, Sequence
from itertools import islice

from pgn_tf.errors import InputError

BATCH_SIZE = 64
BATCH_CHARACTERS = 100_000  # Long texts go in smaller batches.
# A search keeps the attention of each beam at each step, and cannot be interrupted. This bounds beams times steps
# over a batch, and so both its memory and the wait after Ctrl-C.
MOST_SEARCH_STEPS = 100_000


def texts_that_fit(beam_size: int, max_length: int) -> int:
    """How many texts can be searched together with these options."""
    if beam_size * max_length > MOST_SEARCH_STEPS:
        raise InputError(
            f"A beam of {beam_size:,} for {max_length:,} tokens is too large a search. "
            f"beam_size times max_length can be at most {MOST_SEARCH_STEPS:,}."
        )
    return MOST_SEARCH_STEPS // (beam_size * max_length)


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
