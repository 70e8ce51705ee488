import errno
import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import pgn_tf
from pgn_tf import InputError
from pgn_tf.config import RunOptions, TrainingConfig
from pgn_tf.storage.run_folder import Progress, RunFolder
from pgn_tf.training.schedule import PATIENCE, Schedule
from pgn_tf.training.split import split
from tests.tiny import SIZES

SETTINGS = {"steps": 230, "batch_size": 8, "seed": 3, "dropout": 0.2, "word_dropout": 0.1, "coverage_from": 20, **SIZES}


def train(pairs, out, **changes):
    pgn_tf.train(pairs[:300], out, quiet=True, tensorboard=False, **SETTINGS | changes)


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


@pytest.fixture(scope="module")
def finished(pairs, tmp_path_factory):
    run = tmp_path_factory.mktemp("finished") / "run"
    train(pairs, run)
    return run


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_a_run_that_is_killed_and_interrupted_ends_with_the_weights_of_an_unbroken_one(pairs, finished, tmp_path):
    data, config, run = tmp_path / "pairs.jsonl", tmp_path / "options.json", RunFolder(tmp_path / "run")
    data.write_text("".join(json.dumps({"source": s, "target": t}) + "\n" for s, t in pairs[:300]))
    config.write_text(json.dumps(SETTINGS | {"tensorboard": False, "checkpoint-every": 1}))
    command = [sys.executable, "-m", "pgn_tf", "train", data, "--out", run.path, "--config", config]

    for stop, step in [(signal.SIGKILL, 5), (signal.SIGTERM, 25)]:
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            while not run.exists() or run.read_progress().step < step:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.05)
            with pytest.raises(InputError, match="Another process"):
                train(pairs, run.path)
            process.send_signal(stop)
            messages = process.stderr.read()
    assert process.returncode == 128 + signal.SIGTERM
    assert f"saved at step {run.read_progress().step}" in messages

    train(pairs, run.path)
    assert snapshot(run.path).keys() == {"config.json", "vocabulary.txt", "last.keras", "best.keras"}
    for name in ("last.keras", "best.keras"):
        broken, unbroken = (pgn_tf.load(folder / name) for folder in (run.path, finished))
        assert broken.config.coverage
        for ours, theirs in zip(broken.network.get_weights(), unbroken.network.get_weights(), strict=True):
            assert_array_equal(ours, theirs)


def test_the_same_budget_does_nothing_and_a_larger_one_continues(pairs, run):
    before = snapshot(run)
    train(pairs, run)
    assert snapshot(run) == before
    pgn_tf.train(pairs[:300], run, quiet=True, steps=235, coverage=False)
    assert RunFolder(run).read_progress().step == 235
    assert not pgn_tf.load(run).config.coverage
    assert list((run / "logs").rglob("events.*"))


def test_other_data_or_another_model_is_refused(pairs, run):
    before = snapshot(run)
    with pytest.raises(InputError, match="different data"):
        train(pairs[1:], run)
    with pytest.raises(InputError, match="decoder_size 7, not 9"):
        train(pairs, run, decoder_size=9)
    assert snapshot(run) == before


def test_a_failed_start_leaves_nothing_and_a_foreign_folder_is_left_alone(pairs, tmp_path):
    with pytest.raises(InputError, match="no pair"):
        train([("", "")], tmp_path / "run")
    assert not list(tmp_path.iterdir())
    (tmp_path / "last.keras").write_text("mine")
    with pytest.raises(InputError, match="not a run"):
        train(pairs, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["last.keras"]


def test_a_full_disk_or_bad_weights_never_cost_the_checkpoint(run, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before, model = snapshot(run), pgn_tf.load(run)
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="No space"):
        RunFolder(run).save(model, Progress(), is_best=True)
    model.network.cell.gate.bias.assign([np.nan])
    with pytest.raises(InputError, match="finite"):
        RunFolder(run).save(model, Progress(), is_best=True)
    assert snapshot(run) == before


def test_a_run_whose_loss_is_never_finite_does_not_pass_for_a_success(pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(pgn_tf.PointerGenerator, "evaluate", lambda *_, **__: {"log_likelihood": np.nan})
    with pytest.raises(InputError, match="never finite"):
        train(pairs, tmp_path, steps=1, optimizer="adagrad")


def test_running_out_of_memory_says_what_to_lower(pairs, run, monkeypatch):
    def fit(*_, **__):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr(pgn_tf.PointerGenerator, "fit", fit)
    with pytest.raises(InputError, match="--batch-size"):
        train(pairs, run, steps=10**4)


def test_fine_tuning_adds_words_and_keeps_what_was_learned(trained_model, pairs, tmp_path):
    trained_model.save(tmp_path / "base.keras")
    new = [(f"{source} Quokka.", f"Wombat {target}") for source, target in pairs[:60]]
    pgn_tf.train(new, tmp_path / "run", init=tmp_path / "base.keras", steps=1, quiet=True, tensorboard=False)
    tuned = pgn_tf.load(tmp_path / "run")
    ids = {entry.word: index for index, entry in enumerate(tuned.vocabulary.entries, 4)}
    assert trained_model.words | {"quokka", "wombat"} <= tuned.words
    assert ids["wombat"] < tuned.config.generator_size
    for ours, theirs in zip(tuned.score(pairs[:5]), trained_model.score(pairs[:5]), strict=True):
        assert_allclose(ours.log_probs, theirs.log_probs, atol=0.3)


def test_word_vectors_and_a_vocab_file_set_the_embeddings_and_the_words(pairs, tmp_path):
    vectors, vocab = tmp_path / "vectors.txt", tmp_path / "vocab"
    vectors.write_text("4 3\nHires 1 2 3 \nhires 0 0 0\n. . . 7 7 7\nin -1 0.5 1e-1\n")
    vocab.write_text("in 9\nHIRES 5\nnever 1\n")
    options = {"word_vectors": vectors, "vocab": vocab, "steps": 1, "quiet": True, "tensorboard": False}
    pgn_tf.train(pairs[:40], tmp_path / "run", **options)
    model = pgn_tf.load(tmp_path / "run")
    rows = dict(zip((e.word for e in model.vocabulary.entries), model.network.embeddings.numpy()[4:], strict=True))
    assert rows.keys() == {"in", "hires", "never"}
    assert_allclose([rows["hires"], rows["in"]], [[1, 2, 3], [-1, 0.5, 0.1]], atol=1e-3)

    vectors.write_text("in 1 2 3\nhires 1 x 3\n")
    with pytest.raises(InputError, match="line 2"):
        pgn_tf.train(pairs[:40], tmp_path / "other", **options)


def test_held_out_pairs_share_no_source_with_training(pairs):
    data = split(pairs * 2, None)
    assert 100 < len(data.dev) < 220
    assert len(list(data.train)) + len(data.dev) == 2 * len(pairs)
    assert not {source for source, _ in data.train} & {source for source, _ in data.dev}


def test_the_rate_warms_up_and_ends_with_the_budget():
    by_steps = Schedule(TrainingConfig(learning_rate=1.0), RunOptions(steps=1000, minutes=10))
    rates = [by_steps.rate(Progress(step=step, seconds=500)) for step in (0, 99, 200, 999)]
    assert rates == pytest.approx([0.01, 1, 1, 0], abs=0.003)
    by_time = Schedule(TrainingConfig(learning_rate=1.0), RunOptions(minutes=10))
    assert by_time.rate(Progress(step=200, seconds=570)) < 0.02
    assert [bool(by_time.reason_to_stop(Progress(step=200, seconds=s))) for s in (570, 573)] == [False, True]


def test_training_with_no_budget_stops_when_dev_stops_improving():
    schedule, progress = Schedule(TrainingConfig(), RunOptions()), Progress()
    for loss in [3, 2, 2.5, 1, *[1.5] * PATIENCE]:
        assert not schedule.reason_to_stop(progress)
        progress.step += 1
        schedule.note_dev_loss(progress, loss)
    assert (schedule.reason_to_stop(progress), progress.best_step) == ("dev has stopped improving", 4)
