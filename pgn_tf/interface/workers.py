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

    def open(self) -> Any:
        model = self.opener(self.path)
        if model.origin.digest != self.digest:
            raise InputError(f"{self.path} has changed since the process that sent this model opened it.")
        return model


_open_once = lru_cache(maxsize=4)(Origin.open)


def sendable(origin: Origin | None, whole: Callable[[], Any] | None = None) -> tuple[Any, ...]:
    """What a model's `__reduce__` returns. `whole` is the `__reduce__` for a model that has no origin."""
    return _receive, (origin, whole() if whole and not origin else None, os.getpid())


def _receive(origin: Origin | None, whole: Any, sender: int) -> Any:
    """A pool sends the model with each task, and a worker must not open and trace it each time."""
    is_worker = sender != os.getpid()
    try:
        refuse_after_fork()
        if origin:
            return _open_once(origin) if is_worker else origin.open()
        return whole[0](*whole[1])
    except InputError as error:
        if not is_worker:
            raise
        return _Unusable(error)


@dataclass
class _Unusable:
    """Raises the error when it is used. One raised during unpickling would kill the worker and hang its pool."""

    error: InputError

    def __getattr__(self, name: str) -> Callable[..., None]:
        def fail(*_: Any, **__: Any) -> None:
            raise self.error

        return fail
