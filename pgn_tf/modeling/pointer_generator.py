"""The summarizer as a Keras model."""

import hashlib
import json
import random
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from pgn_tf.config import DecodingOptions, ModelConfig, RunOptions, SamplingOptions, Sentences, TrainingConfig
from pgn_tf.data.batching import Batch, Examples
from pgn_tf.data.corpus import Corpus, Pairs, as_pairs
from pgn_tf.data.read_options import UNTRAINED
from pgn_tf.decoding.confidence import Calibration
from pgn_tf.decoding.graphs import Graphs
from pgn_tf.decoding.pipeline import SCORE_SPEC, Pipeline
from pgn_tf.errors import InputError, InputWarning
from pgn_tf.interface import signatures
from pgn_tf.interface.batches import BATCH_SIZE
from pgn_tf.interface.results import Result
from pgn_tf.interface.signatures import Arrays, Limits
from pgn_tf.interface.summarizer import Summarizer
from pgn_tf.interface.workers import Origin, refuse_after_fork, sendable
from pgn_tf.modeling import objective, stored_config
from pgn_tf.modeling.network import Network, TeacherForced
from pgn_tf.modeling.optimizers import OPTIMIZER_SETTINGS, make_optimizer
from pgn_tf.modeling.training_step import Logs, TrainingStep
from pgn_tf.planning.plan import make_plan, with_preset
from pgn_tf.pretrained.cache import StateCache
from pgn_tf.pretrained.checkpoint import Checkpoint
from pgn_tf.pretrained.encoder import EncoderSpec
from pgn_tf.runtime import process
from pgn_tf.storage.files import atomic
from pgn_tf.text.ranker import Ranker
from pgn_tf.text.reader import Reader
from pgn_tf.text.vocabulary import Vocabulary

LIMITS = Limits(beam_size=1000, max_length=1000)


@keras.saving.register_keras_serializable("pgn_tf")
class PointerGenerator(TrainingStep, Summarizer):
    """A pointer-generator with its tokenizer, vocabulary and decoding defaults.

    Attributes:
        decoding: The search's default options, which you may replace.
        calibration: What gives each summary its confidence. It is None until `CalibrateConfidence` has run.
        columns: The columns that it was trained on, which it also prefers in a table to summarize.
        given: The names of the settings that the caller chose. They are never ignored, and never tuned.

    Example:
        model = PointerGenerator.from_pairs(pairs, steps=1000)
        model.compile()
        model.fit(**Recipe(model, pairs, dev, steps=1000).fit_arguments())
        model.summarize(["..."], beam_size=4)
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        config: ModelConfig | None = None,
        training_config: TrainingConfig | None = None,
        decoding: DecodingOptions | None = None,
        given: Collection[str] | None = None,
        ranker: Ranker | None = None,
        pretrained: EncoderSpec | None = None,
        **kwargs: Any,
    ) -> None:
        refuse_after_fork()
        config, training_config = config or ModelConfig(), training_config or TrainingConfig()
        decoding = decoding or DecodingOptions()
        if training_config.precision != "float32":
            kwargs.setdefault("dtype", training_config.precision)
        super().__init__(**{"name": "pointer_generator", **kwargs})
        generator_size = min(config.generator_size, len(vocabulary)) if config.pointer else len(vocabulary)
        if config.rank_passages != bool(ranker):
            raise InputError("A model has rank_passages just when it has a ranker, which from_pairs learns.")
        if bool(config.pretrained) != bool(pretrained):
            raise InputError("The setting pretrained needs from_pairs, which loads the encoder.")
        self.vocabulary, self.ranker, self.pretrained = vocabulary, ranker, pretrained
        self.config = config.replace(vocabulary_size=len(vocabulary), generator_size=generator_size)
        self.training_config = training_config
        self.decoding = decoding
        self.calibration: Calibration | None = None
        self.columns = UNTRAINED
        self.origin: Origin | None = None
        self.given = frozenset(training_config.model_fields_set | decoding.model_fields_set if given is None else given)
        with _seeded(training_config.seed):
            self.network = Network(self.config, pretrained, dtype=self.dtype_policy, name="network")
        self._graphs = Graphs()
        self.set_sentences(config.sentences)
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
        process.keep_freed_memory()
        budget = RunOptions.parse({"minutes": minutes, "steps": steps})
        given = with_preset(preset, settings)
        pairs = as_pairs(pairs)
        checkpoint = Checkpoint(given["pretrained"]) if given.get("pretrained") else None
        plan = make_plan(pairs, given, words, budget, checkpoint.spec if checkpoint else None)
        model = cls(plan.vocabulary, plan.config, plan.training, plan.decoding, given, plan.ranker, plan.pretrained)
        if checkpoint and model.network.pretrained is not None:
            checkpoint.load_into(model.network.pretrained.bert)
        model.columns = pairs.columns if isinstance(pairs, Corpus) else UNTRAINED
        return model

    @property
    def reader(self) -> Reader:
        return Reader(self.vocabulary, self.config, self.ranker, self.pretrained.splitter if self.pretrained else None)

    @property
    def words(self) -> frozenset[str]:
        """The vocabulary, as looked up."""
        return self.vocabulary.words

    def settings(self) -> dict[str, Any]:
        """Every setting, by the name that `from_pairs` takes."""
        groups = (self.config, self.training_config, self.decoding)
        return {name: value for group in groups for name, value in group.model_dump(mode="json").items()}

    # Training

    def examples(self, pairs: Pairs) -> Examples:
        if self.network.pretrained is not None and not self._graphs.cache:
            self._graphs.cache = StateCache(self.network.pretrained)
        return Examples(as_pairs(pairs, self.columns), self.reader, self._graphs.cache)

    def dataset(self, pairs: Pairs, batch_size: int | None = None) -> tf.data.Dataset:
        """Batches for `fit` and `evaluate`, shuffled anew for each epoch."""
        training = self.training_config if batch_size is None else self.training_config.replace(batch_size=batch_size)
        examples = self.examples(pairs)
        if examples.skipped:
            warnings.warn(
                f"Skipped {examples.skipped:,} pairs with an empty source or target.", InputWarning, stacklevel=2
            )
        return examples.epochs(training.batch_size, training.seed)

    def compile(self, optimizer: Any = None, jit_compile: bool | str = "auto", **kwargs: Any) -> None:
        """Takes any Keras optimizer, or makes the one in `training_config`. By default a GPU uses XLA."""
        is_foreign = optimizer is not None and optimizer is not getattr(self, "optimizer", None)
        if is_foreign and (ignored := self.given & OPTIMIZER_SETTINGS):
            raise InputError(
                f"The model's setting {min(ignored)} would not reach this optimizer. Set it there instead."
            )
        with self.distribute_strategy.scope():
            super().compile(optimizer or make_optimizer(self.training_config), jit_compile, **kwargs)
        if is_foreign and (rate := float(np.array(self.optimizer.learning_rate))) > 0:  # `Schedule` reads it here.
            self.training_config = self.training_config.replace(learning_rate=rate)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """A saved optimizer has the rate of its latest step, which must not replace the model's highest."""
        training_config = self.training_config
        super().compile_from_config(config)
        self.training_config = training_config

    def fit(self, *args: Any, callbacks: Any = None, **kwargs: Any) -> keras.callbacks.History:
        """As in Keras, but refuses a setting that only a callback can apply, unless that callback is there."""
        training = self.training_config
        needed = {"schedule": "Schedule"} if "schedule" in self.given and training.schedule == "decay" else {}
        if training.coverage_from is not None and ("coverage_from" in self.given or not self.config.coverage):
            needed["coverage_from"] = "CoverageSwitch"
        applied = {getattr(callback, "applies", None) for callback in getattr(callbacks, "callbacks", callbacks or ())}
        for name in needed.keys() - applied:
            raise InputError(f"The setting {name} needs the callback pgn_tf.{needed[name]}, which pgn_tf.Recipe adds.")
        self.calibration = None  # It was fitted to the weights that are about to change.
        return super().fit(*args, callbacks=callbacks, **kwargs)

    def call(self, batch: Batch, training: bool = False, seed: tf.Tensor | None = None) -> TeacherForced:
        inputs = (batch["source"], batch["features"], batch["target"], batch.get("pretrained"))
        return self.network(*inputs, training=training, seed=seed)

    def loss_terms(self, batch: Batch, training: bool, step: tf.Tensor | None) -> Logs:
        seed = None if step is None else tf.stack([tf.constant(self.training_config.seed, tf.int64), step])
        return objective.loss_terms(self(batch, training=training, seed=seed), batch, self.config)

    def set_coverage(self, enabled: bool) -> None:
        """Switches coverage and its loss, even during `fit`. Weights and optimizer state stay as they are."""
        self.config = self.config.replace(coverage=enabled)
        self.network.cell.attention.use_coverage = enabled
        self.make_train_function(force=True)
        self.make_test_function(force=True)

    # Decoding: `summarize`, `decode` and `score` come from `Summarizer`.

    def set_sentences(self, rule: Sentences) -> None:
        """Changes the setting `sentences`, which needs no training."""
        if rule != "free" and not (self.config.safeguards and self.config.pointer):
            raise InputError("Option sentences needs a model with the pointer and the safeguards.")
        self.config = self.config.replace(sentences=rule)

    def pipeline(self, limits: Limits = LIMITS) -> Pipeline:
        return Pipeline(self.network, self.reader, self.calibration, limits)

    def run_signature(self, signature: str, inputs: Arrays) -> Arrays:
        if signature == signatures.SCORE_SIGNATURE:
            return self._graphs.run(self.pipeline(), Pipeline.score, SCORE_SPEC, inputs)
        outputs = self.run_search(inputs)
        return {name: outputs[name] for name in signatures.OUTPUTS[signature]}

    def run_search(self, inputs: Arrays, use_cache: bool = False) -> Arrays:
        """All that `Pipeline.decode` returns. An option that `inputs` lack is the model's own.

        `use_cache` takes a pretrained encoder's states from those that training has kept.
        """
        return self._graphs.search(self.pipeline(), inputs, self.decoding, use_cache)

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

        def answer(inputs: Arrays, rows: list[int]) -> Arrays:
            indices = [first_index + row for row in rows]
            outputs = self._graphs.sample(self.pipeline(), inputs, self.decoding, sampling, indices)
            return {name: outputs[name] for name in signatures.OUTPUTS["origins"]}

        return self._results("origins", texts, batch_size, rest | {"beam_size": 1, "n_best": 1}, answer)

    # Storing

    def export(
        self,
        filepath: str | PathLike[str],
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        *,
        xla: bool = False,
    ) -> None:
        """Writes a SavedModel for TensorFlow Serving to a new folder, such as "models/pgn/1".

        `format` and `verbose` are as in Keras. `xla` makes an export that needs a server with XLA turned on.
        """
        from pgn_tf.serving.export import export

        if format != "tf_saved_model":
            raise InputError(
                f"Cannot export as {format!r}: the one format is 'tf_saved_model'. For XLA, pass xla=True."
            )
        export(self, Path(filepath), xla)
        if verbose:
            print(f"Exported to {filepath}.")

    def save(self, filepath: str | PathLike[str], overwrite: bool = True, **kwargs: Any) -> None:
        """As in Keras, but a failed save leaves an earlier file whole."""
        path = Path(filepath)
        if path.suffix != ".keras":
            raise InputError(f"Cannot save to {path}: the name must end in .keras. For a SavedModel, use export().")
        if path.exists() and not overwrite:
            raise FileExistsError(path)
        with atomic(path) as draft:
            super().save(draft, **kwargs)

    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps(self.get_config()).encode())
        for weights in self.network.get_weights():
            digest.update(weights.tobytes())
        return digest.hexdigest()

    def __reduce__(self) -> Any:
        """A model goes to another process as its path. One that has no file, or has changed since, goes whole."""
        is_as_stored = self.origin and self.origin.digest == self.digest()
        return sendable(self.origin if is_as_stored else None, super().__reduce__)

    def get_config(self) -> dict[str, Any]:
        return stored_config.config_of(self)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return stored_config.restored(cls, config)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seeds `random`, from which Keras's initializers take their seeds, and then restores the caller's state."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
