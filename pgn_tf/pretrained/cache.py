"""Keeping a frozen encoder's states while training, so that it reads each text once."""

import hashlib
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from pgn_tf.pretrained.encoder import PretrainedEncoder

SHARE_OF_FREE_SPACE = 0.5


class StateCache:
    """Holds the states as float16 in a temporary file that has no name. What does not fit is computed each time."""

    def __init__(self, encoder: PretrainedEncoder) -> None:
        self.width = encoder.width
        self._compute = tf.function(
            lambda pieces: tf.cast(encoder.of_text(pieces, tf.reduce_sum(pieces % 2)), tf.float16), autograph=False
        ).get_concrete_function(tf.TensorSpec([None], tf.int32))
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (It lives as long as the cache.)
        weakref.finalize(self, self._file.close)
        self._room = SHARE_OF_FREE_SPACE * shutil.disk_usage(tempfile.gettempdir()).free
        self._places: dict[bytes, tuple[int, int]] = {}  # each text's size and offset in the file
        self._lock = threading.Lock()

    def padded(self, texts: Sequence[np.ndarray], shape: tuple[int, int]) -> np.ndarray:
        """The states of each text's pieces, in a block of [*shape, width]."""
        block = np.zeros((*shape, self.width), np.float16)
        for row, pieces in zip(block, texts, strict=False):
            states = self.states(pieces)
            row[: len(states)] = states
        return block

    def states(self, pieces: np.ndarray) -> np.ndarray:
        """Of one text: [tokens, width]."""
        pieces = pieces.astype(np.int32)
        key = hashlib.blake2b(pieces.tobytes(), digest_size=16).digest()
        if place := self._places.get(key):
            return np.frombuffer(os.pread(self._file.fileno(), *place), np.float16).reshape(-1, self.width)
        states = self._compute(tf.constant(pieces)).numpy()
        with self._lock:
            offset = self._file.tell()
            if offset + states.nbytes <= self._room and self._file.write(states.tobytes()) == states.nbytes:
                self._places[key] = states.nbytes, offset
        return states
