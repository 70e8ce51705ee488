"""Arrays in the messages of TensorFlow Serving's protocol."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pgn_tf.interface.signatures import Arrays
from pgn_tf.serving.protocol import PredictRequest, TensorProto, types_pb2

# The types that the signatures use: for each, its NumPy type and the field that holds its values.
TYPES = {
    types_pb2.DT_STRING: (object, "string_val"),
    types_pb2.DT_FLOAT: (np.float32, "float_val"),
    types_pb2.DT_INT32: (np.int32, "int_val"),
    types_pb2.DT_BOOL: (bool, "bool_val"),
}


def to_tensors(arrays: Arrays) -> dict[str, TensorProto]:
    """`TensorProto`s with typed values, as the real server writes them. `tf.make_tensor_proto` would pack bytes."""
    tensors = {}
    for name, array in arrays.items():
        ((code, field),) = ((code, field) for code, (dtype, field) in TYPES.items() if array.dtype == dtype)
        shape = {"dim": [{"size": size} for size in array.shape]}
        tensors[name] = TensorProto(dtype=code, tensor_shape=shape, **{field: array.ravel().tolist()})
    return tensors


def to_arrays(tensors: Mapping[str, TensorProto]) -> Arrays:
    """Of a server's reply. An output of another type is one that this release does not know, and is left out."""
    arrays = {}
    for name, tensor in tensors.items():
        if tensor.dtype in TYPES:
            (dtype, field), packed = TYPES[tensor.dtype], tensor.tensor_content
            values = np.frombuffer(packed, dtype) if packed else np.array(getattr(tensor, field)[:], dtype)
            arrays[name] = values.reshape([dim.size for dim in tensor.tensor_shape.dim])
    return arrays


def predict_request(signature: str, inputs: Arrays, **model_spec: Any) -> PredictRequest:
    return PredictRequest(model_spec={"signature_name": signature, **model_spec}, inputs=to_tensors(inputs))
