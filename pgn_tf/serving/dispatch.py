"""What the local server does with a call, whether it came over gRPC or REST. Status codes are the real server's."""

import functools
import math
import os
import threading
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse
from tensorflow_serving.apis.model_pb2 import ModelSpec

from pgn_tf.errors import InputError
from pgn_tf.interface.batches import in_batches, texts_that_fit
from pgn_tf.interface.signatures import DEFAULT_SIGNATURE, Arrays
from pgn_tf.serving import layout
from pgn_tf.serving.saved_model import Export

MOST_REQUEST_BYTES = 64 * 2**20
MOST_TEXTS = 100_000
MOST_REPLY_VALUES = 2**24
LOADED_VERSIONS = 2


class Refusal(Exception):
    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def invalid(message: str) -> Refusal:
    return Refusal(StatusCode.INVALID_ARGUMENT, message)


class Dispatch:
    """Answers for the versions in `base`, which it lists again at each call."""

    def __init__(self, base: Path) -> None:
        self.base = base
        self.name = Path(os.path.normpath(base.absolute())).name
        self._loading = threading.Lock()
        self._cached = functools.lru_cache(LOADED_VERSIONS)(lambda folder, _contents: _opened(folder))
        self._failures: dict[tuple[Path, Any], str] = {}
        if not layout.versions(base):
            raise InputError(f"{base} holds no numbered versions. Name the BASE of `pgn-tf export RUN BASE`.")
        try:
            self.find(ModelSpec(name=self.name))
        except Refusal as refusal:
            raise InputError(str(refusal)) from None

    def find(self, spec: ModelSpec) -> tuple[int, Export]:
        """The version that `spec` names, or else the newest that loads."""
        if spec.version_label:
            raise invalid(f"Unrecognized servable version label: {spec.version_label}")
        causes = []
        for version, folder in self._matching(spec):
            try:
                return version, self._load(folder)
            except (InputError, OSError) as error:
                causes.append(str(error))
        raise Refusal(StatusCode.NOT_FOUND, causes[0])

    def status(self, spec: ModelSpec) -> GetModelStatusResponse:
        response = GetModelStatusResponse()
        for version, folder in self._matching(spec):
            if layout.is_export(folder) and (folder, _contents(folder)) not in self._failures:
                response.model_version_status.add(version=version, state="AVAILABLE", status={})
            else:
                failure = {"error_code": "NOT_FOUND", "error_message": f"{folder.name} is not a whole export."}
                response.model_version_status.add(version=version, state="END", status=failure)
        return response

    def predict(
        self, export: Export, signature: str, inputs: Arrays, wanted: Collection[str], timeout: float
    ) -> Arrays:
        """The `wanted` outputs, or all of them. A large call runs in batches, so its memory stays that of one."""
        tensors = signature_of(export, signature)
        if unknown := set(wanted) - set(tensors.outputs):
            raise invalid(f"The signature has no outputs {sorted(unknown)}.")
        count = _checked_rows(inputs, tensors.inputs)
        shapes = {
            name: [dim.size for dim in tensors.outputs[name].tensor_shape.dim[1:]] for name in wanted or tensors.outputs
        }
        if count > (most := min(MOST_TEXTS, MOST_REPLY_VALUES // sum(map(math.prod, shapes.values())))):
            raise invalid(f"The call has {count:,} texts, and this signature takes at most {most:,}. Send fewer.")

        outputs = {
            name: np.empty([count, *shape], _numpy_type(tensors.outputs[name])) for name, shape in shapes.items()
        }
        deadline = time.monotonic() + timeout

        def run(rows: list[int]) -> list[int]:
            batch = {name: values[rows] for name, values in inputs.items()}
            answers = export.run_signature(signature or DEFAULT_SIGNATURE, batch, deadline - time.monotonic())
            for name, values in outputs.items():
                values[rows] = answers[name]
            return rows

        try:
            in_batches(run, [len(text) for text in inputs["text"]], texts_that_fit(inputs, export.decoding))
        except tf.errors.OpError as error:  # TensorFlow numbers its error codes as gRPC does.
            code = next(code for code in StatusCode if code.value[0] == error.error_code)
            raise Refusal(code, error.message[:500]) from None
        return outputs

    def _matching(self, spec: ModelSpec) -> list[tuple[int, Path]]:
        """Newest first."""
        if not spec.name:
            raise invalid("Missing ModelSpec name")
        versions = layout.versions(self.base)
        matching = [
            (n, folder) for n, folder in versions.items() if not spec.HasField("version") or n == spec.version.value
        ]
        if spec.name != self.name or not matching:
            served = f"This server has {self.name}, in versions {sorted(versions)}."
            raise Refusal(StatusCode.NOT_FOUND, f"Servable not found for request. {served}")
        return sorted(matching, reverse=True)

    def _load(self, folder: Path) -> Export:
        """A folder is tried again only once its files have changed, as when a copy into it has finished."""
        key = folder, _contents(folder)
        with self._loading:
            if key not in self._failures:
                try:
                    return self._cached(*key)
                except InputError as error:
                    self._failures[key] = str(error)
        raise InputError(self._failures[key])


def _opened(folder: Path) -> Export:
    export = Export(folder)
    if export.xla:
        export.warm_up()
    return export


def signature_of(export: Export, name: str) -> Any:
    if (name := name or DEFAULT_SIGNATURE) not in export.signatures:
        raise Refusal(StatusCode.FAILED_PRECONDITION, f'Serving signature key "{name}" not found.')
    return export.signatures[name]


def _contents(folder: Path) -> tuple[tuple[int, int], ...]:
    return tuple((status.st_size, status.st_mtime_ns) for status in map(os.stat, sorted(folder.rglob("*"))))


def _numpy_type(tensor: Any) -> np.dtype:
    return np.dtype(tf.as_dtype(tensor.dtype).as_numpy_dtype)


def _checked_rows(inputs: Arrays, declared: Any) -> int:
    if set(inputs) != set(declared):
        raise invalid(f"The signature takes the inputs {sorted(declared)}, not {sorted(inputs)}.")
    for name, values in inputs.items():
        if values.dtype != _numpy_type(declared[name]) or values.ndim != 1 or values.shape != inputs["text"].shape:
            kind = tf.as_dtype(declared[name].dtype).name
            raise invalid(f"Input {name} must be a vector of {kind} with a row for each text.")
    return len(inputs["text"])
