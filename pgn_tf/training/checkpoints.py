"""The callback that saves a run's checkpoints, and saves one before a signal ends the process."""

import signal
import threading
import time
from typing import Any

import keras

from pgn_tf.storage.run_folder import RunFolder
from pgn_tf.training.schedule import Schedule

CHECKPOINT_SECONDS = 60


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, and its checkpoint is saved."""

    def __init__(self, signal_number: int, step: int) -> None:
        super().__init__(f"Stopped and saved at step {step:,}. The same command resumes.")
        self.signal_number = signal_number


class Checkpoints(keras.callbacks.Callback):
    """Saves after each evaluation, which comes every `interval` steps, and every `every` steps or else each minute."""

    def __init__(self, run: RunFolder, schedule: Schedule, interval: int, every: int | None) -> None:
        super().__init__()
        self.run, self.schedule, self.interval, self.every = run, schedule, interval, every
        self._saved_at = time.monotonic()
        self._earlier_handlers: dict[signal.Signals, Any] = {}

    def on_train_begin(self, logs: Any = None) -> None:
        """From here on, Ctrl-C and SIGTERM wait for the end of the step."""
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._earlier_handlers[number] = signal.signal(number, self._note_signal)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        step = self.schedule.progress.step
        if self.model.stop_training or step % self.interval == 0:
            return  # An evaluation comes next. A run that resumed from a checkpoint saved now would skip it.
        due = step % self.every == 0 if self.every else time.monotonic() - self._saved_at > CHECKPOINT_SECONDS
        if due or self.schedule.signal:
            self._save(is_best=False)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._save(self.schedule.progress.best_step == self.schedule.progress.step)

    def on_train_end(self, logs: Any = None) -> None:
        while self._earlier_handlers:
            signal.signal(*self._earlier_handlers.popitem())

    def _note_signal(self, number: int, _: Any) -> None:
        self.schedule.own_signal = number

    def _save(self, is_best: bool) -> None:
        if self.schedule.is_chief:
            self.run.save(self.model, self.schedule.progress, is_best)
        self._saved_at = time.monotonic()
        if self.schedule.signal:
            raise Interrupted(self.schedule.signal, self.schedule.progress.step)
