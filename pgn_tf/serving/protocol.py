"""TensorFlow Serving's messages, imported without starting TensorFlow, which would take a client seconds."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec

__all__ = ["GetModelMetadataRequest", "PredictRequest", "PredictionServiceStub", "TensorProto", "types_pb2"]


@contextmanager
def _only_the_folder_of(package: str) -> Iterator[None]:
    """Lets a package's modules be imported without its `__init__`. A later import of it starts afresh."""
    if package in sys.modules or not (spec := find_spec(package)):
        yield
        return
    sys.modules[package] = module_from_spec(spec)
    try:
        yield
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]


with _only_the_folder_of("tensorflow"):
    from tensorflow.core.framework import types_pb2
    from tensorflow.core.framework.tensor_pb2 import TensorProto
    from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest
    from tensorflow_serving.apis.predict_pb2 import PredictRequest
    from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub
