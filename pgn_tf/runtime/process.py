"""Process-wide settings that make TensorFlow faster on a CPU."""

import atexit
import contextlib
import ctypes
import functools
import gc
import os
import platform

import numpy as np

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h
HUGE_PAGE_BYTES = 2**31  # of addresses; only what is used takes memory


def prefer_onednn() -> None:
    """TensorFlow leaves oneDNN off on x86 processors without AVX-512, where its matrix products are faster too.

    This works only before TensorFlow is imported, and leaves the user's own setting alone.
    """
    if platform.system() == "Linux" and platform.machine() == "x86_64":
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def collect_garbage_rarely() -> None:
    """Importing TensorFlow and tracing make many lasting objects, which Python would scan again and again."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


@functools.cache
def keep_freed_memory() -> None:
    """glibc returns each large buffer to the system, so the next step pays to fault its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)  # never
        mallopt(M_ARENA_MAX, 1)
        # NumPy asks Linux for huge pages under a large array. Freed untouched, it leaves them to later buffers.
        with contextlib.suppress(MemoryError):
            np.empty(HUGE_PAGE_BYTES, np.uint8)
