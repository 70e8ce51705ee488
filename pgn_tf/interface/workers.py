"""Using a model in other processes: it travels as its path, and a forked process is refused."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from pgn_tf.errors import InputError

_first_user: list[int] = []  # the process that first ran a model


def refuse_after_fork() -> None:
    """A fork copies none of TensorFlow's threads, so a graph would wait for them forever."""
    if not _first_user:
        _first_user.append(os.getpid())
    if _first_user != [os.getpid()]:
        raise InputError(
            "This process was forked from one that had opened a model, and TensorFlow cannot run in it. "
            'Start the workers with multiprocessing.get_context("spawn").'
        )


@dataclass(frozen=True)
class Origin:
    """Where a model was opened from, and a digest of what it was then."""

    opener: Callable[[Path], Any]
    path: Path
    digest: str

    def reduce(self) -> tuple[Any, ...]:
        """What `__reduce__` returns."""
        return _reopen, (self, os.getpid())

    def open(self) -> Any:
        model = self.opener(self.path)
        if model.origin.digest != self.digest:
            raise InputError(f"{self.path} has changed since the process that sent this model opened it.")
        return model


def _reopen(origin: Origin, sender: int) -> Any:
    """A pool sends the model with each task, and a worker must not open and trace it each time."""
    return origin.open() if sender == os.getpid() else _open_once(origin)


_open_once = lru_cache(maxsize=4)(Origin.open)
