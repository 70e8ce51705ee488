"""Calls the server with the stock stubs alone: `pip install tensorflow-serving-api`, and no pgn_tf.

usage: python grpc_client.py HOST:PORT NAME TEXT...
"""

import sys

import grpc
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub


def summarize(address: str, name: str, texts: list[str]) -> list[str]:
    request = PredictRequest(model_spec={"name": name}, inputs={"text": tf.make_tensor_proto(texts, tf.string)})
    with grpc.insecure_channel(address) as channel:
        response = PredictionServiceStub(channel).Predict(request, timeout=30)
    return [summary.decode() for summary in response.outputs["summary"].string_val]


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    print(*summarize(sys.argv[1], sys.argv[2], sys.argv[3:]), sep="\n")
