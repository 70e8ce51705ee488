"""TensorFlow Serving's gRPC methods, for the local server."""

import functools
import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from grpc import ServicerContext
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceServicer
from tensorflow_serving.apis.predict_pb2 import PredictResponse
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceServicer

from pgn_tf.interface.signatures import DEFAULT_SIGNATURE
from pgn_tf.serving import wire
from pgn_tf.serving.dispatch import MOST_TEXTS, Dispatch, Refusal, invalid

LONGEST_RUN = 3600  # seconds. A call without a deadline says that it has centuries left.


def _with_status_codes(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def answer(self: Any, request: Any, context: ServicerContext) -> Any:
        try:
            return method(self, request, context)
        except Refusal as refusal:
            context.abort(refusal.code, str(refusal))

    return answer


class GrpcApi(PredictionServiceServicer, ModelServiceServicer):
    def __init__(self, dispatch: Dispatch) -> None:
        self.dispatch = dispatch

    @_with_status_codes
    def Predict(self, request: Any, context: ServicerContext) -> PredictResponse:
        version, export = self.dispatch.find(request.model_spec)
        # A tensor can claim a shape far larger than its message, and converting it would fill that shape.
        if any(math.prod(dim.size for dim in each.tensor_shape.dim) > MOST_TEXTS for each in request.inputs.values()):
            raise invalid(f"A call takes at most {MOST_TEXTS:,} texts. Send fewer.")
        try:
            inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        except (ValueError, TypeError) as error:
            raise invalid(f"An input is not a valid tensor: {error}") from None
        name, timeout = (
            request.model_spec.signature_name or DEFAULT_SIGNATURE,
            min(context.time_remaining(), LONGEST_RUN),
        )
        outputs = self.dispatch.predict(export, name, inputs, request.output_filter, timeout)
        spec = {"name": self.dispatch.name, "version": {"value": version}, "signature_name": name}
        return PredictResponse(model_spec=spec, outputs=wire.to_tensors(outputs))

    @_with_status_codes
    def GetModelMetadata(self, request: Any, context: ServicerContext) -> GetModelMetadataResponse:
        if set(request.metadata_field) != {"signature_def"}:
            raise invalid('The one metadata_field is "signature_def", and it is required.')
        version, export = self.dispatch.find(request.model_spec)
        response = GetModelMetadataResponse(model_spec={"name": self.dispatch.name, "version": {"value": version}})
        response.metadata["signature_def"].Pack(SignatureDefMap(signature_def=export.signatures))
        return response

    @_with_status_codes
    def GetModelStatus(self, request: Any, context: ServicerContext) -> GetModelStatusResponse:
        return self.dispatch.status(request.model_spec)
