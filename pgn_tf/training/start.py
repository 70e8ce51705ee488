"""Making a new run, and checking that a later call continues the same one."""

from typing import Any

from rich.console import Console

from pgn_tf.config import DecodingOptions, ModelConfig, RunOptions, TrainingConfig
from pgn_tf.data.read_options import UNTRAINED
from pgn_tf.errors import InputError
from pgn_tf.loading import load_keras_model
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.see2017.vocabulary_file import read_words
from pgn_tf.storage.run_folder import RunFolder
from pgn_tf.training import calibration, fine_tuning, word_vectors
from pgn_tf.training.split import Split

MAY_CHANGE = {"coverage", "coverage_from", "learning_rate"}  # whenever a run is resumed
OPEN_AFTER_IMPORT = {  # until an imported run is first trained
    *("seed", "batch_size", "schedule", "max_source_length", "max_target_length", "coverage_weight"),
    *DecodingOptions.model_fields,
}


def create(run: RunFolder, data: Split, options: RunOptions, given: dict[str, Any], console: Console) -> None:
    about_start: dict[str, Any] = {}
    if options.init and options.vocab:
        raise InputError("--init brings its own vocabulary, so it cannot be used with --vocab.")
    if options.init:
        base = load_keras_model(options.init)
        model = fine_tuning.extended(base, data.train, given, options)
        console.print(f"Fine-tuning {options.init} with {len(model.vocabulary) - len(base.vocabulary):,} new words.")
        about_start = {"start_rouge": fine_tuning.dev_rouge(base, data.dev), "start_is_best": True}
        if data.is_unseen and len(data.dev) >= calibration.FEWEST_PAIRS:
            base.calibration = calibration.calibrate(base, data.dev, deadline=0)
        if data.columns != UNTRAINED:
            base.columns = data.columns
        base.save(run.start)
    else:
        from_files: dict[str, Any] = {}
        if options.word_vectors:
            from_files["embedding_size"] = word_vectors.vector_size(options.word_vectors)
        if options.vocab:
            most = given.get("vocabulary_size", ModelConfig().vocabulary_size)
            from_files["words"] = read_words(options.vocab, most).words
        model = PointerGenerator.from_pairs(
            data.train, minutes=options.minutes, steps=options.steps, **from_files | given
        )
    if options.word_vectors:
        console.print(f"Found vectors for {word_vectors.load_word_vectors(model, options.word_vectors):,} words.")
    model.compile()
    run.create(model, given=given, origin=_origin(options), data=data.digest, **about_start)
    console.print("Settings:", ", ".join(f"{k} {v}" for k, v in model.settings().items() if v not in (None, "", [])))


def check_same(run: RunFolder, data: Split, options: RunOptions, given: dict[str, Any], console: Console) -> None:
    config = run.read_config()
    advice = f"Choose another --out; with --init {run.path} it starts from this run's weights."
    if config.data not in (None, data.digest):
        raise InputError(f"{run.path} was trained on different data or a different --dev. {advice}")
    if config.data is None:
        config.settings |= {name: value for name, value in given.items() if name in OPEN_AFTER_IMPORT}
    stored = config.settings | config.origin
    for name, value in (given | _origin(options)).items():
        if name not in MAY_CHANGE and value not in (None, stored.get(name), config.given.get(name)):
            raise InputError(f"{run.path} was started with {name} {stored.get(name)!r}, not {value!r}. {advice}")
    if config.data is None:
        run.write_config(config.model_copy(update={"data": data.digest, "given": config.given | given}))
    progress = run.read_progress()
    if not run.has_best() and progress.best_step:
        progress.forget_best()
        progress.best_step = progress.step
        run.save(load_keras_model(run.last, compile=True), progress, is_best=True)
    console.print(f"Resuming {run.path} at step {progress.step:,}.")


def apply_changes(model: PointerGenerator, given: dict[str, Any]) -> None:
    """What a later call may set. The caller switches coverage itself, since that restarts the search for the best."""
    changes = {name: given[name] for name in given.keys() & (MAY_CHANGE | OPEN_AFTER_IMPORT) - {"coverage"}}
    if given.get("coverage") is False:
        changes.setdefault("coverage_from", None)
    model.config = model.config.replace(**ModelConfig.pick(changes))
    model.training_config = model.training_config.replace(**TrainingConfig.pick(changes))
    model.decoding = model.decoding.replace(**DecodingOptions.pick(changes))


def _origin(options: RunOptions) -> dict[str, str | None]:
    return options.model_dump(mode="json", include={"init", "vocab", "word_vectors"})
