"""A model in other processes."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow.parquet
import pytest

import pgn_tf
from tests.tiny import assert_same_weights, tiny_model


@pytest.fixture
def path(tmp_path):
    tiny_model().save(tmp_path / "model.keras")
    return tmp_path / "model.keras"


def test_a_model_travels_as_its_path_unless_it_has_changed(path, released):
    model = pgn_tf.load(path)
    sent = pickle.dumps(model)
    assert len(sent) < 1000
    assert_same_weights(pickle.loads(sent), model)
    model.decoding = model.decoding.replace(beam_size=7)
    assert pickle.loads(pickle.dumps(model)).decoding.beam_size == 7
    model.save(path)
    with pytest.raises(pgn_tf.InputError, match="has changed"):
        pickle.loads(sent)
    export = pgn_tf.load(released / "export")
    assert pickle.loads(pickle.dumps(export)).folder == export.folder


@pytest.mark.slow
def test_a_spawned_worker_gives_the_local_summaries(path):
    model, parts = pgn_tf.load(path), [["a b c", "d e"], ["f g h"]]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert list(pool.map(model.summarize, parts)) == list(map(model.summarize, parts))


@pytest.mark.slow
def test_a_forked_worker_gets_an_error_and_does_not_hang(path):
    code = (
        "import multiprocessing, sys, pgn_tf; model = pgn_tf.load(sys.argv[1]); "
        "multiprocessing.get_context('fork').Pool(1).map(model.summarize, [['a']])"
    )
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, timeout=120)
    assert 'get_context("spawn")' in done.stderr


@pytest.mark.slow
def test_the_spark_example_gives_the_local_summaries(path, tmp_path):
    pytest.importorskip("pyspark")
    texts = [" ".join("abcdefgh"[start:]) for start in range(6)]
    table = pyarrow.table({"text": texts, "part": [0, 1] * 3})
    pyarrow.parquet.write_to_dataset(table, tmp_path / "in", partition_cols=["part"])
    script = Path(__file__).parents[2] / "examples" / "summarize_spark.py"
    subprocess.run([sys.executable, script, path, tmp_path / "in", tmp_path / "out"], cwd=tmp_path, check=True)
    found = {row["text"]: row["summary"] for row in pyarrow.parquet.read_table(tmp_path / "out").to_pylist()}
    assert found == dict(zip(texts, pgn_tf.load(path).summarize(texts), strict=True))
