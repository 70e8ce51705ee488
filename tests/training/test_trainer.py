import errno
import json
import re
import shutil
import signal
import subprocess
import sys
import time
from unittest import mock

import numpy as np
import pandas
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import pgn_tf
from pgn_tf import InputError
from pgn_tf.storage.run_folder import Progress, RunFolder
from tests.tiny import QUICK_RUN, SIZES, UNTUNED, assert_same_weights, optimized_graphs

pytestmark = pytest.mark.slow
SETTINGS = {"steps": 130, "batch_size": 8, "seed": 3, "dropout": 0.2, "word_dropout": 0.1, "coverage_from": 20, **SIZES}


def train(pairs, out, **changes):
    pgn_tf.train(pairs[:300], out, **{"quiet": True, "tensorboard": False} | SETTINGS | changes)


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


@pytest.fixture(scope="module")
def finished(pairs, tmp_path_factory):
    run = tmp_path_factory.mktemp("finished") / "run"
    with optimized_graphs():
        train(pairs, run)
    return run


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@optimized_graphs()
def test_a_run_that_is_killed_and_interrupted_ends_with_the_weights_of_an_unbroken_one(pairs, finished, tmp_path):
    data, config, run = tmp_path / "pairs.jsonl", tmp_path / "options.json", RunFolder(tmp_path / "run")
    data.write_text("".join(json.dumps({"source": s, "target": t}) + "\n" for s, t in pairs[:300]))
    data.chmod(0o600)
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

    assert not any(path.stat().st_mode & 0o077 for path in [run.path, *run.path.iterdir()])

    train(pairs, run.path)
    assert snapshot(run.path).keys() == {"config.json", "vocabulary.txt", "last.keras", "best.keras"}
    for name in ("last.keras", "best.keras"):
        broken, unbroken = (pgn_tf.load(folder / name) for folder in (run.path, finished))
        assert broken.config.coverage
        assert_same_weights(broken, unbroken)


def test_the_same_budget_does_nothing_and_a_larger_one_continues(pairs, run):
    before = snapshot(run)
    train(pairs, run)
    assert snapshot(run) == before
    pgn_tf.train(pairs[:300], run, quiet=True, steps=135, coverage=False, xla=False)
    assert RunFolder(run).read_progress().step == 135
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
        train(pairs, tmp_path, **QUICK_RUN)


def test_running_out_of_memory_says_what_to_lower(pairs, run, monkeypatch):
    def fit(*_, **__):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr(pgn_tf.PointerGenerator, "fit", fit)
    with pytest.raises(InputError, match="--batch-size"):
        train(pairs, run, steps=10**4)


def test_fine_tuning_adds_words_and_keeps_what_was_learned(trained_model, pairs, unseen_pairs, tmp_path):
    """One kind of news gets a new word. In so few steps, a model that started from nothing would learn no kind."""
    trained_model.save(tmp_path / "base.keras")
    new = [(f"{source} Quokka.", f"{target} anew" if "hires" in target else target) for source, target in pairs[:90]]
    options = {"steps": 80, "batch_size": 16, "xla": False, "quiet": True, "tensorboard": False, **UNTUNED}
    pgn_tf.train(new, tmp_path / "run", init=tmp_path / "base.keras", **options)
    tuned = pgn_tf.load(tmp_path / "run")
    assert trained_model.words | {"quokka", "anew"} <= tuned.words
    summaries = tuned.summarize([f"{source} Quokka." for source, _ in unseen_pairs])
    expected = [f"{target} anew" if "hires" in target else target for _, target in unseen_pairs]
    assert np.mean(np.array(summaries) == expected) > 0.9


def test_fine_tuning_that_does_harm_leaves_the_starting_model_in_use(trained_model, pairs, tmp_path, capsys):
    trained_model.save(tmp_path / "base.keras")
    wrong, dev = [(source, "nothing at all") for source, _ in pairs[:32]], pairs[100:110]
    options = {"steps": 40, "learning_rate": 0.05, "xla": False, "tensorboard": False, **UNTUNED}
    pgn_tf.train(wrong, tmp_path / "run", dev, init=tmp_path / "base.keras", **options)
    said = re.search(r"was ([\d.]+) .* at the start, and is ([\d.]+) .* uses the starting", capsys.readouterr().err)
    assert float(said[1]) > float(said[2])
    (tmp_path / "base.keras").unlink()
    assert_same_weights(pgn_tf.load(tmp_path / "run"), trained_model)


def test_word_vectors_and_a_vocab_file_set_the_embeddings_and_the_words(pairs, tmp_path):
    vectors, vocab = tmp_path / "vectors.txt", tmp_path / "vocab"
    vectors.write_bytes(b"5 3\nHires 1 2 3 \nhires 0 0 0\n\xe4\xb8 5 5 5\n. . . 7 7 7\nin -1 0.5 1e-1\n")
    vocab.write_text("in 9\nHIRES 5\nnever 1\n")
    options = QUICK_RUN | {"word_vectors": vectors, "vocab": vocab, "embedding_size": 3}
    pgn_tf.train(pairs[:40], tmp_path / "run", **options)
    model = pgn_tf.load(tmp_path / "run")
    rows = dict(zip((e.word for e in model.vocabulary.entries), model.network.embeddings.numpy()[4:], strict=True))
    assert rows.keys() == {"in", "hires", "never"}
    assert_allclose([rows["hires"], rows["in"]], [[1, 2, 3], [-1, 0.5, 0.1]], atol=1e-3)

    vectors.write_text("in 1 2 3\nhires 1 x 3\n")
    with pytest.raises(InputError, match="line 2"):
        pgn_tf.train(pairs[:40], tmp_path / "other", **options)
    vectors.write_bytes(b"1 3\nin " + np.float32([0.123, -0.456, 0.789]).tobytes())
    with pytest.raises(InputError, match="binary format"):
        pgn_tf.train(pairs[:40], tmp_path / "other", **options)


def test_a_damaged_best_checkpoint_is_named_with_the_way_out(pairs, run):
    (run / "best.keras").write_bytes((run / "best.keras").read_bytes()[:5000])
    for use in (pgn_tf.load, lambda run: train(pairs, run)):
        with pytest.raises(InputError, match=r"best\.keras is damaged\. Delete it"):
            use(run)
    (run / "best.keras").unlink()
    train(pairs, run)
    assert_same_weights(pgn_tf.load(run / "best.keras"), pgn_tf.load(run / "last.keras"))


def test_a_run_that_was_stopped_before_it_learned_anything_is_refused(pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(pgn_tf.PointerGenerator, "fit", mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        train(pairs, tmp_path)
    with pytest.raises(InputError, match="not trained yet"):
        pgn_tf.load(tmp_path)


def test_a_stored_run_without_a_confidence_gets_one_and_keeps_its_weights(pairs, unseen_pairs, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pgn_tf.CalibrateConfidence, "on_train_end", lambda *_, **__: None)
        pgn_tf.train(pairs[:20], tmp_path, unseen_pairs, **QUICK_RUN)
    before = pgn_tf.load(tmp_path)
    pgn_tf.train(pairs[:20], tmp_path, unseen_pairs, **QUICK_RUN)
    after = pgn_tf.load(tmp_path)
    assert (before.calibration is None, after.calibration is None) == (True, False)
    assert_same_weights(before, after)


def test_a_run_trains_on_a_frame_and_remembers_its_columns(pairs, tmp_path):
    frame = pandas.DataFrame([{"Area": "news", "text": source, "Line": target} for source, target in pairs[:40]])
    corpus = pgn_tf.read_pairs(frame, source_column=["Area", "text"], target_column="Line")
    pgn_tf.train(corpus, tmp_path / "run", frame[:2], **QUICK_RUN)
    (result,) = pgn_tf.load(tmp_path / "run").decode(frame[:1])
    assert result.source == f"news\n{pairs[0][0]}"
