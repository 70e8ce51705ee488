"""Splitting a call into batches that fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import numpy as np

from pgn_tf.config import DecodingOptions
from pgn_tf.errors import InputError
from pgn_tf.interface.signatures import Arrays

BATCH_SIZE = 64
AT_ONCE = 2  # Many of a search's ops use one core, and another batch can use the rest meanwhile.
BATCH_CHARACTERS = 100_000  # Long texts go in smaller batches.
# A search keeps the attention of each beam at each step, and cannot be interrupted. This bounds beams times steps
# over each batch, and so both its memory and the wait after Ctrl-C.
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


def in_batches[T](
    run: Callable[[list[int]], list[T]], lengths: Sequence[int], batch_size: int, at_once: int = AT_ONCE
) -> list[T]:
    """Calls `run` on the indices of texts of similar length, and returns its results in the texts' own order."""
    if batch_size < 1:
        raise InputError(f"Option batch_size cannot be {batch_size}: it must be at least 1.")
    batches = list(_longest_first(lengths, batch_size))
    alone = len(batches) if at_once == 1 else 1  # The first batch may trace a graph, which the others then share.
    answers = [run(rows) for rows in batches[:alone]]
    with ThreadPoolExecutor(at_once) as pool:
        answers += pool.map(run, batches[alone:])
    results = dict(zip(chain(*batches), chain(*answers), strict=True))
    return [results[row] for row in range(len(lengths))]


def _longest_first(lengths: Sequence[int], batch_size: int) -> Iterator[list[int]]:
    rows = iter(sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True))
    for longest in rows:
        size = min(batch_size, max(4, BATCH_CHARACTERS // max(1, lengths[longest])))
        yield [longest, *islice(rows, size - 1)]
