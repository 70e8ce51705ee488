"""A small stand-in for TensorFlow Serving, for development and tests."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import grpc
from tensorflow_serving.apis.model_service_pb2_grpc import add_ModelServiceServicer_to_server
from tensorflow_serving.apis.prediction_service_pb2_grpc import add_PredictionServiceServicer_to_server

from pgn_tf.errors import InputError
from pgn_tf.serving.dispatch import MOST_REQUEST_BYTES, Dispatch
from pgn_tf.serving.grpc_api import GrpcApi

WORKERS = 8
GRPC_OPTIONS = [
    ("grpc.max_receive_message_length", MOST_REQUEST_BYTES),
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),  # `Client` pings while it waits for a long call.
    ("grpc.so_reuseport", 0),  # Otherwise a second server on the same port would silently take half of the calls.
]


class LocalServer:
    """Answers TensorFlow Serving's predict, metadata and status calls for the versions in `base`, until it is closed.

    A call gets the newest whole version unless it names another. There is no batching, TLS or authentication.

    Args:
        base: The folder of numbered versions. Its name is the model's name.
        host: The address to listen on.
        port: The gRPC port, or 0 for any free one. `address` then has the host and the port.
        rest_port: The same for REST and `rest_address`. By default there is no REST.

    Example:
        with LocalServer("models/pgn") as server, Client(server.address, server.name) as client:
            client.summarize(["..."])
    """

    def __init__(
        self, base: str | os.PathLike[str], host: str = "127.0.0.1", port: int = 0, rest_port: int | None = None
    ) -> None:
        for name, number in {"port": port, "rest_port": rest_port or 0}.items():
            if not 0 <= number < 2**16:
                raise InputError(f"Option {name} cannot be {number}: it must be between 0 and 65535.")
        dispatch, workers = Dispatch(Path(base)), ThreadPoolExecutor(WORKERS)
        self.name, self.rest_address, self._rest = dispatch.name, None, None
        self._server, api = grpc.server(workers, options=GRPC_OPTIONS), GrpcApi(dispatch)
        add_PredictionServiceServicer_to_server(api, self._server)
        add_ModelServiceServicer_to_server(api, self._server)
        host, family = (f"[{host.strip('[]')}]", socket.AF_INET6) if ":" in host else (host, socket.AF_INET)
        try:
            self.address = f"{host}:{self._server.add_insecure_port(f'{host}:{port}')}"
        except RuntimeError:
            raise _cannot_listen(host, port) from None
        self._server.start()
        if rest_port is not None:
            from pgn_tf.serving.rest_api import RestApi

            try:
                listener = socket.create_server((host.strip("[]"), rest_port), family=family)
            except OSError:
                self.close()
                raise _cannot_listen(host, rest_port) from None
            self.rest_address, self._rest = f"{host}:{listener.getsockname()[1]}", RestApi(dispatch, listener, workers)

    def wait(self) -> None:
        """Blocks until the server is closed or the process is interrupted."""
        self._server.wait_for_termination()

    def close(self) -> None:
        if self._rest:
            self._rest.close()
        self._server.stop(grace=1).wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _cannot_listen(host: str, port: int) -> InputError:
    return InputError(f"Cannot listen on {host}:{port}: the port is taken, or the host is not this machine.")
