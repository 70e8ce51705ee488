"""Writing files so that a reader sees all of one or none of it."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pgn_tf.errors import InputError

DRAFT_PREFIX = ".draft-"
URL_SCHEME = re.compile(r"[A-Za-z][\w+.-]+:/")  # `Path` turns "gs://" into "gs:/"


def require_local(path: Path) -> None:
    """Writing to a URL would make a local folder that is named after its scheme."""
    if scheme := URL_SCHEME.match(str(path)):
        raise InputError(f"Cannot write to a {scheme[0]}/ address. Write to a local path, then copy it there.")


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """Yields an unused hidden path with the folder and suffix of `path`, and removes whatever is left there."""
    require_local(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{DRAFT_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    """Without this, a power cut can keep a rename and lose the contents."""
    for file in [path, *path.rglob("*")]:
        if file.is_file():
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which replaces the file `path` only if the block succeeds."""
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    with draft_beside(path) as draft:
        yield draft
        flush_to_disk(draft)
        draft.replace(path)
