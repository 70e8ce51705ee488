"""Running a pipeline's graphs from Python."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from pgn_tf.decoding.pipeline import Pipeline, Tensors
from pgn_tf.interface.signatures import Arrays
from pgn_tf.interface.workers import refuse_after_fork
from pgn_tf.pretrained.cache import StateCache


class Graphs:
    """Traces each graph once for all shapes, and again only when the model's config or calibration changes."""

    def __init__(self) -> None:
        self._traced: dict[Any, tuple[Pipeline, Any]] = {}
        self.cache: StateCache | None = None  # Training makes one, if the model has a pretrained encoder.

    def run(self, pipeline: Pipeline, graph: Callable[..., Tensors], spec: dict[str, Any], inputs: Arrays) -> Arrays:
        refuse_after_fork()
        key = (graph, pipeline.reader.config.sentences, *spec)  # Tuning goes back and forth between these rules.
        if key not in self._traced or self._traced[key][0] != pipeline:
            function = tf.function(lambda inputs: graph(pipeline, inputs), autograph=False)
            self._traced[key] = pipeline, function.get_concrete_function(spec)
        outputs = self._traced[key][1]({name: tf.constant(inputs[name], spec[name].dtype) for name in spec})
        return {name: tensor.numpy() for name, tensor in outputs.items()}
