import json
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from pgn_tf.errors import InputError
from pgn_tf.interface import signatures
from pgn_tf.serving import export as exporting
from pgn_tf.serving.saved_model import Export

SIGNATURES = ["serving_default", "n_best", "origins", "attention", "score"]

# What the real server does with a new version: load it into a session, and replay its warm-up requests.
REPLAY = """
import json, sys
import tensorflow as tf, tensorflow_text
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

folder, text = sys.argv[1:]
logs = list(tf.data.TFRecordDataset(f"{folder}/assets.extra/tf_serving_warmup_requests").as_numpy_iterator())
answers = {}
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    signatures = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def
    for request in (PredictionLog.FromString(log).predict_log.request for log in logs):
        name = request.model_spec.signature_name
        inputs = {key: tf.make_ndarray(tensor) for key, tensor in request.inputs.items()} | {"text": [text]}
        feed = {tensor.name: inputs[key] for key, tensor in signatures[name].inputs.items()}
        outputs = session.run({key: tensor.name for key, tensor in signatures[name].outputs.items()}, feed)
        answers[name] = outputs.get("summary", outputs["status"])[0].decode()
assert "pgn_tf" not in sys.modules
print(json.dumps(answers))
"""

KILLED_BEFORE_RENAME = """
import os, pathlib, signal, sys
import pgn_tf
from pgn_tf.serving import export

export._write_warm_up = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
export.export_next_version(pgn_tf.load(sys.argv[1]), pathlib.Path(sys.argv[2]))
"""


def nodes(folder):
    graph = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    return [*graph.node, *(node for function in graph.library.function for node in function.node_def)]


def needs_xla(folder):
    return any("_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b for node in nodes(folder))


def assert_same_results(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert (one.summary, one.status, one.source_spans) == (other.summary, other.status, other.source_spans)
        assert [best.summary for best in one.n_best] == [best.summary for best in other.n_best]
        assert [(t.text, t.copied, t.span) for t in one.tokens] == [(t.text, t.copied, t.span) for t in other.tokens]
        assert one.confidence == pytest.approx(other.confidence, abs=1e-4)
        assert one.score == pytest.approx(other.score, abs=1e-4)
        if other.attention is not None:
            np.testing.assert_allclose(one.attention, other.attention, atol=1e-4)


@pytest.fixture
def quick_write(monkeypatch):
    """For tests of naming, which need no real graph. The "model" is a function that is called while writing."""

    def write(meanwhile, folder, xla):
        folder.mkdir()
        (folder / "saved_model.pb").write_text(str(meanwhile()))

    monkeypatch.setattr(exporting, "_write", write)


def test_decodes_and_scores_like_the_keras_model(export, trained_model, texts, unseen_pairs):
    texts = [*texts, "", "word " * 1000]
    assert export.summarize(texts) == trained_model.summarize(texts)
    assert_same_results(*(model.decode(texts, detail="attention", n_best=3) for model in (export, trained_model)))
    for found, expected in zip(export.score(unseen_pairs), trained_model.score(unseen_pairs), strict=True):
        assert found.tokens == expected.tokens
        np.testing.assert_allclose([found.log_probs, found.p_gen], [expected.log_probs, expected.p_gen], atol=1e-4)


@pytest.mark.slow
def test_a_moved_export_runs_every_signature_without_this_package(folder, trained_model, texts, tmp_path):
    moved = shutil.copytree(folder, tmp_path / "moved")
    output = subprocess.run([sys.executable, "-c", REPLAY, moved, texts[0]], capture_output=True, text=True)
    assert output.returncode == 0, output.stderr
    (summary,) = trained_model.summarize(texts[:1])
    assert json.loads(output.stdout) == dict.fromkeys(SIGNATURES, summary) | {"score": "ok"}


@pytest.mark.parametrize("name", SIGNATURES)
@pytest.mark.parametrize("rows", [0, 3])
def test_every_tensor_has_a_row_for_each_text_and_is_otherwise_fixed(export, texts, name, rows):
    given = texts[:rows]
    inputs = signatures.score_request([(t, "A") for t in given]) if name == "score" else signatures.request(name, given)
    arrays, declared = export.run_signature(name, inputs), export.signatures[name]
    for key, tensor in [*declared.inputs.items(), *declared.outputs.items()]:
        first, *fixed = (dim.size for dim in tensor.tensor_shape.dim)
        assert first == -1
        assert (inputs | arrays)[key].shape == (rows, *fixed)


def test_holds_a_lean_search_and_a_full_one_and_only_the_networks_variables(folder, trained_model):
    assert not needs_xla(folder)
    assert not {node.op for node in nodes(folder)} & {"CaseFoldUTF8", "NormalizeUTF8", "NormalizeUTF8WithOffsetsMap"}
    assert sum(node.op == "TensorScatterMin" for node in nodes(folder)) == 2  # Each search runs this op once.
    stored = tf.train.list_variables(str(folder / "variables" / "variables"))
    assert sorted(tuple(shape) for name, shape in stored if name != "_CHECKPOINTABLE_OBJECT_GRAPH") == sorted(
        tuple(weight.shape) for weight in trained_model.network.weights
    )


def test_describes_itself(folder, export, trained_model):
    description = json.loads((folder / "assets.extra" / "description.json").read_text())
    assert description["limits"].items() >= {"beam_size": 16, "max_length": 256}.items()
    assert description["decoding"] == trained_model.decoding.model_dump(mode="json")
    assert (export.config, export.words) == (trained_model.config, trained_model.vocabulary.words)


@pytest.mark.slow
def test_an_xla_export_agrees_with_the_plain_one(trained_model, export, texts, tmp_path):
    trained_model.export(tmp_path / "1", xla=True)
    assert needs_xla(tmp_path / "1")
    batch = [*texts[:16], "Torvex did not sell $1,200.50 of www.a.com", ""]
    assert_same_results(*(model.decode(batch, detail="summary") for model in (Export(tmp_path), export)))


def test_exports_that_finish_together_get_different_numbers(quick_write, tmp_path, monkeypatch):
    for name in ("2", "009", "notes"):
        (tmp_path / name).mkdir()
    together, versions = threading.Barrier(8), exporting.layout.versions
    has_listed = threading.local()

    def listed_by_all_before_any_renames(base):
        found = versions(base)
        if not vars(has_listed):
            has_listed.once = together.wait(timeout=60)
        return found

    monkeypatch.setattr(exporting.layout, "versions", listed_by_all_before_any_renames)
    with ThreadPoolExecutor(8) as pool:
        paths = list(pool.map(lambda n: exporting.export_next_version(lambda: n, tmp_path), range(8)))
    assert sorted(int(path.name) for path in paths) == list(range(10, 18))
    assert [(path / "saved_model.pb").read_text() for path in paths] == list("01234567")


def test_never_replaces_a_version(quick_write, tmp_path):
    with pytest.raises(InputError, match="it exists"):  # the rival finishes first
        exporting.export(lambda: exporting.export(lambda: "rival", tmp_path / "1"), tmp_path / "1")
    with pytest.raises(InputError, match="it exists"):
        exporting.export(pytest.fail, tmp_path / "1")
    for version in ("1", "2"):
        with pytest.raises(InputError, match="folder for numbered versions"):
            exporting.export_next_version(pytest.fail, tmp_path / version)
    assert [path.name for path in tmp_path.iterdir()] == ["1"]
    assert (tmp_path / "1" / "saved_model.pb").read_text() == "rival"


def test_a_failed_export_leaves_nothing(quick_write, tmp_path):
    with pytest.raises(ZeroDivisionError):
        exporting.export_next_version(lambda: 1 / 0, tmp_path)
    assert not list(tmp_path.iterdir())


def test_keras_format_argument_is_honoured(trained_model, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(exporting, "export", lambda model, path, xla: calls.append(xla))
    trained_model.export(tmp_path / "1", "tf_saved_model")
    assert calls == [False]
    with pytest.raises(InputError, match="Cannot export as 'onnx'"):
        trained_model.export(tmp_path / "1", "onnx")


def test_a_full_disk_gets_one_line(trained_model, tmp_path, monkeypatch):
    def save(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "{{node}} a/b; No space left on device [Op:SaveV2]\nmore")

    monkeypatch.setattr(exporting, "_signatures", lambda *_: {})
    monkeypatch.setattr(tf.saved_model, "save", save)
    with pytest.raises(OSError, match=r"^Cannot write an export in .*: No space left on device$"):
        trained_model.export(tmp_path / "1")


@pytest.mark.slow
def test_a_killed_export_leaves_no_version(trained_model, tmp_path):
    trained_model.save(tmp_path / "model.keras")
    command = [sys.executable, "-c", KILLED_BEFORE_RENAME, tmp_path / "model.keras", tmp_path / "base"]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    (left,) = (tmp_path / "base").iterdir()
    assert (left / "saved_model.pb").exists()
    assert left.name.startswith(".draft-")
