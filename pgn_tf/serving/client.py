"""Calling an export in TensorFlow Serving over gRPC."""

import itertools
import math
import random
import re
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self
from urllib.parse import unquote

import grpc
from grpc import StatusCode

from pgn_tf.data.corpus import as_pairs, as_texts
from pgn_tf.errors import InputError
from pgn_tf.interface.batches import BATCH_SIZE
from pgn_tf.interface.results import PairScore, Result
from pgn_tf.interface.signatures import LATER_OUTPUTS, OUTPUTS, Arrays
from pgn_tf.interface.summarizer import Summarizer
from pgn_tf.serving import wire
from pgn_tf.serving.protocol import GetModelMetadataRequest, PredictionServiceStub

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2.0  # seconds between two tries of a call
PING_SECONDS = 10  # A connection is given up if a call waits this long, and then a ping goes unanswered for as long.
POLL_SECONDS = 0.2
URL = re.compile(
    r"grpc(?P<tls>s?)://(?P<address>[^/@]+:\d+)/(?P<name>[^/]+)(/versions/(?P<version>\d+)|/labels/(?P<label>[^/]+))?/?"
)
LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\]):\d+")
# The server sends the first when its queue is full. It sends the second when it has no free thread, or when a call has
# waited in the queue for too long. In each case it has done no work, so the call can be sent again.
OVERLOADED = {StatusCode.UNAVAILABLE, StatusCode.RESOURCE_EXHAUSTED}
TOO_LARGE = "larger than max"  # gRPC's words for the one RESOURCE_EXHAUSTED that waiting cannot mend
NOT_READY = {*OVERLOADED, StatusCode.NOT_FOUND, StatusCode.DEADLINE_EXCEEDED}
ADVICE = {
    StatusCode.UNAVAILABLE: (
        "Check that the server is running and not overloaded, that this is its gRPC port, and whether it needs TLS."
    ),
    StatusCode.DEADLINE_EXCEEDED: "Raise the client's timeout, or lower batch_size.",
    StatusCode.RESOURCE_EXHAUSTED: "The server is overloaded or the batch is too large: lower batch_size, or wait.",
    StatusCode.NOT_FOUND: "Check the model's name and version, and that the server has finished loading it.",
    StatusCode.INVALID_ARGUMENT: (
        "Check the label, that batch_size is within the server's max_batch_size, and that pgn_tf exported the model."
    ),
    StatusCode.FAILED_PRECONDITION: "Check that pgn_tf exported the model.",
    StatusCode.UNAUTHENTICATED: "Pass the credentials that the server asks for as metadata.",
    StatusCode.PERMISSION_DENIED: "Check that the credentials in metadata may use this model.",
    StatusCode.UNIMPLEMENTED: "Check that this is TensorFlow Serving's gRPC port, and that it has XLA on if need be.",
}


class ServerError(ConnectionError):
    """A call to the server failed. The message says what to do, and `code` is the gRPC status."""

    code: StatusCode = StatusCode.UNKNOWN


class Client(Summarizer):
    """`summarize`, `decode` and `score` on a server. Threads can share one client.

    A long list goes in batches, all of which one version of the model answers.

    Args:
        address: The host and gRPC port, such as "localhost:8500".
        name: The model's name on the server.
        version, label: One of these chooses a version. The default is the newest.
        timeout: Seconds allowed for each batch, its retries included.
        retries: How often a batch is sent again while the server is unreachable or overloaded. By default, for as
            long as `timeout` allows.
        tls: True to trust the usual certificate authorities, or `grpc.ssl_channel_credentials(...)`.
        metadata: Headers for each call, such as {"authorization": "Bearer ..."}.
    """

    def __init__(
        self,
        address: str,
        name: str,
        *,
        version: int | None = None,
        label: str | None = None,
        timeout: float = 60.0,
        retries: int | None = None,
        tls: bool | grpc.ChannelCredentials = False,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        if version is not None and label is not None:
            raise InputError("Name a version or a label, not both.")
        if version is not None and not 0 <= version < 2**63:
            raise InputError(f"There can be no version {version}.")
        if not 0 < timeout < math.inf:
            raise InputError(f"Option timeout cannot be {timeout}: it must be a positive number of seconds.")
        if retries is not None and retries < 0:
            raise InputError(f"Option retries cannot be {retries}: it must be at least 0.")
        self.address, self.name, self.version, self.label, self.timeout = address, name, version, label, timeout
        self._metadata = [(key.lower(), value) for key, value in (metadata or {}).items()]
        self.retries = retries
        self._channel = _channel(address, tls)
        self._stub = PredictionServiceStub(self._channel)

    @classmethod
    def from_url(cls, url: str, **settings: Any) -> Self:
        """From `grpc://host:port/name`, or `grpcs://` for TLS. `/versions/2` or `/labels/stable` may follow."""
        if not (parts := URL.fullmatch(url)):
            raise InputError(
                f"Cannot read {url}: write grpc://host:port/name, and perhaps /versions/NUMBER or /labels/LABEL."
            )
        named: dict[str, Any] = {
            "tls": bool(parts["tls"]),
            "version": parts["version"] and int(parts["version"]),
            "label": parts["label"] and unquote(parts["label"]),
        }
        return cls(parts["address"], unquote(parts["name"]), **named | settings)

    def wait_until_ready(self, timeout: float = 60.0) -> int:
        """Waits for the server to start and load the model, and returns the version that answers."""
        # GetModelStatus would not do: it ignores labels.
        request = GetModelMetadataRequest(model_spec=self._model_spec(self.version), metadata_field=["signature_def"])
        deadline = time.monotonic() + timeout
        while True:
            try:
                patience = max(deadline - time.monotonic(), POLL_SECONDS)
                return self._call(self._stub.GetModelMetadata, request, patience).model_spec.version.value
            except ServerError as error:
                if error.code not in NOT_READY or time.monotonic() + POLL_SECONDS > deadline:
                    raise
            time.sleep(POLL_SECONDS)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run_signature(self, signature: str, inputs: Arrays) -> Arrays:
        return self._predict(signature, inputs, self.version)[0]

    def score(self, pairs: Iterable[tuple[str, str]], *, batch_size: int = BATCH_SIZE) -> list[PairScore]:
        given = list(as_pairs(pairs))
        return self._on_one_version(lambda model: model.score(given, batch_size=batch_size))

    def _results(self, signature: str, texts: Iterable[str], *rest: Any, **named: Any) -> list[Result]:
        given = as_texts(texts)
        return self._on_one_version(lambda model: model._results(signature, given, *rest, **named))

    def _on_one_version[T](self, run: Callable[[Summarizer], T]) -> T:
        """If a rollout unloads the version halfway through a list, the list starts again on its successor."""
        first = _OneVersion(self)
        try:
            return run(first)
        except ServerError as error:
            if error.code is not StatusCode.NOT_FOUND or first.version == self.version:
                raise
        return run(_OneVersion(self))

    def _predict(self, signature: str, inputs: Arrays, version: int | None) -> tuple[Arrays, int | None]:
        """The outputs for one batch, and the version that gave them."""
        request = wire.predict_request(signature, inputs, **self._model_spec(version))
        response = self._call_patiently(request)
        if missing := set(OUTPUTS.get(signature, ())) - LATER_OUTPUTS - set(response.outputs):
            raise self._error(StatusCode.FAILED_PRECONDITION, f"the reply has no {', '.join(sorted(missing))}")
        spec = response.model_spec
        return wire.to_arrays(response.outputs), spec.version.value if spec.HasField("version") else version

    def _model_spec(self, version: int | None) -> dict[str, Any]:
        choice = {"version_label": self.label} if version is None else {"version": {"value": version}}
        return {"name": self.name, **choice}

    def _call_patiently(self, request: Any) -> Any:
        deadline, pause = time.monotonic() + self.timeout, FIRST_PAUSE
        for retry in itertools.count():
            try:
                return self._call(self._stub.Predict, request, deadline - time.monotonic())
            except ServerError as error:
                is_late = time.monotonic() + pause + FIRST_PAUSE > deadline
                if error.code not in OVERLOADED or TOO_LARGE in str(error) or retry == self.retries or is_late:
                    raise
            time.sleep(random.uniform(pause / 2, pause))  # Clients that failed together should not return together.
            pause = min(2 * pause, LONGEST_PAUSE)
        return None

    def _call(self, method: Callable[..., Any], request: Any, timeout: float) -> Any:
        try:
            return method(request, timeout=timeout, metadata=self._metadata)
        except grpc.RpcError as error:
            raise self._error(error.code(), error.details()) from None

    def _error(self, code: StatusCode, details: str) -> ServerError:
        advice = ADVICE.get(code, "See the server's log.")
        error = ServerError(f"Cannot use the model {self.name} at {self.address}. {advice} ({code.name}: {details})")
        error.code = code
        return error


class _OneVersion(Summarizer):
    """Sends each batch to the version that answered the first."""

    batches_at_once = 1  # Ctrl-C cannot interrupt a call that another thread is waiting for.

    def __init__(self, client: Client) -> None:
        self.client = client
        self.version = client.version

    def run_signature(self, signature: str, inputs: Arrays) -> Arrays:
        outputs, self.version = self.client._predict(signature, inputs, self.version)
        return outputs


def _channel(address: str, tls: bool | grpc.ChannelCredentials) -> grpc.Channel:
    options = [
        ("grpc.max_receive_message_length", -1),  # The default of 4 MiB is only about ten attention maps.
        ("grpc.keepalive_time_ms", int(1000 * PING_SECONDS)),
        ("grpc.keepalive_timeout_ms", int(1000 * PING_SECONDS)),
        ("grpc.http2.ping_timeout_ms", int(1000 * PING_SECONDS)),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),  # The default waits up to two minutes to try again.
        ("grpc.enable_http_proxy", not LOOPBACK.fullmatch(address)),  # gRPC obeys http_proxy even for localhost.
    ]
    if not tls:
        return grpc.insecure_channel(address, options)
    return grpc.secure_channel(address, grpc.ssl_channel_credentials() if tls is True else tls, options)
