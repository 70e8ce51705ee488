"""Cutting a stream of records into groups that are decoded together."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

MOST_RECORDS = 4096  # Within a window, texts of similar length share a batch.
MOST_CHARACTERS = 20_000_000
PAUSE_SECONDS = 0.05  # A pipe that is silent for this long gets the answers to what it has sent.
PAUSE: Any = object()
END: Any = object()


def windows[T](items: Iterable[T], size_of: Callable[[T], int], from_pipe: bool = False) -> Iterator[list[T]]:
    window: list[T] = []
    size = 0
    for item in _with_pauses(items) if from_pipe else items:
        if item is not PAUSE:
            window.append(item)
            size += size_of(item)
        if window and (item is PAUSE or len(window) == MOST_RECORDS or size >= MOST_CHARACTERS):
            yield window
            window, size = [], 0
    if window:
        yield window


def _with_pauses[T](items: Iterable[T]) -> Iterator[T]:
    """The items, and a PAUSE wherever the next one is slow to come. A thread does the waiting."""
    arrived: queue.Queue[Any] = queue.Queue(256)

    def read() -> None:
        try:
            for item in items:
                arrived.put(item)
            arrived.put(END)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            item = arrived.get(timeout=PAUSE_SECONDS)
        except queue.Empty:
            yield PAUSE
            continue
        if isinstance(item, Exception):
            raise item
        if item is END:
            return
        yield item
