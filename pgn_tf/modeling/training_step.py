"""The custom step behind `model.fit` and `model.evaluate`, on one device or many."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import keras
import tensorflow as tf

from pgn_tf.data.batching import Batch, trimmed
from pgn_tf.errors import InputError
from pgn_tf.modeling.objective import LOSS_TERMS
from pgn_tf.runtime import process
from pgn_tf.runtime.private_names import PrebuiltModel
from pgn_tf.text.vocabulary import PAD

STEP_METRICS = ("gradient_norm", "tokens")

Logs = dict[str, tf.Tensor]


class TrainingStep(PrebuiltModel):
    """A model that computes its own loss from a batch of ids.

    With XLA, one device runs the whole step as one program. Keras turns XLA off under a distribution strategy, but each
    replica's forward and backward pass is still compiled, and only the all-reduce and the update are not.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.means = [keras.metrics.Mean(name=name) for name in (*LOSS_TERMS, *STEP_METRICS)]
        self.uses_xla = False
        self._fuses_update = False

    def loss_terms(self, batch: Batch, training: bool, step: tf.Tensor | None) -> Logs:
        """Each of `LOSS_TERMS` for each row. `step` numbers this replica's step, to seed dropout."""
        raise NotImplementedError

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return list(self.means)

    def compile(self, optimizer: Any, jit_compile: bool | str = "auto", **kwargs: Any) -> None:
        for name in ("loss", "loss_weights", "metrics", "weighted_metrics"):
            if kwargs.get(name):
                raise InputError(f"This model computes its own loss and metrics, so compile() cannot take {name}.")
        graph, alone = not kwargs.get("run_eagerly"), self.distribute_strategy.num_replicas_in_sync == 1
        on_gpu = bool(tf.config.list_logical_devices("GPU"))
        self.uses_xla = graph and (on_gpu if jit_compile == "auto" else bool(jit_compile))
        # On a CPU the network is faster without XLA. The optimizer's many small ops are faster with it, as one loop.
        self._fuses_update = graph and alone and jit_compile == "auto" and not on_gpu
        super().compile(optimizer=optimizer, jit_compile=self.uses_xla and alone, **kwargs)
        self._asked_jit_compile = jit_compile
        unscaled: Any = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        if not alone and unscaled.gradient_accumulation_steps:
            raise InputError("Keras cannot use gradient_accumulation_steps on several devices. Raise batch_size.")
        with self.distribute_strategy.scope():
            if not self.optimizer.built:
                self.optimizer.build(self.trainable_variables)

    def get_compile_config(self) -> dict[str, Any]:
        """A saved "auto" is decided again on the machine that loads it."""
        config = super().get_compile_config()
        return config and config | {"jit_compile": self._asked_jit_compile}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """As in Keras. The dataset shuffles itself, so Keras is not asked to."""
        process.keep_freed_memory()
        return super().fit(*args, **{"shuffle": False, **kwargs})

    def train_step(self, batch: Batch) -> None:
        replica = tf.distribute.get_replica_context()
        replicas, index = replica.num_replicas_in_sync, tf.cast(replica.replica_id_in_sync_group, tf.int64)
        batch, real = self._prepared(batch)
        rows = replica.all_reduce("sum", tf.reduce_sum(real))
        step = tf.cast(self.optimizer.iterations, tf.int64) * replicas + index
        terms, gradients = _compiled(self._gradients, self.uses_xla and replicas > 1)(batch, real / rows, step)
        if replicas > 1:
            # Keras clips before it sums over replicas. Giving it the whole gradient on one replica and zeros on
            # the others makes it clip the global batch's gradient, as one device would.
            gradients = [g * tf.cast(index == 0, g.dtype) for g in replica.all_reduce("sum", gradients)]
        norm = self._update(gradients)

        good = tf.math.is_finite(replica.all_reduce("sum", norm))
        tokens = sum(tf.reduce_sum(tf.cast(ids != PAD, tf.float32)) for ids in (batch["source"], batch["target"]))
        self._record(terms, tf.where(good, real, 0.0))
        self._record({"gradient_norm": norm}, tf.cast(good & (index == 0), tf.float32))
        self._record({"tokens": tokens * replicas}, 1.0)

    def test_step(self, batch: Batch) -> None:
        batch, real = self._prepared(batch)
        alone = self.distribute_strategy.num_replicas_in_sync == 1
        self._record(_compiled(self.loss_terms, self.uses_xla and not alone)(batch, False, None), real)

    def make_train_function(self, force: bool = False) -> None:
        if force or self.train_function is None:  # type: ignore[has-type]
            self.train_function = self._loop(self.train_step, self.means)

    def make_test_function(self, force: bool = False) -> None:
        if force or self.test_function is None:  # type: ignore[has-type]
            self.test_function = self._loop(self.test_step, self.means[: len(LOSS_TERMS)])

    def _prepared(self, batch: Batch) -> tuple[Batch, tf.Tensor]:
        """The batch, and 1 for each row that is not padding."""
        if not isinstance(batch, dict):
            raise TypeError("Train and evaluate on `model.dataset(pairs)`.")
        if not self.uses_xla:
            batch = trimmed(batch)
        return batch, tf.cast(batch["target"][:, 0] != PAD, self.variable_dtype)

    def _gradients(self, batch: Batch, shares: tf.Tensor, step: tf.Tensor) -> tuple[Logs, list[tf.Tensor]]:
        with tf.GradientTape() as tape:
            terms = self.loss_terms(batch, True, step)
            loss = self.optimizer.scale_loss(tf.reduce_sum((terms["loss"] + terms["selection_loss"]) * shares))
        variables = [variable.value for variable in self.trainable_variables]
        gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
        return terms, [tf.convert_to_tensor(gradient) for gradient in gradients]

    def _update(self, gradients: list[tf.Tensor]) -> tf.Tensor:
        """Applies the gradients, or zeros if they are not finite, and returns their norm."""
        norm = tf.linalg.global_norm(gradients)
        # A loss-scaling optimizer has to see an overflow, so that it can lower its scale.
        if not isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer):
            given = gradients
            gradients = tf.cond(tf.math.is_finite(norm), lambda: given, lambda: [tf.zeros_like(g) for g in given])
        scale = self.optimizer.scale_loss(tf.ones_like(norm))
        _compiled(lambda g: self.optimizer.apply(g, self.trainable_variables), self._fuses_update)(gradients)
        return norm / scale

    def _record(self, values: Logs, weight: tf.Tensor | float) -> None:
        for mean in self.means:
            if mean.name in values:
                mean.update_state(tf.where(weight > 0, values[mean.name], 0.0), weight)

    def _loop(self, step: Callable[[Batch], None], means: list[Any]) -> Callable[[Iterator[Batch]], Logs]:
        def run(batch: Batch) -> Logs:
            self.distribute_strategy.run(tf.autograph.experimental.do_not_convert(step), (batch,))
            return {mean.name: mean.result() for mean in means}

        traced: dict[str, Any] = {}  # One trace serves a whole dataset. Keras would trace again for each width.

        def run_next(batches: Any) -> Logs:
            spec = batches.element_spec
            if (key := repr(spec)) not in traced:
                graph = tf.function(run, [spec], jit_compile=self.jit_compile, autograph=False)
                traced[key] = run if self.run_eagerly else graph
            logs = [traced[key](batch) for batch in islice(batches, self.steps_per_execution)]
            if not logs:
                raise StopIteration
            return logs[-1]

        return run_next


def _compiled(function: Callable[..., Any], xla: bool) -> Callable[..., Any]:
    return tf.function(function, jit_compile=True, autograph=False) if xla else function
