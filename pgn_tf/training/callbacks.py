"""The Keras callbacks that turn `model.fit` into a run."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import rich.progress
from rich.console import Console

from pgn_tf.storage.run_folder import Progress, RunFolder
from pgn_tf.training.distribution import Workers
from pgn_tf.training.schedule import Schedule

CHECKPOINT_SECONDS = 60


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, and its checkpoint is saved."""

    def __init__(self, signal_number: int, step: int) -> None:
        super().__init__(f"Stopped and saved at step {step:,}. The same command resumes.")
        self.signal_number = signal_number


class Steward(keras.callbacks.Callback):
    """Sets the learning rate, switches coverage on, saves checkpoints and stops. An epoch is `interval` steps."""

    def __init__(
        self, run: RunFolder, progress: Progress, schedule: Schedule, workers: Workers, interval: int, started: float
    ) -> None:
        super().__init__()
        self.run = run
        self.progress = progress
        self.schedule = schedule
        self.workers = workers
        self.interval = interval
        self._clock_zero = started - progress.seconds
        self._saved_at = time.monotonic()
        self._signal = 0

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Ctrl-C and SIGTERM wait for the end of the step."""
        caught = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        before = {number: signal.signal(number, lambda n, _: setattr(self, "_signal", n)) for number in caught}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def read_clock(self) -> int:
        """Brings `progress.seconds` up to date, and returns the signal that any worker has had, or 0."""
        self.progress.seconds, number = self.workers.largest([time.monotonic() - self._clock_zero, self._signal])
        return int(number)

    def set_coverage(self, enabled: bool) -> None:
        if enabled != self.model.config.coverage:
            self.model.set_coverage(enabled)
            self.progress.best_dev_loss, self.progress.misses = None, 0  # the best must be a model of the new kind

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if (start := self.schedule.training.coverage_from) is not None:
            self.set_coverage(self.progress.step >= start)
        self.model.optimizer.learning_rate = self.schedule.rate(self.progress)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.progress.step += 1
        signal_number = self.read_clock()
        self.model.stop_training = bool(self.schedule.reason_to_stop(self.progress))
        if self.model.stop_training or self.progress.step % self.interval == 0:
            return  # saved after the evaluation, which a resumed run would otherwise miss
        every = self.schedule.options.checkpoint_every
        due = self.progress.step % every == 0 if every else time.monotonic() - self._saved_at > CHECKPOINT_SECONDS
        if due or signal_number:
            self.save(signal_number)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        is_best = self.schedule.note_dev_loss(self.progress, -logs["val_log_likelihood"])
        self.save(self.read_clock(), is_best)
        self.model.stop_training = bool(self.schedule.reason_to_stop(self.progress))

    def save(self, signal_number: int, is_best: bool = False) -> None:
        if self.workers.is_chief:
            self.run.save(self.model, self.progress, is_best)
        self._saved_at = time.monotonic()
        if signal_number:
            raise Interrupted(signal_number, self.progress.step)


class ProgressBar(keras.callbacks.Callback):
    """A bar with the speed and the time left, and a line for each evaluation."""

    def __init__(self, progress: Progress, schedule: Schedule, console: Console) -> None:
        super().__init__()
        self.progress = progress
        self.schedule = schedule
        self.bar = rich.progress.Progress(
            "{task.description}",
            rich.progress.BarColumn(),
            rich.progress.TimeRemainingColumn(),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        has_budget = schedule.options.steps or schedule.options.minutes
        self._task = self.bar.add_task("Tracing", total=1 if has_budget else None)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._began = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        speed = logs["tokens"] * (batch + 1) / (time.monotonic() - self._began)
        self._line = f"step {self.progress.step:,}  loss {logs['loss']:.3f}  {speed:,.0f} tokens/s"
        self.bar.update(self._task, description=self._line, completed=self.schedule.used(self.progress))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        minutes, seconds = divmod(int(self.progress.seconds), 60)
        best = " (best)" if self.progress.best_step == self.progress.step else ""
        dev = f"dev log-likelihood {logs['val_log_likelihood']:.3f}{best}"
        self.bar.console.print(f"{minutes}:{seconds:02}  {self._line}  {dev}")
