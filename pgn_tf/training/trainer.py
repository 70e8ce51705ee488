"""`train`: the recipe, kept in a run folder so that it can be stopped and resumed."""

import time
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import tensorflow as tf
from rich.console import Console

from pgn_tf.config import DecodingOptions, RunOptions
from pgn_tf.data.corpus import Corpus, Pairs, as_pairs
from pgn_tf.data.read_options import UNTRAINED
from pgn_tf.errors import InputError
from pgn_tf.loading import load_keras_model
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.planning.plan import with_preset
from pgn_tf.runtime import process
from pgn_tf.storage.run_folder import RunConfig, RunFolder
from pgn_tf.training import fine_tuning, start
from pgn_tf.training.checkpoints import Checkpoints
from pgn_tf.training.distribution import Workers, default_strategy
from pgn_tf.training.progress_bar import ProgressBar
from pgn_tf.training.recipe import Recipe
from pgn_tf.training.schedule import switch_coverage
from pgn_tf.training.split import Split, split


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
    process.keep_freed_memory()
    options = RunOptions.parse({name: settings.pop(name) for name in RunOptions.pick(settings)})
    given = with_preset(options.preset, settings)
    strategy = strategy or default_strategy()
    workers, run = Workers(strategy), RunFolder(Path(out))
    console = Console(stderr=True, quiet=quiet or not workers.is_chief, markup=False, highlight=False, soft_wrap=True)

    pairs = as_pairs(pairs)
    columns = pairs.columns if isinstance(pairs, Corpus) else UNTRAINED
    dev = None if dev is None else as_pairs(dev, columns)
    files = [file for side in (pairs, dev) if isinstance(side, Corpus) for file in side.files]
    with run.locked(private_as=files) if workers.is_chief else nullcontext():
        config = run.read_config() if run.exists() else RunConfig()
        data = split(pairs, dev, config.fewest_held_out)._replace(columns=columns)
        if workers.is_chief:
            (start.check_same if run.exists() else start.create)(run, data, options, given, console)
        workers.largest([0])  # The other workers wait here for the first checkpoint.
        with strategy.scope():
            model = load_keras_model(run.last, compile=True)
        model.compile(model.optimizer, jit_compile="auto" if options.xla is None else options.xla)
        start.apply_changes(model, given)
        if columns != UNTRAINED:
            model.columns = columns
        model.given = frozenset(run.read_config().given)

        asked: Any = options.model_dump(include={"steps", "minutes"})
        asked["self_training"] = options.self_training and data.is_unseen
        recipe = Recipe(model, data.train, data.dev, **asked, progress=run.read_progress(), started=started)
        if model.training_config.coverage_from is None:
            switch_coverage(model, given.get("coverage", model.config.coverage), recipe.schedule.progress)
        try:
            _fit(model, recipe, run, data, options, console)
        except tf.errors.ResourceExhaustedError as error:
            raise InputError(
                "Training ran out of memory. Start a run with a lower --batch-size or --max-source-length."
            ) from error


def _fit(
    model: PointerGenerator, recipe: Recipe, run: RunFolder, data: Split, options: RunOptions, console: Console
) -> None:
    """Follows the recipe, with checkpoints and logs, and stores the tuned search in the run."""
    schedule, progress, examples = recipe.schedule, recipe.schedule.progress, recipe.examples
    console.print(f"Training on {len(examples):,} pairs; skipped {examples.skipped:,} with an empty source or target.")
    if examples.cut:
        console.print(f"{examples.cut:,} sources go on, unread, after their first {model.reader.most_tokens:,} tokens.")
    console.print(f"Dev: {data.description}.")
    if not data.is_unseen:
        recipe.calibrate.dev = []
    checkpoints, bar = (
        Checkpoints(run, schedule, recipe.interval, options.checkpoint_every),
        ProgressBar(schedule, console),
    )
    callbacks = [checkpoints, bar]
    schedule.read_clock()
    if options.tensorboard and not schedule.reason_to_stop():
        from pgn_tf.pictures.tensorboard import TensorBoard

        callbacks.append(TensorBoard(run.logs, data.dev))

    before, stored_best_step = model.settings(), progress.best_step
    try:
        with bar.bar:
            if recipe.is_between_evaluations:
                model.fit(**recipe.fit_arguments(callbacks), verbose=0)
            # A best model that was found just now is at hand, and the chief may still be writing its file.
            best = load_keras_model(run.best) if 0 < progress.best_step == stored_best_step else model
            recipe.keep_best.weights = best.network.get_weights()
            lacks_confidence = best.calibration is None and recipe.calibrate.has_enough_pairs
            if (
                has_work := not schedule.reason_to_stop()
                or progress.tuned_step != progress.best_step
                or lacks_confidence
            ):
                model.fit(**recipe.fit_arguments(callbacks), verbose=0)
    finally:
        checkpoints.on_train_end()  # This restores the signal handlers, even if `fit` has failed.

    if not progress.best_step:
        raise InputError("The loss on dev was never finite. Start a run with a lower --learning-rate.")
    reason = schedule.reason_to_stop()
    console.print(f"Stopped at step {progress.step:,}: {reason}. The best model is from step {progress.best_step:,}.")
    if outcome := recipe.self_train.outcome:
        console.print(
            f"Trained on its own best summaries of {outcome.texts:,} texts: ROUGE-1 on dev went from "
            f"{outcome.before:.2f} to {outcome.after:.2f}{'' if outcome.is_kept else ', so that is undone'}."
        )
    if tuned := recipe.tune_search.tuned:
        after = DecodingOptions.pick(model.settings()) | {"sentences": model.config.sentences}
        changes = ", ".join(f"{name} {value}" for name, value in after.items() if value != before[name])
        late = "" if tuned.is_complete else ", until the minutes ran out"
        console.print(f"Tuned the search on {tuned.texts:,} dev texts{late}: {changes or 'nothing changed'}.")
    schedule.read_clock()
    if has_work and schedule.is_chief:
        if comparison := fine_tuning.keep_the_better(run, model, data.dev):
            console.print(comparison)
        run.store_search(model, progress, has_new_weights=bool(outcome and outcome.is_kept))
