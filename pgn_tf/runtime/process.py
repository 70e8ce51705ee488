"""Process-wide settings that make TensorFlow faster on a CPU."""

import atexit
import contextlib
import ctypes
import functools
import gc
import os
import platform
import sys
from importlib import import_module

import numpy as np

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h
HUGE_PAGE_BYTES = 2**31  # This reserves addresses. Only the pages that are used take memory.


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


def import_keras_without_plots() -> None:
    """Keras imports these only for its own pictures, which no command draws. They take half a second."""
    hidden = [name for name in ("matplotlib", "IPython") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("keras")
    finally:
        for name in hidden:
            del sys.modules[name]


@functools.cache
def keep_freed_memory() -> None:
    """Tells glibc to reuse large buffers, which it would return to the system and fault in again at each step.

    This cannot be undone, so only training calls it, and PGN_TF_KEEP_MEMORY=0 turns it off. It works best before
    TensorFlow starts its threads, each of which would otherwise get a heap of its own.
    """
    if platform.libc_ver()[0] == "glibc" and os.environ.get("PGN_TF_KEEP_MEMORY") != "0":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)  # never shrink the heap
        mallopt(M_ARENA_MAX, 1)
        # NumPy asks Linux to back a large array with huge pages. We free one unused, so later buffers get those pages.
        with contextlib.suppress(MemoryError):
            np.empty(HUGE_PAGE_BYTES, np.uint8)
