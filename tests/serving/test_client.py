"""The client against a scripted server, which can fail in the ways that the real one does."""

import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import grpc
import numpy as np
import pytest
import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis import prediction_service_pb2_grpc as stubs
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from pgn_tf import Client, InputError
from pgn_tf.serving import wire
from pgn_tf.serving.client import ServerError


class Scripted(stubs.PredictionServiceServicer):
    """Summarizes "text" as "text@version". Each call takes the next of `script`: a failure, or the loaded versions."""

    def __init__(self, *script):
        self.script, self.loaded, self.calls = list(script), [1], []

    def version(self, request, context):
        self.calls.append((request, dict(context.invocation_metadata())))
        step = self.script.pop(0) if self.script else self.loaded
        if isinstance(step, StatusCode):
            context.abort(step, "as scripted")
        self.loaded = step
        version = request.model_spec.version.value or max(self.loaded)
        if version not in self.loaded:
            context.abort(StatusCode.NOT_FOUND, "unloaded")
        return version

    def Predict(self, request, context):
        version = self.version(request, context)
        summaries = [b"%s@%d" % (text, version) for text in request.inputs["text"].string_val]
        outputs = {"summary": summaries, "score": [0.0] * len(summaries), "status": ["ok"] * len(summaries)}
        outputs["from_a_later_release"] = [1] * len(summaries)
        tensors = {name: tf.make_tensor_proto(values) for name, values in outputs.items()}
        return PredictResponse(model_spec={"version": {"value": version}}, outputs=tensors)

    def GetModelMetadata(self, request, context):
        return GetModelMetadataResponse(model_spec={"version": {"value": self.version(request, context)}})


@contextmanager
def client_of(service, credentials=None, **settings):
    server = grpc.server(ThreadPoolExecutor(2), options=[("grpc.max_receive_message_length", -1)])
    stubs.add_PredictionServiceServicer_to_server(service, server)
    port = server.add_secure_port("127.0.0.1:0", credentials or grpc.insecure_server_credentials())
    server.start()
    try:
        with Client(f"127.0.0.1:{port}", "news", **settings) as client:
            yield client
    finally:
        server.stop(None)


def test_a_long_list_goes_in_batches_and_keeps_its_order():
    texts, service = ["ccc", "a", "", "eeeee", "bb", "a", "dddd"], Scripted()
    with client_of(service) as client:
        assert client.summarize(iter(texts), batch_size=3) == [f"{text}@1" for text in texts]
    assert [len(request.inputs["text"].string_val) for request, _ in service.calls] == [3, 3, 1]


def test_a_list_stays_on_one_version_and_the_next_list_moves_on():
    with client_of(Scripted([1], [1, 2])) as client:
        assert client.summarize(["a", "b", "c"], batch_size=1) == ["a@1", "b@1", "c@1"]
        assert client.summarize(["a"]) == ["a@2"]


def test_a_list_starts_again_when_its_version_is_unloaded():
    with client_of(Scripted([1], [2])) as client:
        assert client.summarize(iter("abc"), batch_size=1) == ["a@2", "b@2", "c@2"]


def test_a_named_version_is_never_replaced():
    with client_of(Scripted([1, 2], [2]), version=1) as client, pytest.raises(ServerError, match="NOT_FOUND"):
        client.summarize(["a", "b"], batch_size=1)


def test_sends_the_label_and_the_metadata():
    service = Scripted()
    with client_of(service, label="stable", metadata={"Authorization": "Bearer test"}) as client:
        client.summarize(["a"])
    ((request, metadata),) = service.calls
    assert (request.model_spec.name, request.model_spec.version_label) == ("news", "stable")
    assert metadata["authorization"] == "Bearer test"


def test_retries_a_full_queue_even_for_messages_over_four_mebibytes():
    text = "a" * 5_000_000
    with client_of(Scripted(StatusCode.UNAVAILABLE, StatusCode.UNAVAILABLE)) as client:
        assert client.summarize([text]) == [f"{text}@1"]


@pytest.mark.parametrize(
    ("code", "retries", "calls", "advice"),
    [
        (StatusCode.UNAVAILABLE, 2, 3, "is running"),
        (StatusCode.UNAVAILABLE, 0, 1, "is running"),
        (StatusCode.RESOURCE_EXHAUSTED, 2, 3, "lower batch_size"),
        (StatusCode.NOT_FOUND, 2, 1, "name and version"),
        (StatusCode.INVALID_ARGUMENT, 2, 1, "max_batch_size"),
        (StatusCode.INTERNAL, 2, 1, "log"),
    ],
)
def test_retries_are_bounded_and_an_error_says_what_to_do(code, retries, calls, advice):
    service = Scripted(*[code] * 10)
    with client_of(service, retries=retries) as client, pytest.raises(ConnectionError, match=advice) as raised:
        client.summarize(["a"])
    assert (raised.value.code, len(service.calls)) == (code, calls)


def test_by_default_an_overloaded_server_is_tried_until_the_deadline(monkeypatch):
    monkeypatch.setattr("pgn_tf.serving.client.LONGEST_PAUSE", 0.01)
    with client_of(Scripted(*[StatusCode.RESOURCE_EXHAUSTED, StatusCode.UNAVAILABLE] * 10)) as client:
        assert client.summarize(["a"]) == ["a@1"]
    service = Scripted(*[StatusCode.UNAVAILABLE] * 10_000)
    with client_of(service, timeout=1) as client, pytest.raises(ServerError, match=r"UNAVAILABLE|DEADLINE"):
        client.summarize(["a"])
    assert service.script


def test_a_connection_that_dies_without_closing_is_replaced(monkeypatch):
    """A relay swallows everything on the first connection once it has carried a call, as a lost machine would."""
    monkeypatch.setattr("pgn_tf.serving.client.PING_SECONDS", 1)
    sockets, dead = [], []

    def carry(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if source not in dead:
                    sink.sendall(data)

    def relay(listener, port):
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                sockets.extend(ends)
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=carry, args=pair, daemon=True).start()

    with client_of(Scripted()) as direct, socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener, int(direct.address.split(":")[1])), daemon=True).start()
        with Client(f"127.0.0.1:{listener.getsockname()[1]}", "news", timeout=40) as client:
            client.summarize(["a"])
            dead.extend(sockets)
            assert client.summarize(["b"]) == ["b@1"]
    for end in sockets:
        end.close()
    assert len(sockets) > len(dead)


def test_gives_up_on_a_silent_server():
    release, service = threading.Event(), Scripted()
    service.Predict = lambda *_: release.wait()
    try:
        with client_of(service, timeout=0.2) as client, pytest.raises(ServerError, match="Raise the client's timeout"):
            client.summarize(["a"])
    finally:
        release.set()


def test_another_kind_of_model_gets_a_message():
    with client_of(Scripted()) as client, pytest.raises(ServerError, match=r"pgn_tf exported.*no copied"):
        client.decode(["a"])


def test_waits_for_the_model_but_not_for_a_mistake():
    with client_of(Scripted(StatusCode.UNAVAILABLE, StatusCode.NOT_FOUND, [7], StatusCode.INVALID_ARGUMENT)) as client:
        assert client.wait_until_ready() == 7
        with pytest.raises(ServerError, match="Check the label"):
            client.wait_until_ready()


def test_waiting_ends_when_nothing_listens():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with Client(f"127.0.0.1:{closed.getsockname()[1]}", "news") as client, pytest.raises(ServerError):
            client.wait_until_ready(timeout=0.5)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_checks_the_certificate(tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=test"
    subprocess.run([*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    key, certificate = ((tmp_path / name).read_bytes() for name in ("key", "certificate"))
    credentials = grpc.ssl_server_credentials([(key, certificate)])
    with client_of(Scripted(), credentials, tls=grpc.ssl_channel_credentials(certificate)) as client:
        assert client.summarize(["a"]) == ["a@1"]
        with (
            Client.from_url(f"grpcs://{client.address}/news", retries=0) as distrustful,
            pytest.raises(ServerError, match=r"(?i)certificate.verify.failed"),
        ):
            distrustful.summarize(["a"])


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("grpc://localhost:1/pgn", ("localhost:1", "pgn", None, None)),
        ("grpcs://[::1]:1/my%20model/", ("[::1]:1", "my model", None, None)),
        ("grpc://localhost:1/pgn/versions/0", ("localhost:1", "pgn", 0, None)),
        ("grpc://localhost:1/pgn/labels/stable", ("localhost:1", "pgn", None, "stable")),
    ],
)
def test_reads_a_url(url, expected):
    with Client.from_url(url) as client:
        assert (client.address, client.name, client.version, client.label) == expected


@pytest.mark.parametrize("url", ["grpc://localhost:1", "grpc://localhost/pgn", "grpc://localhost:1/pgn/versions/new"])
def test_a_wrong_url_gets_the_right_form(url):
    with pytest.raises(InputError, match="grpc://host:port/name"):
        Client.from_url(url)


@pytest.mark.parametrize("settings", [{"version": 1, "label": "a"}, {"version": -1}, {"timeout": 0}, {"retries": -1}])
def test_wrong_settings_are_refused(settings):
    with pytest.raises(InputError):
        Client("localhost:1", "pgn", **settings)


@pytest.mark.slow
def test_the_command_calls_a_server_without_starting_tensorflow(server, export, texts):
    code = f"""
import sys, pgn_tf.cli
pgn_tf.cli.app(["summarize", "grpc://{server.address}/news"], standalone_mode=False)
assert not {{"tensorflow", "keras"}} & sys.modules.keys()
import tensorflow as tf
from pgn_tf.serving import wire
print(wire.TensorProto is type(tf.make_tensor_proto(1)))
"""
    printed = subprocess.check_output([sys.executable, "-c", code], input=texts[0], text=True)
    assert printed.splitlines() == [*export.summarize(texts[:1]), "True"]


def test_a_reply_is_read_as_tensorflow_reads_it():
    arrays = {
        "a": np.float32([[1.5, 2]]),
        "b": np.int32([1, -1]),
        "c": np.array([True]),
        "d": np.array([b"x\0"], object),
    }
    packed = {name: tf.make_tensor_proto(array) for name, array in arrays.items()}
    for tensors in (packed, wire.to_tensors(arrays)):
        np.testing.assert_equal(wire.to_arrays(tensors | {"new": tf.make_tensor_proto(1j)}), arrays)
        np.testing.assert_equal({name: tf.make_ndarray(tensor) for name, tensor in tensors.items()}, arrays)
