"""The callback that gives a trained model its confidence."""

import time
import warnings
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np

from pgn_tf.decoding.confidence import Calibration, Evidence
from pgn_tf.errors import InputWarning
from pgn_tf.evaluation.rouge_scores import score_each
from pgn_tf.interface.batches import in_batches, texts_that_fit
from pgn_tf.interface.signatures import text_array
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.training.schedule import Schedule
from pgn_tf.training.split import dev_sample

FEWEST_PAIRS = 20
ROUND_PAIRS = 125  # The clock is read after each round of about this many.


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
    rounds, rows = -(-len(dev) // ROUND_PAIRS), []
    for first in range(rounds):
        began = time.monotonic()
        rows += _observe(model, dev[first::rounds])
        if first and 2 * time.monotonic() - began > deadline:  # The first round may include tracing, so it is no guide.
            break
    signs, familiarity, rouge1 = map(np.array, zip(*rows, strict=True))
    return Calibration.fit(Evidence(signs, familiarity), rouge1)


def _observe(model: PointerGenerator, pairs: list[tuple[str, str]]) -> list[tuple[Any, ...]]:
    """For each pair, the fields of its `Evidence`, and then its summary's ROUGE-1 from 0 to 1."""

    def run(rows: list[int]) -> list[tuple[Any, ...]]:
        outputs = model.run_search({"text": text_array([pairs[row][0] for row in rows])})
        scores = score_each([summary.decode() for summary in outputs["summary"]], [[pairs[row][1]] for row in rows])
        return list(zip(*(outputs[name] for name in Evidence._fields), scores[:, 0] / 100, strict=True))

    return in_batches(run, [len(source) for source, _ in pairs], texts_that_fit({}, model.decoding))
