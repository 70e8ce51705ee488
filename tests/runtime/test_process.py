import platform
from unittest import mock

import pytest

import pgn_tf
from pgn_tf.runtime import process
from tests.tiny import SIZES

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is tuned")


@pytest.fixture
def mallopt(monkeypatch):
    """Stands in for the C function, in a process that has not called it yet."""
    monkeypatch.setattr(process, "ctypes", mock.Mock())
    process.keep_freed_memory.cache_clear()
    yield process.ctypes.CDLL(None).mallopt
    process.keep_freed_memory.cache_clear()


def test_opening_a_model_leaves_the_allocator_alone(mallopt, released):
    for name in ("run", "model.keras", "export"):
        pgn_tf.load(released / name)
    assert not mallopt.called


@pytest.mark.parametrize("setting", [None, "0"])
def test_training_tunes_the_allocator_unless_it_is_told_not_to(mallopt, pairs, monkeypatch, setting):
    if setting:
        monkeypatch.setenv("PGN_TF_KEEP_MEMORY", setting)
    pgn_tf.PointerGenerator.from_pairs(pairs[:5], **SIZES)
    assert mallopt.called == (setting is None)
