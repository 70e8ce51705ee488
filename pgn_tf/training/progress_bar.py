"""The callback that shows a run's progress on the terminal."""

import time
from typing import Any

import keras
import rich.progress
from rich.console import Console

from pgn_tf.training.schedule import Schedule


class ProgressBar(keras.callbacks.Callback):
    """A bar with the speed and the time left, and a line for each evaluation."""

    def __init__(self, schedule: Schedule, console: Console) -> None:
        super().__init__()
        self.schedule, self.progress = schedule, schedule.progress
        self.bar = rich.progress.Progress(
            "{task.description}",
            rich.progress.BarColumn(),
            rich.progress.TimeRemainingColumn(),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._task = self.bar.add_task("Preparing the training step", total=1 if any(self.progress.budget) else None)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._began = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        speed = logs["tokens"] * (batch + 1) / (time.monotonic() - self._began)
        self._line = f"step {self.progress.step:,}  loss {logs['loss']:.3f}  {speed:,.0f} tokens/s"
        self.bar.update(self._task, description=self._line, completed=self.schedule.used())

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        minutes, seconds = divmod(int(self.progress.seconds), 60)
        best = " (best)" if self.progress.best_step == self.progress.step else ""
        dev = f"dev log-likelihood {logs['val_log_likelihood']:.3f}{best}"
        self.bar.console.print(f"{minutes}:{seconds:02}  {self._line}  {dev}")
