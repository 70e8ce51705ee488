"""Arrays in the messages of TensorFlow Serving's protocol."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from pgn_tf.signatures import Arrays

# By default gRPC receives at most 4 MiB, which is about ten attention maps.
LARGE_MESSAGES = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]


def to_tensors(arrays: Arrays) -> dict[str, Any]:
    return {name: tf.make_tensor_proto(array) for name, array in arrays.items()}


def to_arrays(tensors: Mapping[str, Any]) -> Arrays:
    return {name: tf.make_ndarray(tensor) for name, tensor in tensors.items()}


def predict_request(signature: str, inputs: Arrays, **model_spec: Any) -> PredictRequest:
    return PredictRequest(model_spec={"signature_name": signature, **model_spec}, inputs=to_tensors(inputs))
