"""The summarizer as a Keras model."""

import random
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from pgn_tf.config import DecodingOptions, ModelConfig, RunOptions, SamplingOptions, TrainingConfig
from pgn_tf.data.batching import Batch, Examples
from pgn_tf.data.chunks import Pairs
from pgn_tf.decoding.pipeline import DECODE_SPEC, SCORE_SPEC, Pipeline, Tensors
from pgn_tf.decoding.search.sampling import sample
from pgn_tf.errors import InputError, check_format_version
from pgn_tf.interface import signatures
from pgn_tf.interface.results import Result
from pgn_tf.interface.signatures import Arrays, Limits
from pgn_tf.interface.summarizer import BATCH_SIZE, Summarizer, checked_results, checked_texts, in_batches
from pgn_tf.modeling import losses
from pgn_tf.modeling.network import Network, TeacherForced
from pgn_tf.modeling.optimizers import make_optimizer
from pgn_tf.modeling.training_step import Logs, TrainingStep
from pgn_tf.planning.plan import make_plan, with_preset
from pgn_tf.runtime import process
from pgn_tf.storage.files import atomic
from pgn_tf.text.vocabulary import PAD, Vocabulary

FORMAT_VERSION = 1
SELECTION_WEIGHT = 3.0
LIMITS = Limits(beam_size=1000, max_length=1000)
SAMPLING_SPEC = {
    "uniforms": tf.TensorSpec([None, None], tf.float64),
    "temperature": tf.TensorSpec([], tf.float32),
    "top_k": tf.TensorSpec([], tf.int32),
    "top_p": tf.TensorSpec([], tf.float32),
}


@keras.saving.register_keras_serializable("pgn_tf")
class PointerGenerator(TrainingStep, Summarizer):
    """A pointer-generator with its tokenizer, vocabulary and decoding defaults.

    Example:
        model = PointerGenerator.from_pairs(pairs)
        model.compile()
        model.fit(model.dataset(pairs), epochs=3)
        model.summarize(["..."], beam_size=4)
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        config: ModelConfig | None = None,
        training_config: TrainingConfig | None = None,
        decoding: DecodingOptions | None = None,
        **kwargs: Any,
    ) -> None:
        config, training_config = config or ModelConfig(), training_config or TrainingConfig()
        if training_config.precision != "float32":
            kwargs.setdefault("dtype", training_config.precision)
        super().__init__(**{"name": "pointer_generator", **kwargs})
        process.keep_freed_memory()
        generator_size = min(config.generator_size, len(vocabulary)) if config.pointer else len(vocabulary)
        self.vocabulary = vocabulary
        self.config = config.replace(vocabulary_size=len(vocabulary), generator_size=generator_size)
        self.training_config = training_config
        self.decoding = decoding or DecodingOptions()
        with _seeded(training_config.seed):
            self.network = Network(self.config, dtype=self.dtype_policy, name="network")
        self._graphs = _Graphs()
        self.built = True

    @classmethod
    def from_pairs(
        cls,
        pairs: Pairs,
        preset: str | None = None,
        words: Sequence[str] | None = None,
        minutes: float | None = None,
        steps: int | None = None,
        **settings: Any,
    ) -> Self:
        """A new model whose vocabulary and settings suit `pairs`.

        `settings` are fields of `ModelConfig`, `TrainingConfig` and `DecodingOptions`, and override the preset's.
        `words`, commonest first, takes the place of the words counted in `pairs`.
        `minutes` or `steps` says how long you mean to train; by default, for many epochs.
        """
        process.keep_freed_memory()  # before TensorFlow starts its threads, which would each take an arena
        budget = RunOptions.parse({"minutes": minutes, "steps": steps})
        plan = make_plan(pairs, with_preset(preset, settings), words, budget)
        return cls(plan.vocabulary, plan.config, plan.training, plan.decoding)

    @property
    def words(self) -> frozenset[str]:
        """The vocabulary, as looked up."""
        return self.vocabulary.words

    def settings(self) -> dict[str, Any]:
        """Every setting, by the name that `from_pairs` takes."""
        groups = (self.config, self.training_config, self.decoding)
        return {name: value for group in groups for name, value in group.model_dump(mode="json").items()}

    # Training

    def dataset(self, pairs: Pairs, batch_size: int | None = None) -> tf.data.Dataset:
        """Batches for `fit` and `evaluate`, shuffled anew for each epoch."""
        training = self.training_config if batch_size is None else self.training_config.replace(batch_size=batch_size)
        examples = Examples(pairs, self.vocabulary, self.config)
        if examples.skipped:
            warnings.warn(f"Skipped {examples.skipped:,} pairs with an empty source or target.", stacklevel=2)
        return examples.epochs(training.batch_size, training.seed)

    def compile(self, optimizer: Any = None, jit_compile: bool | str = "auto", **kwargs: Any) -> None:
        """Takes any Keras optimizer, or makes the one in `training_config`. By default a GPU uses XLA."""
        with self.distribute_strategy.scope():
            super().compile(optimizer or make_optimizer(self.training_config), jit_compile, **kwargs)

    def call(self, batch: Batch, training: bool = False, seed: tf.Tensor | None = None) -> TeacherForced:
        return self.network(batch["source"], batch["features"], batch["target"], training=training, seed=seed)

    def loss_terms(self, batch: Batch, training: bool, step: tf.Tensor | None) -> Logs:
        seed = None if step is None else tf.stack([tf.constant(self.training_config.seed, tf.int64), step])
        forced = self(batch, training=training, seed=seed)
        mean = partial(losses.mean_over_steps, mask=batch["target"] != PAD)
        log_likelihood, coverage_loss = mean(forced.log_probs), mean(losses.coverage_loss(forced.attention))
        weight = self.config.coverage_weight if self.config.coverage else 0
        selection_loss = tf.zeros_like(log_likelihood)
        if forced.selection is not None:
            errors = losses.selection_loss(forced.selection, batch["source"], batch["target"])
            selection_loss = SELECTION_WEIGHT * losses.mean_over_steps(errors, batch["source"] != PAD)
        return {
            "loss": weight * coverage_loss - log_likelihood if weight else -log_likelihood,
            "log_likelihood": log_likelihood,
            "coverage_loss": coverage_loss,
            "selection_loss": selection_loss,
            "p_gen": mean(forced.p_gen),
        }

    def set_coverage(self, enabled: bool) -> None:
        """Switches coverage and its loss, even during `fit`. Weights and optimizer state stay as they are."""
        self.config = self.config.replace(coverage=enabled)
        self.network.cell.attention.use_coverage = enabled
        self.make_train_function(force=True)
        self.make_test_function(force=True)

    # Decoding: `summarize`, `decode` and `score` come from `Summarizer`.

    def pipeline(self, limits: Limits = LIMITS, xla: bool = False) -> Pipeline:
        return Pipeline(self.network, self.vocabulary, self.config, self.decoding, limits, xla)

    def run_signature(self, signature: str, inputs: Arrays) -> Arrays:
        if signature == signatures.SCORE_SIGNATURE:
            return self._graphs.run(self.pipeline(), Pipeline.score, SCORE_SPEC, inputs)
        unset = {name: np.repeat(value, len(inputs["text"])) for name, value in signatures.UNSET.items()}
        outputs = self._graphs.run(self.pipeline(), Pipeline.decode, DECODE_SPEC, unset | inputs)
        return {name: outputs[name] for name in signatures.OUTPUTS[signature]}

    def sample(
        self, texts: Iterable[str], *, batch_size: int = BATCH_SIZE, first_index: int = 0, **options: Any
    ) -> list[Result]:
        """A random summary of each text. `options` are fields of `SamplingOptions` and `DecodingOptions`.

        A text's draw depends on the seed and on its index, counted from `first_index`, and not on its batch.
        """
        sampling = SamplingOptions.parse(SamplingOptions.pick(options))
        rest = {name: value for name, value in options.items() if name not in SamplingOptions.model_fields}
        if ranking := {"beam_size", "n_best", "length_penalty", "coverage_penalty", "omission_penalty"} & rest.keys():
            raise InputError(f"Option {min(ranking)} belongs to beam search, and has no meaning when sampling.")
        values = signatures.option_values(rest | {"beam_size": 1, "n_best": 1})
        sources = checked_texts(texts)

        def run(rows: list[int]) -> list[Result]:
            batch = [sources[row] for row in rows]
            generators = [np.random.default_rng([sampling.seed, first_index + row]) for row in rows]
            inputs = signatures.request("origins", batch, values) | sampling.model_dump(exclude={"seed"})
            inputs["uniforms"] = np.array([generator.random(LIMITS.max_length + 1) for generator in generators])
            outputs = self._graphs.run(self.pipeline(), _sample, DECODE_SPEC | SAMPLING_SPEC, inputs)
            return checked_results(batch, {name: outputs[name] for name in signatures.OUTPUTS["origins"]})

        return in_batches(run, [len(source) for source in sources], batch_size)

    # Storing

    def export(self, filepath: str | PathLike[str], xla: bool = False) -> None:
        """Writes a SavedModel for TensorFlow Serving to a new folder, such as "models/pgn/1"."""
        from pgn_tf.serving.export import export

        export(self, Path(filepath), xla)

    def save(self, filepath: str | PathLike[str], overwrite: bool = True, **kwargs: Any) -> None:
        """As in Keras, but a failed save leaves an earlier file whole."""
        path = Path(filepath)
        if path.suffix != ".keras":
            raise InputError(f"Cannot save to {path}: the name must end in .keras. For a SavedModel, use export().")
        if path.exists() and not overwrite:
            raise FileExistsError(path)
        with atomic(path) as draft:
            super().save(draft, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "dtype": self.dtype_policy.name,
            "vocabulary": self.vocabulary.get_config(),
            "model": self.config.model_dump(mode="json"),
            "training": self.training_config.model_dump(mode="json"),
            "decoding": self.decoding.model_dump(mode="json"),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        check_format_version("This model", config["format_version"], FORMAT_VERSION)
        return cls(
            Vocabulary.from_config(config["vocabulary"]),
            ModelConfig.parse(config["model"]),
            TrainingConfig.parse(config["training"]),
            DecodingOptions.parse(config["decoding"]),
            name=config["name"],
            dtype=config["dtype"],
        )


class _Graphs:
    """Traces each graph once for all shapes, and again only when the model's settings change."""

    def __init__(self) -> None:
        self._traced: dict[Any, tuple[Pipeline, Any]] = {}

    def run(self, pipeline: Pipeline, graph: Callable[..., Tensors], spec: dict[str, Any], inputs: Arrays) -> Arrays:
        if graph not in self._traced or self._traced[graph][0] != pipeline:
            function = tf.function(lambda inputs: graph(pipeline, inputs), autograph=False)
            self._traced[graph] = pipeline, function.get_concrete_function(spec)
        outputs = self._traced[graph][1]({name: tf.constant(inputs[name], spec[name].dtype) for name in spec})
        return {name: tensor.numpy() for name, tensor in outputs.items()}


def _sample(pipeline: Pipeline, inputs: Tensors) -> Tensors:
    return pipeline.decode(inputs, partial(sample, **{name: inputs[name] for name in SAMPLING_SPEC}))


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras's initializers take their seeds from `random`, whose state belongs to the caller."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
