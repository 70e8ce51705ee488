import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import pgn_tf
from pgn_tf.loading import load_keras_model
from pgn_tf.storage.run_folder import RunFolder
from tests.tiny import SIZES, UNTUNED

pytestmark = pytest.mark.slow

# The clip is low enough to act on every step, and the 37 pairs leave a batch that is mostly padding.
SETTINGS = {"steps": 10, "batch_size": 8, "optimizer": "adagrad", "learning_rate": 0.5, "schedule": "constant"}
SETTINGS |= {"clip_norm": 0.1, "dropout": 0.0, "xla": True, "tensorboard": False, **SIZES, **UNTUNED}
PAIRS = [
    (f"{name} sold {number} red cars", f"{name} sells {number}") for number in range(37) for name in [f"N{number}"]
]
TWO_DEVICES = """
import json, sys, pgn_tf, tensorflow as tf
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
pgn_tf.train(pgn_tf.read_pairs("pairs.jsonl"), "run", strategy=strategy, **json.load(open("options.json")))
"""


@pytest.fixture(scope="module")
def one_device(tmp_path_factory):
    run = tmp_path_factory.mktemp("one") / "run"
    pgn_tf.train(PAIRS, run, quiet=True, **SETTINGS)
    return run


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pairs.jsonl").write_text("".join(json.dumps({"source": s, "target": t}) + "\n" for s, t in PAIRS))
    (tmp_path / "options.json").write_text(json.dumps(SETTINGS))
    return tmp_path


def assert_same_run(run, expected):
    ours, theirs = (pgn_tf.load(path / "last.keras").network.get_weights() for path in (run, expected))
    for our_weights, their_weights in zip(ours, theirs, strict=True):
        assert_allclose(our_weights, their_weights, atol=1e-4)
    assert_allclose(*(RunFolder(path).read_progress().best_dev_loss for path in (run, expected)), atol=1e-4)


def start_workers(stack, folder, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    workers = []
    for index in range(2):
        task = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        worker = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=os.environ | {"TF_CONFIG": task})
        stack.callback(worker.wait)
        stack.callback(worker.kill)
        workers.append(worker)
    return workers


def test_two_devices_match_one(one_device, folder):
    subprocess.run([sys.executable, "-c", TWO_DEVICES], cwd=folder, check=True, timeout=300)
    assert_same_run(folder / "run", one_device)


def test_two_workers_match_one_device_even_when_one_is_killed(one_device, folder):
    command = ["-m", "pgn_tf", "train", "pairs.jsonl", "--out=run", "--config=options.json", "--checkpoint-every=1"]
    run, deadline = RunFolder(folder / "run"), time.monotonic() + 300
    with ExitStack() as stack:
        chief, other = start_workers(stack, folder, *command)
        while not run.exists() or run.read_progress().step < 2:
            assert chief.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.02)
        other.kill()
    assert run.read_progress().step < 10
    with ExitStack() as stack:
        assert [worker.wait(300) for worker in start_workers(stack, folder, *command)] == [0, 0]
    assert_same_run(run.path, one_device)


def test_the_example_script_runs_on_two_workers(folder):
    script = Path(__file__).parents[2] / "examples" / "fit_distributed.py"
    with ExitStack() as stack:
        assert [worker.wait(300) for worker in start_workers(stack, folder, script, "pairs.jsonl", "out")] == [0, 0]
    assert int(load_keras_model(folder / "out" / "model.keras", compile=True).optimizer.iterations) == 3
    assert list((folder / "out" / "logs").rglob("events.*"))
