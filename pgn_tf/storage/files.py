"""Writing files so that a reader sees all of one or none of it."""

import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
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
def draft_beside(path: Path, suffix: str = "") -> Iterator[Path]:
    """Yields an unused hidden path in the folder of `path`, and removes whatever is left there."""
    require_local(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{DRAFT_PREFIX}{uuid.uuid4().hex}{suffix}")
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
    """Yields a path to write to, which replaces the file `path` only if the block succeeds.

    An existing file keeps its permissions, and a symbolic link keeps pointing at it.
    """
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    target = path.resolve() if path.is_symlink() else path
    with draft_beside(target, path.suffix) as draft:
        if replaces := target.exists():
            draft.touch(0o600)
        yield draft
        flush_to_disk(draft)
        if replaces:
            shutil.copymode(target, draft)
        draft.replace(target)


def refuse_to_overwrite(out: Path, inputs: Iterable[str | Path]) -> None:
    """By the files' identity, so that no link or other spelling of a path hides it."""
    for path in map(Path, inputs) if out.exists() else ():
        if path.exists() and out.samefile(path):
            raise InputError(f"Writing {out} would overwrite the input {path}. Choose another name.")
