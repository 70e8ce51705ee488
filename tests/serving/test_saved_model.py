import shutil

import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from pgn_tf.errors import InputError
from pgn_tf.interface import signatures
from pgn_tf.serving.saved_model import Export


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "base" / "10")


def test_a_base_folder_opens_its_highest_whole_version(copy):
    for name in ("9", "11-old", ".draft-12", "13"):
        (copy.parent / name).mkdir()
    assert Export(copy.parent).folder == copy


@pytest.mark.parametrize("contents", ["notes.txt", "2020/notes.txt", "saved_model.pb"])
def test_a_folder_that_is_no_export_is_named(tmp_path, contents):
    (tmp_path / contents).parent.mkdir(exist_ok=True)
    (tmp_path / contents).touch()
    with pytest.raises(InputError, match="neither a run folder nor an export"):
        Export(tmp_path)


@pytest.mark.parametrize("pattern", ["saved_model.pb", "variables/*.data*", "*/description.json", "*/words.json"])
def test_a_cut_file_gets_a_message(copy, pattern):
    (path,) = copy.glob(pattern)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="is damaged"):
        Export(copy)


@pytest.mark.parametrize("op", ["WriteFile", "MatchingFiles", "SaveV2", "PrintV2", "PyFuncStateless"])
def test_a_graph_that_reaches_outside_is_refused(copy, op):
    model = SavedModel.FromString((copy / "saved_model.pb").read_bytes())
    model.meta_graphs[0].graph_def.library.function[0].node_def.add(name="extra", op=op)
    (copy / "saved_model.pb").write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match=f"its graph uses {op},"):
        Export(copy)


def test_a_timeout_interrupts_the_search(export, texts):
    options = signatures.option_values({"beam_size": 16, "min_length": 256})
    with pytest.raises(tf.errors.DeadlineExceededError):
        export.run_signature("n_best", signatures.request("n_best", texts, options), timeout=0)
