"""The whole training recipe, as arguments for `model.fit`."""

from collections.abc import Iterable
from typing import Any

import keras

from pgn_tf.data.corpus import Pairs, as_pairs, rereadable
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.storage.run_folder import Progress
from pgn_tf.training.calibration import CalibrateConfidence
from pgn_tf.training.schedule import CoverageSwitch, KeepBest, Schedule
from pgn_tf.training.self_training import SelfTrain
from pgn_tf.training.split import dev_sample
from pgn_tf.training.tuning import TuneSearch

FEWEST_STEPS_BETWEEN_EVALUATIONS, MOST_STEPS_BETWEEN_EVALUATIONS = 50, 500
UNLIMITED_EPOCHS = 999_999  # The schedule stops training long before.


class Recipe:
    """Trains a model just as `pgn_tf.train` does, but without a run folder.

    Args:
        model: A compiled model.
        pairs: The pairs to train on.
        dev: The pairs on which the best weights are chosen, the search is tuned and the confidence is calibrated.
        steps, minutes: The budget. With neither, training goes on until dev stops improving.
        self_training: Whether to end with `SelfTrain`.
        progress, started: As for `Schedule`.

    Example:
        model.fit(**Recipe(model, pairs, dev, minutes=5).fit_arguments(), verbose=2)
    """

    def __init__(
        self,
        model: PointerGenerator,
        pairs: Pairs,
        dev: Pairs,
        *,
        steps: int | None = None,
        minutes: float | None = None,
        self_training: bool = True,
        progress: Progress | None = None,
        started: float | None = None,
    ) -> None:
        self.schedule = schedule = Schedule(steps, minutes, progress=progress, started=started)
        schedule.set_model(model)
        dev, self._training = dev_sample(as_pairs(dev, model.columns)), model.training_config
        pairs = rereadable(pairs, model.columns)
        self.examples, self._dev_examples = model.examples(pairs), model.examples(dev)
        epoch = self.examples.steps_per_epoch(self._training.batch_size)
        self.interval = min(max(epoch, FEWEST_STEPS_BETWEEN_EVALUATIONS), MOST_STEPS_BETWEEN_EVALUATIONS)
        schedule.evaluations_per_pass = max(1, round(epoch / self.interval))
        self.keep_best = KeepBest(schedule)
        self.self_train = SelfTrain(schedule, pairs, dev if self_training else [])
        self.self_train.set_model(model)
        self.tune_search = TuneSearch(schedule, dev)
        self.calibrate = CalibrateConfidence(schedule, dev)

    @property
    def is_between_evaluations(self) -> bool:
        """Whether a resumed run has to train up to its next evaluation, in a `fit` of its own, before it goes on."""
        return self.schedule.progress.step % self.interval > 0 and not self.schedule.reason_to_stop()

    def fit_arguments(self, callbacks: Iterable[keras.callbacks.Callback] = ()) -> dict[str, Any]:
        """The data, the epochs and the callbacks, with your own `callbacks` among them.

        One of Keras's epochs is the stretch between two evaluations, which is not always a pass over the data.
        """
        size, step = self._training.batch_size, self.schedule.progress.step
        during = [CoverageSwitch(self.schedule), self.schedule, *callbacks]
        after = [self.keep_best, self.self_train, self.tune_search, self.calibrate]
        epochs = -(-(self.schedule.steps - step) // self.interval) if self.schedule.steps else UNLIMITED_EPOCHS
        if self.schedule.reason_to_stop():
            epochs = 0
        elif self.is_between_evaluations:
            after, epochs = [], 1
        if epochs:  # If the first evaluation came after the last step, this would overrun the minutes.
            self._dev_examples.fill_cache()
        return {
            "x": self.examples.stream(size, self._training.seed, step),
            "validation_data": self._dev_examples.stream(size, 0, 0).take(self._dev_examples.steps_per_epoch(size)),
            "steps_per_epoch": self.interval - step % self.interval,
            "epochs": epochs,
            "callbacks": during + after,
        }
