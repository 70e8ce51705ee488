"""The local server, called through the stock stubs alone."""

import json
import runpy
import shutil
from pathlib import Path

import grpc
import pytest
import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

import pgn_tf
from pgn_tf import Client, InputError, LocalServer
from pgn_tf.interface import signatures
from pgn_tf.serving.dispatch import MOST_REQUEST_BYTES
from pgn_tf.serving.saved_model import Export

EXAMPLE = Path(__file__).parents[2] / "serving" / "examples" / "grpc_client.py"


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as channel:
        yield channel


def predict_request(spec=None, output_filter=(), **inputs):
    tensors = {name: tf.make_tensor_proto(values) for name, values in (inputs or {"text": ["A storm."]}).items()}
    return PredictRequest(model_spec={"name": "news"} | (spec or {}), inputs=tensors, output_filter=output_filter)


def code_of(method, request):
    with pytest.raises(grpc.RpcError) as raised:
        method(request)
    return raised.value.code()


def test_our_client_the_stock_stubs_and_the_export_agree(server, export, texts, unseen_pairs):
    texts = [*texts, "", "稀疏矩阵\0"]
    with pgn_tf.load(f"grpc://{server.address}/{server.name}") as client:
        stock = runpy.run_path(str(EXAMPLE))["summarize"](server.address, server.name, texts)
        assert client.summarize(texts, batch_size=7) == stock == export.summarize(texts)
        assert client.score(unseen_pairs) == export.score(unseen_pairs)
        remote, local = (model.decode(texts, detail="attention", n_best=2) for model in (client, export))
    assert remote == local
    assert all((one.attention == other.attention).all() for one, other in zip(remote, local, strict=True))


def test_a_reply_names_its_version_and_obeys_the_output_filter(channel):
    response = PredictionServiceStub(channel).Predict(predict_request(output_filter=["score"], text=["A.", "B."]))
    assert (response.model_spec.version.value, response.model_spec.signature_name) == (1, "serving_default")
    assert list(response.outputs) == ["score"]
    assert len(response.outputs["score"].float_val) == 2


@pytest.mark.parametrize(
    ("wrong", "code"),
    [
        ({"spec": {"name": "other"}}, StatusCode.NOT_FOUND),
        ({"spec": {"version": {"value": 2}}}, StatusCode.NOT_FOUND),
        ({"spec": {"signature_name": "other"}}, StatusCode.FAILED_PRECONDITION),
        ({"spec": {"name": ""}}, StatusCode.INVALID_ARGUMENT),
        ({"spec": {"version_label": "stable"}}, StatusCode.INVALID_ARGUMENT),
        ({"spec": {"signature_name": "n_best"}}, StatusCode.INVALID_ARGUMENT),
        ({"spec": {"signature_name": "score"}, "text": ["a", "b"], "target": ["a"]}, StatusCode.INVALID_ARGUMENT),
        ({"texts": ["a"]}, StatusCode.INVALID_ARGUMENT),
        ({"text": "a"}, StatusCode.INVALID_ARGUMENT),
        ({"text": [1]}, StatusCode.INVALID_ARGUMENT),
        ({"output_filter": ["other"]}, StatusCode.INVALID_ARGUMENT),
    ],
)
def test_a_wrong_request_gets_the_real_servers_code(channel, wrong, code):
    assert code_of(PredictionServiceStub(channel).Predict, predict_request(**wrong)) == code


def test_metadata_lists_the_signatures(channel):
    call, found = PredictionServiceStub(channel).GetModelMetadata, SignatureDefMap()
    response = call(GetModelMetadataRequest(model_spec={"name": "news"}, metadata_field=["signature_def"]))
    assert response.metadata["signature_def"].Unpack(found)
    assert list(found.signature_def["serving_default"].inputs) == ["text"]
    assert code_of(call, GetModelMetadataRequest(model_spec={"name": "news"})) == StatusCode.INVALID_ARGUMENT


def test_status_lists_the_versions(channel):
    call = ModelServiceStub(channel).GetModelStatus
    (status,) = call(GetModelStatusRequest(model_spec={"name": "news"})).model_version_status
    assert (status.version, status.state) == (1, ModelVersionStatus.AVAILABLE)
    assert code_of(call, GetModelStatusRequest(model_spec={"name": "other"})) == StatusCode.NOT_FOUND


def test_follows_a_rollout_and_a_rollback(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "1")
    with LocalServer(tmp_path) as server, Client(server.address, server.name) as client:
        shutil.copytree(folder, tmp_path / "2")
        assert client.wait_until_ready() == 2
        (tmp_path / "2").rename(tmp_path / "withdrawn")
        assert client.wait_until_ready() == 1


def test_a_version_that_is_not_whole_leaves_the_one_before_in_service(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "1")
    with LocalServer(tmp_path) as server, Client(server.address, server.name) as client:
        (tmp_path / "2").mkdir()
        assert client.wait_until_ready() == 1
        shutil.copytree(folder / "assets.extra", tmp_path / "2" / "assets.extra")
        assert client.wait_until_ready() == 1
        shutil.copytree(folder, tmp_path / "2", dirs_exist_ok=True)
        assert client.wait_until_ready() == 2


def test_a_large_call_is_split_and_a_larger_one_refused(server, export, channel, texts, monkeypatch):
    sizes, run = [], Export.run_signature
    expected = export.summarize(texts) * 4
    monkeypatch.setattr(Export, "run_signature", lambda *a: sizes.append(len(a[2]["text"])) or run(*a))
    with Client(server.address, server.name) as client:
        assert (client.summarize(texts * 4, batch_size=1000), sizes) == (expected, [64, 64, 32])
        with pytest.raises(ConnectionError, match="takes at most"):
            client.decode(["a"] * 1000, detail="attention", batch_size=1000, max_length=5)
        with pytest.raises(ConnectionError, match="larger than max"):
            client.summarize(["a" * (MOST_REQUEST_BYTES + 1)])
    assert sizes == [64, 64, 32]
    request = predict_request()
    request.inputs["text"].tensor_shape.dim[0].size = 10**12
    assert code_of(PredictionServiceStub(channel).Predict, request) == StatusCode.INVALID_ARGUMENT


def test_the_client_works_with_an_export_of_the_first_release(released):
    rows = json.loads((released / "recorded.json").read_text())["results"]
    with LocalServer(released / "export") as server, Client(server.address, server.name) as client:
        results = client.decode([row["text"] for row in rows], detail="attention", beam_size=4)
        assert [(result.summary, result.confidence) for result in results] == [(row["summary"], None) for row in rows]
        with pytest.raises(InputError, match="has no confidence"):
            client.summarize(["a"], min_confidence=0.5)


def test_the_released_inputs_are_frozen_and_no_released_output_is_lost(released, export):
    def described(tensors):
        return {name: (tensor.dtype, len(tensor.tensor_shape.dim)) for name, tensor in tensors.items()}

    for name, old in Export(released / "export").signatures.items():
        assert described(export.signatures[name].inputs) == described(old.inputs)
        assert described(export.signatures[name].outputs).items() >= described(old.outputs).items()
    assert signatures.UNSET.keys() == pgn_tf.DecodingOptions.model_fields.keys()  # or an option would be ignored


def test_a_taken_port_or_a_wrong_folder_gets_a_message(server, folder):
    assert server.address.startswith("127.0.0.1:")
    with pytest.raises(InputError, match="the port is taken"):
        LocalServer(folder.parent, port=int(server.address.split(":")[1]))
    with pytest.raises(InputError, match="the port is taken"):
        LocalServer(folder.parent, rest_port=int(server.rest_address.split(":")[1]))
    with pytest.raises(InputError, match="no numbered versions"):
        LocalServer(folder)
