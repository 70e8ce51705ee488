"""Results go to standard output, and messages to standard error."""

import faulthandler
import logging
import os
import sys
import time
import warnings

from pgn_tf.errors import InputWarning

STARTED = time.monotonic()


def prepare() -> None:
    """Writes UTF-8 in any locale, and silences libraries, though not this package's own warnings.

    TensorFlow's native code logs before it reads any setting, so its standard error is sent to the null device.
    """
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, encoding="utf-8", errors="backslashreplace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    faulthandler.enable(sys.stderr)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    warnings.simplefilter("once", InputWarning)
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")


def say(message: str) -> None:
    print(message, file=sys.stderr)
