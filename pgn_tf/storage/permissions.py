"""Keeping what is made from some files as private as they are."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path


def shut_out_by(files: Iterable[Path], folder: Path) -> int:
    """The permission bits that `folder` must lack, so that only those who can read all of `files` can read it."""
    shared, group, bits = set(folder.resolve().parents), folder.stat().st_gid, 0
    resolved = {file.resolve() for file in files}
    # Whoever can read a file must also be able to enter each folder above it.
    needed = dict.fromkeys({parent for file in resolved for parent in file.parents} - shared, os.X_OK)
    for path, access in (needed | dict.fromkeys(resolved, os.R_OK)).items():
        status = path.stat()
        if not status.st_mode & access:
            our_group_can = status.st_gid == group and status.st_mode >> 3 & access
            bits |= stat.S_IRWXO if our_group_can else stat.S_IRWXO | stat.S_IRWXG
    return bits


def remove_permissions(folder: Path, bits: int) -> None:
    for path in [folder, *folder.rglob("*")]:
        if not path.is_symlink() and (mode := path.stat().st_mode) & bits:
            path.chmod(mode & ~bits)
