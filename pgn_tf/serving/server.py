"""A small stand-in for TensorFlow Serving, for development and tests."""

import functools
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import grpc
import tensorflow as tf
from grpc import ServicerContext, StatusCode
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from pgn_tf.errors import InputError
from pgn_tf.interface.signatures import DEFAULT_SIGNATURE, Arrays
from pgn_tf.serving import layout, wire
from pgn_tf.serving.saved_model import Export

WORKERS = 8
LOADED_VERSIONS = 2
LONGEST_RUN = 3600  # seconds; a call without a deadline reports centuries


class LocalServer:
    """Answers Predict, GetModelMetadata and GetModelStatus over gRPC for the versions in `base`, until it is closed.

    A call gets the newest version unless it names another. There is no batching, REST, TLS or authentication.

    Example:
        with LocalServer("models/pgn") as server, Client(server.address, server.name) as client:
            client.summarize(["..."])
    """

    def __init__(self, base: str | os.PathLike[str], host: str = "127.0.0.1", port: int = 0) -> None:
        """Port 0 takes any free port."""
        if not 0 <= port < 2**16:
            raise InputError(f"Option port cannot be {port}: it must be between 0 and 65535.")
        service = _Service(Path(base))
        self.name = service.name
        # With SO_REUSEPORT, which gRPC sets by default, a second server would silently take half of the calls.
        self._server = grpc.server(
            ThreadPoolExecutor(WORKERS), options=[*wire.LARGE_MESSAGES, ("grpc.so_reuseport", 0)]
        )
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(service, self._server)
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(service, self._server)
        host = f"[{host.strip('[]')}]" if ":" in host else host
        try:
            self.address = f"{host}:{self._server.add_insecure_port(f'{host}:{port}')}"
        except RuntimeError:
            raise InputError(
                f"Cannot listen on {host}:{port}: the port is taken, or the host is not this machine. Choose another."
            ) from None
        self._server.start()

    def wait(self) -> None:
        """Blocks until the server is closed or the process is interrupted."""
        self._server.wait_for_termination()

    def close(self) -> None:
        self._server.stop(grace=1).wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Service(prediction_service_pb2_grpc.PredictionServiceServicer, model_service_pb2_grpc.ModelServiceServicer):
    """The status codes are those of the real server."""

    def __init__(self, base: Path) -> None:
        self.base = base
        self.name = Path(os.path.normpath(base.absolute())).name
        self._loading = threading.Lock()
        self._cached = functools.lru_cache(LOADED_VERSIONS)(lambda folder, _written: Export(folder))
        if not (versions := layout.versions(base)):
            raise InputError(f"{base} holds no numbered versions. Name the BASE of `pgn-tf export RUN BASE`.")
        self._load(versions[max(versions)])

    def Predict(self, request: Any, context: ServicerContext) -> PredictResponse:
        version, export = self._find(request.model_spec, context)
        name = request.model_spec.signature_name or DEFAULT_SIGNATURE
        if name not in export.signatures:
            context.abort(StatusCode.FAILED_PRECONDITION, f'Serving signature key "{name}" not found.')
        try:
            inputs = _checked_inputs(request, export.signatures[name])
            outputs = export.run_signature(name, inputs, min(context.time_remaining(), LONGEST_RUN))
        except ValueError as error:
            context.abort(StatusCode.INVALID_ARGUMENT, str(error))
        except tf.errors.OpError as error:  # TensorFlow's codes are gRPC's
            context.abort(next(code for code in StatusCode if code.value[0] == error.error_code), error.message[:500])
        return PredictResponse(
            model_spec={"name": self.name, "version": {"value": version}, "signature_name": name},
            outputs=wire.to_tensors({key: outputs[key] for key in request.output_filter or outputs}),
        )

    def GetModelMetadata(self, request: Any, context: ServicerContext) -> GetModelMetadataResponse:
        if set(request.metadata_field) != {"signature_def"}:
            context.abort(StatusCode.INVALID_ARGUMENT, 'The one metadata_field is "signature_def", and it is required.')
        version, export = self._find(request.model_spec, context)
        response = GetModelMetadataResponse(model_spec={"name": self.name, "version": {"value": version}})
        response.metadata["signature_def"].Pack(SignatureDefMap(signature_def=export.signatures))
        return response

    def GetModelStatus(self, request: Any, context: ServicerContext) -> GetModelStatusResponse:
        versions = sorted(self._matching(request.model_spec, context), reverse=True)
        return GetModelStatusResponse(
            model_version_status=[{"version": version, "state": "AVAILABLE", "status": {}} for version in versions]
        )

    def _matching(self, spec: Any, context: ServicerContext) -> dict[int, Path]:
        if not spec.name:
            context.abort(StatusCode.INVALID_ARGUMENT, "Missing ModelSpec name")
        versions = layout.versions(self.base)
        served = f"This server has {self.name}, in versions {sorted(versions)}."
        if spec.HasField("version"):
            versions = {number: folder for number, folder in versions.items() if number == spec.version.value}
        if spec.name != self.name or not versions:
            context.abort(StatusCode.NOT_FOUND, f"Servable not found for request. {served}")
        return versions

    def _find(self, spec: Any, context: ServicerContext) -> tuple[int, Export]:
        if spec.version_label:
            context.abort(StatusCode.INVALID_ARGUMENT, f"Unrecognized servable version label: {spec.version_label}")
        version, folder = max(self._matching(spec, context).items())
        try:
            return version, self._load(folder)
        except (InputError, OSError) as error:
            context.abort(StatusCode.NOT_FOUND, str(error))
            raise

    def _load(self, folder: Path) -> Export:
        with self._loading:
            return self._cached(folder, folder.stat().st_mtime_ns)  # a number is used again after `rm -r`


def _checked_inputs(request: Any, signature: Any) -> Arrays:
    if set(request.inputs) != set(signature.inputs):
        raise ValueError(f"The signature takes the inputs {sorted(signature.inputs)}, not {sorted(request.inputs)}.")
    if unknown := set(request.output_filter) - set(signature.outputs):
        raise ValueError(f"The signature has no outputs {sorted(unknown)}.")
    rows = [dim.size for dim in request.inputs["text"].tensor_shape.dim]
    for name, tensor in request.inputs.items():
        dtype = signature.inputs[name].dtype
        if tensor.dtype != dtype or len(rows) != 1 or [dim.size for dim in tensor.tensor_shape.dim] != rows:
            raise ValueError(f"Input {name} must be a vector of {tf.as_dtype(dtype).name} with a row for each text.")
    return wire.to_arrays(request.inputs)
