"""The callback that ends training on the model's own best summaries (Kim and Rush's sequence-level interpolation).

A model of few pairs cannot write most of its references, but one of its own candidates is often close to them.
"""

import math
import time
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from pgn_tf.data.corpus import Pairs, rereadable
from pgn_tf.evaluation.rouge_scores import score_each
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.training.dev_search import Example, is_surely_positive, outputs_of, rounds_until, search, to_compare_on
from pgn_tf.training.schedule import LONG_TARGET, Schedule
from pgn_tf.training.split import dev_sample, with_alternatives

CANDIDATES = 8
MOST_TEXTS = 2500
SEARCH_SHARE = 0.6  # of the time; the rest is for the steps
PASSES, FEWEST_STEPS, RATE_SHARE = 2, 25, 0.5
SHARE_OF_MINUTES, MOST_SECONDS = 0.2, 120
FEWEST_SECONDS = 15  # With less time, it is skipped.
SHORTEST_BUDGET_SECONDS = 120


class SelfTrained(NamedTuple):
    texts: int
    before: float  # ROUGE-1 on dev
    after: float
    is_kept: bool


class SelfTrain(keras.callbacks.Callback):
    """When training ends, summarizes its sources, and trains briefly on the candidates that are nearest the targets.

    Args:
        schedule: The `Schedule` of the same `fit`. For a small corpus, a fifth of its minutes is set aside.
        pairs: The training pairs. At most 2,500 are used.
        dev: Pairs that the model was not trained on. If its ROUGE on them surely falls, the earlier weights stay.

    It does nothing with a budget in steps, a constant rate, long summaries or several workers.
    """

    def __init__(self, schedule: Schedule, pairs: Pairs, dev: Pairs) -> None:
        super().__init__()
        self.schedule, self.pairs = schedule, rereadable(pairs)
        self.dev = to_compare_on(dev_sample(dev))
        self.is_small = not any(islice(self.pairs, MOST_TEXTS, None))
        self.outcome: SelfTrained | None = None

    def set_model(self, model: keras.Model) -> None:
        super().set_model(model)
        self.is_wanted = (
            bool(self.dev)
            and not self.schedule.steps
            and model.training_config.schedule == "decay"
            and model.config.sentences == "free"
            and model.config.max_target_length < LONG_TARGET
            and not isinstance(model.distribute_strategy, tf.distribute.MultiWorkerMirroredStrategy)
        )
        if self.is_wanted and self.is_small and SHORTEST_BUDGET_SECONDS <= self.schedule.seconds < math.inf:
            self.schedule.self_training_seconds = min(SHARE_OF_MINUTES * self.schedule.seconds, MOST_SECONDS)

    def on_train_end(self, logs: Any = None) -> None:
        model, progress, deadline = self.model, self.schedule.progress, self.schedule.self_training_deadline
        is_new = progress.tuned_step != (progress.best_step or progress.step)
        if not (self.is_wanted and is_new and time.monotonic() + FEWEST_SECONDS < deadline):
            return
        weights, before = model.network.get_weights(), search(model, self.dev).scores
        examples = list(with_alternatives(dev_sample(self.pairs, MOST_TEXTS)))
        pairs = nearest_candidates(model, examples, (1 - SEARCH_SHARE) * time.monotonic() + SEARCH_SHARE * deadline)
        if not pairs or time.monotonic() > deadline:
            return
        _train(model, pairs, deadline)
        after = search(model, self.dev).scores
        if is_worse := is_surely_positive((before - after).mean(1)):
            model.network.set_weights(weights)
        self.outcome = SelfTrained(len(pairs), before[:, 0].mean(), after[:, 0].mean(), not is_worse)


def nearest_candidates(model: PointerGenerator, examples: Sequence[Example], deadline: float) -> list[tuple[str, str]]:
    """Each source with that one of its summaries which has the best ROUGE, for as many as there is time for."""
    own, pairs = model.decoding, []
    model.decoding = own.replace(beam_size=CANDIDATES, n_best=CANDIDATES, length_penalty=max(own.length_penalty, 1))
    try:
        for part in rounds_until(deadline, examples):
            for (source, targets), (found,) in zip(part, outputs_of(model, part, ["n_best_summaries"]), strict=True):
                if candidates := [summary.decode() for summary in found if summary]:
                    scores = score_each(candidates, [targets] * len(candidates))
                    pairs.append((source, candidates[scores.mean(1).argmax()]))
    finally:
        model.decoding = own
    return pairs


def _train(model: PointerGenerator, pairs: list[tuple[str, str]], deadline: float) -> None:
    """The rate falls to zero by the last step or by the deadline, whichever comes first."""
    training, examples = model.training_config, model.examples(pairs)
    steps = max(PASSES * examples.steps_per_epoch(training.batch_size), FEWEST_STEPS)
    dataset = examples.stream(training.batch_size, training.seed, 0)
    batches, began = iter(model.distribute_strategy.experimental_distribute_dataset(dataset)), time.monotonic()
    for step in range(0, steps, model.steps_per_execution):
        if (used := max(step / steps, (time.monotonic() - began) / max(deadline - began, 1e-9))) >= 1:
            break
        model.optimizer.learning_rate = RATE_SHARE * training.learning_rate * (1 - used)
        model.train_function(batches)  # A second `fit` would replace the history of the one that is ending.
