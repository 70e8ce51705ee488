"""The callback that gives a trained model its confidence."""

import warnings
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np

from pgn_tf.decoding.confidence import Calibration, Evidence
from pgn_tf.errors import InputWarning
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.training.dev_search import rounds_until, search
from pgn_tf.training.schedule import Schedule
from pgn_tf.training.split import dev_sample, with_alternatives

FEWEST_PAIRS = 20


class CalibrateConfidence(keras.callbacks.Callback):
    """When training ends, summarizes `dev` and fits the model's confidence to the ROUGE-1 that it scores.

    Args:
        schedule: The `Schedule` of the same `fit`. If its minutes run out, only part of `dev` is used.
        dev: At least 20 pairs that the model was not trained on. At most 1,000 are used.
    """

    def __init__(self, schedule: Schedule, dev: Iterable[tuple[str, str]]) -> None:
        super().__init__()
        self.schedule, self.dev = schedule, dev_sample(dev)

    @property
    def has_enough_pairs(self) -> bool:
        return len(self.dev) >= FEWEST_PAIRS

    def on_train_end(self, logs: Any = None) -> None:
        if not self.has_enough_pairs:
            message = f"The model has no confidence: that needs {FEWEST_PAIRS} dev pairs that it was not trained on."
            warnings.warn(message, InputWarning, stacklevel=1)
        elif self.schedule.is_chief:
            self.model.calibration = calibrate(self.model, self.dev, self.schedule.deadline)


def calibrate(model: PointerGenerator, dev: list[tuple[str, str]], deadline: float) -> Calibration:
    outcomes = [search(model, part) for part in rounds_until(deadline, list(with_alternatives(dev)))]
    evidence = Evidence(*map(np.concatenate, zip(*(outcome.evidence for outcome in outcomes), strict=True)))
    return Calibration.fit(evidence, np.concatenate([outcome.scores[:, 0] for outcome in outcomes]) / 100)
