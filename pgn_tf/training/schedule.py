"""The callbacks that steer training: the learning rate and the budget, coverage, and the best weights."""

import math
import time
from typing import Any

import keras

from pgn_tf.config import RunOptions
from pgn_tf.storage.run_folder import Progress
from pgn_tf.training.distribution import Workers

WARM_UP_STEPS = 100
DECAY_SHARE = 0.8  # The rate falls in a straight line over this last part of the budget.
MISS_FACTOR, LEAST_RATE_SCALE = 0.6, 0.02
PATIENCE, PATIENT_PASSES = 5, 2  # Training stops after both so many evaluations and so many passes with no new best.

# A budget in minutes also has to cover what comes after the last step.
CLOSING_SECONDS = 4.0  # the last evaluation, checkpoint and pictures
TUNING_SHARE, MOST_TUNING_SECONDS = 0.04, 60.0
# Long summaries are slower to search, and have a rule for sentences to choose.
LONG_TARGET, LONG_TUNING_SHARE = 100, 0.1
CALIBRATION_SHARE, MOST_CALIBRATION_SECONDS = 0.03, 30.0
EXIT_SECONDS = 1.5  # storing the result, and Python's own exit


class Schedule(keras.callbacks.Callback):
    """Sets the learning rate at each step, and stops when the budget is spent or dev has stopped improving.

    The rate warms up to the model's `learning_rate`, then falls to zero at the end of the budget. It also falls
    after each epoch that brings no better log-likelihood on `validation_data`.

    Args:
        steps: The step to stop at.
        minutes: How long training may take, with the self-training, tuning and calibration that follow it.
        progress: How far an earlier call came. The other callbacks read it here.
        evaluations_per_pass: How many epochs of `fit` make one pass over the data. Patience follows the passes.
        started: The `time.monotonic()` from which minutes count. The default is now.
    """

    applies = "schedule"

    def __init__(
        self,
        steps: int | None = None,
        minutes: float | None = None,
        *,
        progress: Progress | None = None,
        evaluations_per_pass: int = 1,
        started: float | None = None,
    ) -> None:
        super().__init__()
        RunOptions.parse({"steps": steps, "minutes": minutes})
        self.steps, self.seconds = steps, 60 * minutes if minutes else math.inf
        self.progress = progress or Progress()
        if self.progress.budget != (steps, minutes):  # A new budget deserves new patience.
            self.progress.budget, self.progress.misses = (steps, minutes), 0
        self.evaluations_per_pass = evaluations_per_pass
        self.own_signal = 0  # the number of a signal that has asked this process to stop
        self.signal = 0  # the same for any worker, as of the latest reading of the clock
        self.workers: Workers | None = None
        self.self_training_seconds = 0.0  # `SelfTrain` sets them aside.
        self._has_long_targets = False
        self._clock_zero = (started or time.monotonic()) - self.progress.seconds

    def set_model(self, model: keras.Model) -> None:
        super().set_model(model)
        self.workers = self.workers or Workers(model.distribute_strategy)
        self._has_long_targets = model.config.max_target_length >= LONG_TARGET

    @property
    def is_chief(self) -> bool:
        return self.workers is None or self.workers.is_chief

    @property
    def calibration_seconds(self) -> float:
        return min(CALIBRATION_SHARE * self.seconds, MOST_CALIBRATION_SECONDS)

    @property
    def deadline(self) -> float:
        """The `time.monotonic()` by which everything must be done."""
        return self._clock_zero + self.seconds - EXIT_SECONDS

    @property
    def self_training_deadline(self) -> float:
        return self.deadline - self._tuning_seconds - self.calibration_seconds

    @property
    def _tuning_seconds(self) -> float:
        share = LONG_TUNING_SHARE if self._has_long_targets else TUNING_SHARE
        return min(share * self.seconds, MOST_TUNING_SECONDS)

    @property
    def has_time_to_spare(self) -> bool:
        return self._has_stalled and self.used() < 1

    @property
    def _has_stalled(self) -> bool:
        return not self.steps and self.progress.misses >= max(PATIENCE, PATIENT_PASSES * self.evaluations_per_pass)

    def used(self) -> float:
        """The share of the budget that is spent; zero where there is none."""
        return max(self._steps_used(), self._time_used())

    def rate_factor(self) -> float:
        if self.progress.step < WARM_UP_STEPS:
            return (self.progress.step + 1) / WARM_UP_STEPS
        # A budget in steps is followed without the clock, so that equal seeds give equal weights.
        used = self._steps_used() if self.steps else self._time_used()
        return min(self.progress.rate_scale, max(0.0, 1 - used) / DECAY_SHARE)

    def reason_to_stop(self) -> str | None:
        if self.progress.step and self.used() >= 1:
            return "the budget is spent"
        if self._has_stalled:
            return "dev has stopped improving"
        return None

    def read_clock(self) -> None:
        """Brings `progress.seconds` and `signal` up to date. Several workers wait for each other here, and agree."""
        own = [time.monotonic() - self._clock_zero, self.own_signal]
        self.progress.seconds, signal = self.workers.largest(own) if self.workers else own
        self.signal = int(signal)

    def note_dev_loss(self, loss: float) -> None:
        progress = self.progress
        if loss < (math.inf if progress.best_dev_loss is None else progress.best_dev_loss - 1e-4):
            progress.best_dev_loss, progress.best_step, progress.misses = loss, progress.step, 0
        else:
            progress.misses += 1
            progress.rate_scale = max(
                progress.rate_scale * MISS_FACTOR ** (1 / self.evaluations_per_pass), LEAST_RATE_SCALE
            )

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        training = self.model.training_config
        factor = self.rate_factor() if training.schedule == "decay" else 1.0
        self.model.optimizer.learning_rate = training.learning_rate * factor

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.progress.step += self.model.steps_per_execution
        self._stop_if_done()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if "val_log_likelihood" in logs:
            self.note_dev_loss(-logs["val_log_likelihood"])
        self._stop_if_done()

    def _stop_if_done(self) -> None:
        self.read_clock()
        if self.reason_to_stop():
            self.model.stop_training = True

    def _steps_used(self) -> float:
        return self.progress.step / self.steps if self.steps else 0.0

    def _time_used(self) -> float:
        kept = CLOSING_SECONDS + self.self_training_seconds + self._tuning_seconds + self.calibration_seconds
        return (self.progress.seconds + kept) / self.seconds


class CoverageSwitch(keras.callbacks.Callback):
    """Trains without coverage until the model's `coverage_from` step, and with it from then on."""

    applies = "coverage_from"

    def __init__(self, schedule: Schedule) -> None:
        super().__init__()
        self.progress = schedule.progress

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if (start := self.model.training_config.coverage_from) is not None:
            switch_coverage(self.model, self.progress.step >= start, self.progress)


def switch_coverage(model: keras.Model, enabled: bool, progress: Progress) -> None:
    if enabled != model.config.coverage:
        model.set_coverage(enabled)
        progress.forget_best()  # The best model has to be one of the new kind.


class KeepBest(keras.callbacks.Callback):
    """Ends training with the weights that had the best log-likelihood on `validation_data`."""

    def __init__(self, schedule: Schedule) -> None:
        super().__init__()
        self.progress = schedule.progress
        self.weights: list[Any] | None = None

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.progress.best_step == self.progress.step:
            self.weights = self.model.network.get_weights()

    def on_train_end(self, logs: Any = None) -> None:
        if self.weights:
            self.model.network.set_weights(self.weights)
