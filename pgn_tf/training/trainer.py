"""`train`: starts or resumes a run, and hands it to `model.fit`."""

import sys
import time
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import tensorflow as tf
from rich.console import Console

from pgn_tf.config import RunOptions
from pgn_tf.data.batching import Examples
from pgn_tf.data.chunks import Pairs
from pgn_tf.errors import InputError
from pgn_tf.loading import load_keras_model
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.planning.plan import with_preset
from pgn_tf.storage.run_folder import RunFolder
from pgn_tf.training import start
from pgn_tf.training.callbacks import ProgressBar, Steward
from pgn_tf.training.distribution import Workers, default_strategy
from pgn_tf.training.schedule import Schedule, evaluation_interval
from pgn_tf.training.split import Split, split
from pgn_tf.training.tuning import tuned_decoding

EXIT_SECONDS = 1.5  # for the last save, and for Python to end


def train(
    pairs: Pairs,
    out: str | PathLike[str],
    dev: Pairs | None = None,
    *,
    strategy: tf.distribute.Strategy | None = None,
    started: float | None = None,
    quiet: bool = False,
    **settings: Any,
) -> None:
    """Trains in the run folder `out`, resuming it if it exists. `pgn_tf.load(out)` then gives the best model.

    `settings` are fields of `RunOptions`, `ModelConfig`, `TrainingConfig` and `DecodingOptions`. `started` is the
    `time.monotonic()` from which minutes count. Several workers must all see the same `out`.
    """
    started = started or time.monotonic()
    options = RunOptions.parse({name: settings.pop(name) for name in RunOptions.pick(settings)})
    given = with_preset(options.preset, settings)
    strategy = strategy or default_strategy()
    workers, run = Workers(strategy), RunFolder(Path(out))
    console = Console(stderr=True, quiet=quiet or not workers.is_chief, markup=False, highlight=False, soft_wrap=True)

    with run.locked() if workers.is_chief else nullcontext():
        data = split(pairs, dev)
        if workers.is_chief:
            (start.check_same if run.exists() else start.create)(run, data, options, given, console)
        workers.largest([0])  # the others wait here for the first checkpoint
        with strategy.scope():
            model = load_keras_model(run.last, compile=True)
        start.apply_changes(model, given)
        try:
            _fit(model, run, data, options, given, workers, console, started)
        except tf.errors.ResourceExhaustedError as error:
            raise InputError(
                "Training ran out of memory. Start a run with a lower --batch-size or --max-source-length."
            ) from error


def _fit(
    model: PointerGenerator,
    run: RunFolder,
    data: Split,
    options: RunOptions,
    given: dict[str, Any],
    workers: Workers,
    console: Console,
    started: float,
) -> None:
    model.compile(model.optimizer, jit_compile="auto" if options.xla is None else options.xla)
    training, progress = model.training_config, run.read_progress()
    if progress.budget != (options.steps, options.minutes):
        progress.budget, progress.misses = (options.steps, options.minutes), 0
    schedule = Schedule(training, options)

    examples, dev = (Examples(side, model.vocabulary, model.config) for side in (data.train, data.dev))
    console.print(f"Training on {len(examples):,} pairs; skipped {examples.skipped:,} with an empty source or target.")
    console.print(f"Dev: {data.description}.")
    interval = evaluation_interval(examples.steps_per_epoch(training.batch_size))
    steward = Steward(run, progress, schedule, workers, interval, started)
    bar = ProgressBar(progress, schedule, console)
    steward.set_model(model)
    if training.coverage_from is None:
        steward.set_coverage(given.get("coverage", model.config.coverage))
    callbacks = [steward, bar]
    if options.tensorboard:
        from pgn_tf.pictures.tensorboard import TensorBoard

        callbacks.append(TensorBoard(run.logs, data.dev))

    steward.read_clock()
    with steward.catching_signals(), bar.bar:
        while not (reason := schedule.reason_to_stop(progress)):
            done = progress.step % interval  # a resumed run first finishes its interval
            model.fit(
                examples.stream(training.batch_size, training.seed, progress.step),
                steps_per_epoch=interval - done,
                epochs=1 if done else sys.maxsize,
                validation_data=dev.stream(training.batch_size, 0, 0).take(dev.steps_per_epoch(training.batch_size)),
                callbacks=callbacks,
                verbose=0,
            )
    if not progress.best_step:
        raise InputError("The loss on dev was never finite. Start a run with a lower --learning-rate.")
    console.print(f"Stopped at step {progress.step:,}: {reason}. The best model is from step {progress.best_step:,}.")
    if progress.tuned_step != progress.best_step:
        _tune(model, steward, data, examples, console)


def _tune(model: PointerGenerator, steward: Steward, data: Split, examples: Examples, console: Console) -> None:
    """Stores tuned decoding defaults in both checkpoints. What the user or a preset has set stays."""
    run, progress = steward.run, steward.progress
    steward.read_clock()
    deadline = time.monotonic() + steward.schedule.seconds_left(progress) - EXIT_SECONDS
    if steward.workers.is_chief:
        best = model if progress.best_step == progress.step else load_keras_model(run.best, compile=True)
        trained_pairs, before = progress.step * model.training_config.batch_size, best.decoding
        lengths, fixed = examples.target_lengths - 1, run.read_config().given
        model.decoding = best.decoding = tuned_decoding(best, data.dev, lengths, fixed, trained_pairs, deadline)
        if changes := [f"{name} {value}" for name, value in best.decoding if value != getattr(before, name)]:
            best.save(run.best)
            console.print(f"Tuned on dev: {', '.join(changes)}.")
    progress.tuned_step = progress.best_step
    steward.save(steward.read_clock())
