"""A stream of pairs as string tensors of bounded size, so that a corpus of any size is tokenized in flat memory."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import tensorflow as tf

from pgn_tf.data.corpus import Pairs
from pgn_tf.errors import InputError
from pgn_tf.interface.signatures import text_array

CHUNK_CHARACTERS = 400_000
THREADS = 2


def map_chunks(function: Callable[[tf.Tensor, tf.Tensor], Any], pairs: Pairs) -> Iterator[Any]:
    """`function(sources, targets)` as a graph, for each chunk in order, with its tensors as NumPy arrays."""
    graph = tf.function(function, autograph=False).get_concrete_function(*[tf.TensorSpec([None], tf.string)] * 2)

    def run(sources: list[str], targets: list[str]) -> Any:
        outputs = graph(tf.constant(text_array(sources)), tf.constant(text_array(targets)))
        return tf.nest.map_structure(lambda tensor: tensor.numpy(), outputs)

    with ThreadPoolExecutor(THREADS) as pool:
        running: deque[Future[Any]] = deque()
        for chunk in _chunks(pairs):
            running.append(pool.submit(run, *chunk))
            if len(running) > THREADS:
                yield running.popleft().result()
        for future in running:
            yield future.result()


def _chunks(pairs: Pairs) -> Iterator[tuple[list[str], list[str]]]:
    sources: list[str] = []
    targets: list[str] = []
    size = 0
    for number, pair in enumerate(pairs, 1):
        match pair:
            case (str(source), str(target)):
                sources.append(source)
                targets.append(target)
            case _:
                raise InputError(f"Pair {number} is not a (source, target) pair of strings: {pair!r:.80}")
        size += len(source) + len(target) + 1
        if size >= CHUNK_CHARACTERS:
            yield sources, targets
            sources, targets, size = [], [], 0
    if sources:
        yield sources, targets
