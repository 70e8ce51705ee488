"""The learning rate at each step, and when to stop."""

import math
from dataclasses import dataclass

from pgn_tf.config import RunOptions, TrainingConfig
from pgn_tf.storage.run_folder import Progress

WARM_UP_STEPS = 100
DECAY_SHARE = 0.8  # the rate falls in a straight line over this last part of the budget
MISS_FACTOR = 0.6
PATIENCE = 5  # evaluations without a new best
CLOSING_SECONDS = 4.0  # kept for the last evaluation, checkpoint and pictures
TUNING_SHARE, MOST_TUNING_SECONDS = 0.04, 60.0


def evaluation_interval(steps_per_epoch: int) -> int:
    return min(max(steps_per_epoch, 50), 500)


@dataclass(frozen=True)
class Schedule:
    training: TrainingConfig
    options: RunOptions

    def used(self, progress: Progress) -> float:
        """The share of the budget that is spent; zero where there is none."""
        return max(self._steps_used(progress), self._time_used(progress))

    def rate(self, progress: Progress) -> float:
        if self.training.schedule == "constant":
            return self.training.learning_rate
        if progress.step < WARM_UP_STEPS:
            return self.training.learning_rate * (progress.step + 1) / WARM_UP_STEPS
        # With a step budget the clock has no say, so that equal seeds give equal weights.
        used = self._steps_used(progress) if self.options.steps else self._time_used(progress)
        return self.training.learning_rate * min(progress.rate_scale, max(0.0, 1 - used) / DECAY_SHARE)

    def reason_to_stop(self, progress: Progress) -> str | None:
        if progress.step and self.used(progress) >= 1:
            return "the budget is spent"
        if progress.misses >= PATIENCE and not self.options.steps:
            return "dev has stopped improving"
        return None

    def seconds_left(self, progress: Progress) -> float:
        return 60 * self.options.minutes - progress.seconds if self.options.minutes else math.inf

    def note_dev_loss(self, progress: Progress, loss: float) -> bool:
        """Returns whether this is the best so far."""
        if loss < (math.inf if progress.best_dev_loss is None else progress.best_dev_loss - 1e-4):
            progress.best_dev_loss, progress.best_step, progress.misses = loss, progress.step, 0
            return True
        progress.misses += 1
        progress.rate_scale = max(progress.rate_scale * MISS_FACTOR, 0.02)
        return False

    def _steps_used(self, progress: Progress) -> float:
        return progress.step / self.options.steps if self.options.steps else 0.0

    def _time_used(self, progress: Progress) -> float:
        if not self.options.minutes:
            return 0.0
        budget = 60 * self.options.minutes
        return (progress.seconds + CLOSING_SECONDS + min(TUNING_SHARE * budget, MOST_TUNING_SECONDS)) / budget
