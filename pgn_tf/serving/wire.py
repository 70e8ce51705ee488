"""Arrays in the messages of TensorFlow Serving's protocol."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from pgn_tf.interface.signatures import Arrays

FIELDS = {tf.string: "string_val", tf.float32: "float_val", tf.int32: "int_val", tf.bool: "bool_val"}


def to_tensors(arrays: Arrays) -> dict[str, TensorProto]:
    """`TensorProto`s with typed values, as the real server writes them. `tf.make_tensor_proto` would pack bytes."""
    tensors = {}
    for name, array in arrays.items():
        dtype = tf.as_dtype(array.dtype)
        shape = {"dim": [{"size": size} for size in array.shape]}
        values = {FIELDS[dtype]: array.ravel().tolist()}
        tensors[name] = TensorProto(dtype=dtype.as_datatype_enum, tensor_shape=shape, **values)
    return tensors


def to_arrays(tensors: Mapping[str, TensorProto]) -> Arrays:
    return {name: tf.make_ndarray(tensor) for name, tensor in tensors.items()}


def predict_request(signature: str, inputs: Arrays, **model_spec: Any) -> PredictRequest:
    return PredictRequest(model_spec={"signature_name": signature, **model_spec}, inputs=to_tensors(inputs))
