"""Running a pipeline's graphs from Python."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from pgn_tf.config import DecodingOptions, SamplingOptions
from pgn_tf.decoding.options import defaults_input, uses_rare_options
from pgn_tf.decoding.pipeline import LEAN_SPEC, SEARCH_SPEC, TEXT_SPEC, Pipeline, Tensors
from pgn_tf.decoding.search.sampling import sample
from pgn_tf.interface.signatures import UNSET, Arrays
from pgn_tf.interface.workers import refuse_after_fork
from pgn_tf.pretrained.cache import StateCache

SAMPLING_SPEC = {
    "uniforms": tf.TensorSpec([None, None], tf.float64),
    "temperature": tf.TensorSpec([], tf.float32),
    "top_k": tf.TensorSpec([], tf.int32),
    "top_p": tf.TensorSpec([], tf.float32),
}


class Graphs:
    """Traces each graph once for all shapes, and again only when the model's config or calibration changes."""

    def __init__(self) -> None:
        self._traced: dict[Any, tuple[Pipeline, Any]] = {}
        self.cache: StateCache | None = None  # Training makes one, if the model has a pretrained encoder.

    def run(self, pipeline: Pipeline, graph: Callable[..., Tensors], spec: dict[str, Any], inputs: Arrays) -> Arrays:
        refuse_after_fork()
        tensors = {name: tf.constant(inputs[name], spec[name].dtype) for name in spec}
        if tf.config.functions_run_eagerly():
            return {name: tensor.numpy() for name, tensor in graph(pipeline, tensors).items()}
        key = (graph, pipeline.reader.config.sentences, *spec)  # Tuning goes back and forth between these rules.
        if key not in self._traced or self._traced[key][0] != pipeline:
            function = tf.function(lambda inputs: graph(pipeline, inputs), autograph=False)
            self._traced[key] = pipeline, function.get_concrete_function(spec)
        outputs = self._traced[key][1](tensors)
        return {name: tensor.numpy() for name, tensor in outputs.items()}

    def search(self, pipeline: Pipeline, inputs: Arrays, defaults: DecodingOptions, use_cache: bool) -> Arrays:
        unset = {name: np.repeat(value, len(inputs["text"])) for name, value in UNSET.items()}
        spec = SEARCH_SPEC if uses_rare_options(inputs, defaults) else LEAN_SPEC
        if use_cache and self.cache:
            pieces = self.run(pipeline, Pipeline.pieces, TEXT_SPEC, inputs)
            texts = np.split(pieces["values"], pieces["splits"][1:-1])
            inputs = inputs | {"pretrained": self.cache.padded(texts, (len(texts), int(pieces["width"])))}
            spec = spec | {"pretrained": tf.TensorSpec([None, None, self.cache.width], tf.float16)}
        return self.run(pipeline, Pipeline.decode, spec, unset | inputs | defaults_input(defaults))

    def sample(
        self,
        pipeline: Pipeline,
        inputs: Arrays,
        defaults: DecodingOptions,
        sampling: SamplingOptions,
        indices: list[int],
    ) -> Arrays:
        """Each text's random numbers follow from the seed and its entry in `indices`."""
        generators = [np.random.default_rng([sampling.seed, index]) for index in indices]
        inputs = inputs | sampling.model_dump(exclude={"seed"}) | defaults_input(defaults)
        inputs["uniforms"] = np.array([generator.random(pipeline.limits.max_length + 1) for generator in generators])
        return self.run(pipeline, _sample, SEARCH_SPEC | SAMPLING_SPEC, inputs)


def _sample(pipeline: Pipeline, inputs: Tensors) -> Tensors:
    return pipeline.decode(inputs, partial(sample, **{name: inputs[name] for name in SAMPLING_SPEC}))
