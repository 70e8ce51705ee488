"""The files of a run. Each is replaced whole, so a run can be killed at any moment."""

import json
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from pydantic import BaseModel

from pgn_tf.errors import InputError
from pgn_tf.storage import formats, permissions
from pgn_tf.storage.files import DRAFT_PREFIX, atomic, require_local

PROGRESS_MEMBER = "progress.json"  # It is stored inside the checkpoint, so that the two cannot disagree.
KERAS_CONFIG_MEMBER = "config.json"
FEWEST_USEFUL_STEPS = 100  # Until then the learning rate is still warming up, and the model writes noise.

type Model = Any  # a `PointerGenerator`, whose module depends on this package


class RunConfig(BaseModel):
    """What a run was started with. Continuing it with anything else is refused."""

    format_version: int = formats.RUN.version
    settings: dict[str, Any] = {}  # all of them, as first chosen
    given: dict[str, Any] = {}  # those that the user set
    origin: dict[str, str | None] = {}  # the files that the first weights came from; empty for an imported run
    data: str | None = None  # a digest of the pairs; an imported run has none until it is trained
    fewest_held_out: int = 40  # With no dev pairs, a choice made on fewer would be noise.
    start_rouge: tuple[float, ...] | None = None  # on dev, of the model that a fine-tuning run began with
    start_is_best: bool = False  # Fine-tuning has not beaten that model, so commands still use it.

    @property
    def began_untrained(self) -> bool:
        return bool(self.origin) and not self.origin["init"]


class Progress(BaseModel):
    """How far a run has come."""

    step: int = 0
    seconds: float = 0.0
    best_dev_loss: float | None = None
    best_step: int = 0
    tuned_step: int = 0  # the step of the model that the search was last tuned for
    misses: int = 0  # evaluations since the best one
    rate_scale: float = 1.0  # multiplies the learning rate, and falls with each miss
    budget: tuple[int | None, float | None] = (None, None)  # the latest call's steps and minutes

    def forget_best(self) -> None:
        self.best_dev_loss, self.misses = None, 0


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def last(self) -> Path:
        return self.path / "last.keras"

    @property
    def best(self) -> Path:
        return self.path / "best.keras"

    @property
    def start(self) -> Path:
        return self.path / "start.keras"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def _config(self) -> Path:
        return self.path / "config.json"

    @property
    def _vocabulary(self) -> Path:
        return self.path / "vocabulary.txt"

    @property
    def _lock(self) -> Path:
        return self.path / ".lock"

    def exists(self) -> bool:
        return self._config.is_file()

    def checkpoint_to_use(self) -> Path:
        """The best checkpoint or, before the first evaluation, the last."""
        config = self.read_config()
        if config.start_is_best:
            return self.start
        if self.has_best():
            return self.best
        if config.began_untrained and (step := self.read_progress().step) < FEWEST_USEFUL_STEPS:
            raise InputError(
                f"{self.path} is not trained yet: it has reached step {step}. The same train command resumes it."
            )
        return self.last

    def has_best(self) -> bool:
        if self.best.exists() and not _is_whole(self.best):
            raise InputError(
                f"{self.best} is damaged. Delete it, and the run's last checkpoint, {self.last.name}, takes its place."
            )
        return self.best.exists()

    @contextmanager
    def locked(self, private_as: Iterable[Path] = ()) -> Iterator[None]:
        """Makes the caller the only writer, and the run no more readable than the files in `private_as`.

        If the block creates no run, a folder that was made for it is removed again.
        """
        require_local(self.path)
        is_new = not self.path.exists()
        if not is_new and not self.exists() and not self._is_unused():
            raise InputError(f"{self.path} exists and is not a run. Choose a new or empty folder for --out.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self._lock).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"Another process is training in {self.path}.") from None
        with lock:
            for draft in self.path.glob(f"{DRAFT_PREFIX}*"):
                draft.unlink()
            # The folder's own mode protects new files until they get theirs at the end.
            shut_out = permissions.shut_out_by(private_as, self.path)
            permissions.remove_permissions(self.path, shut_out)
            try:
                yield
            finally:
                permissions.remove_permissions(self.path, shut_out)
                if is_new and not self.exists():
                    shutil.rmtree(self.path)

    def create(self, model: Model, **config: Any) -> None:
        with atomic(self._vocabulary) as draft:
            draft.write_text("".join(f"{entry.spelling}\n" for entry in model.vocabulary.entries), encoding="utf-8")
        self.save(model, Progress())
        self.write_config(RunConfig(settings=model.settings(), **config))

    def read_config(self) -> RunConfig:
        try:
            fields = formats.RUN.upgrade(json.loads(self._config.read_bytes()), f"The run {self.path}")
            return RunConfig.model_validate(fields)
        except InputError:
            raise
        except ValueError, KeyError, TypeError:
            raise InputError(f"{self._config} is not the config of a run.") from None

    def write_config(self, config: RunConfig) -> None:
        with atomic(self._config) as draft:
            draft.write_text(config.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def read_progress(self) -> Progress:
        try:
            with zipfile.ZipFile(self.last) as archive:
                return Progress.model_validate_json(archive.read(PROGRESS_MEMBER))
        except zipfile.BadZipFile, KeyError:
            raise InputError(f"{self.last} is damaged, or is not a checkpoint of this run.") from None

    def save(self, model: Model, progress: Progress, is_best: bool = False) -> None:
        if not all(np.isfinite(weights).all() for weights in model.network.get_weights()):
            raise InputError(
                f"The weights stopped being finite by step {progress.step}, so they were not saved. "
                "Start a run with a lower --learning-rate."
            )
        with atomic(self.last) as draft:
            _write_checkpoint(draft, model, progress)
            # The best is replaced first. If the run dies in between, it resumes from an earlier step and returns here.
            if is_best:
                with atomic(self.best) as best:
                    shutil.copyfile(draft, best)

    def store_search(self, model: Model, progress: Progress, has_new_weights: bool) -> None:
        """Writes the search options of `model`, which has the best weights, into both checkpoints.

        Weights that self-training has changed go only into the best, so that a larger budget resumes without them.
        The calibration goes only with the weights that it was fitted to.
        """
        config = model.get_config()
        if has_new_weights:
            with atomic(self.best) as draft:
                _write_checkpoint(draft, model, progress)
        else:
            _replace_config(self.best, config, None)
        is_best = progress.best_step == progress.step and not has_new_weights
        _replace_config(self.last, config if is_best else config | {"calibration": None}, progress)

    def _is_unused(self) -> bool:
        """Empty, or holding only what a run leaves when it is killed while it starts."""
        if not self.path.is_dir():
            return False
        files = {file for file in self.path.iterdir() if not file.name.startswith(DRAFT_PREFIX)}
        return not files or (self._lock in files and files <= {self._lock, self._vocabulary, self.last, self.start})


def _write_checkpoint(path: Path, model: Model, progress: Progress) -> None:
    model.save(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(PROGRESS_MEMBER, progress.model_dump_json())


def _is_whole(checkpoint: Path) -> bool:
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile:
        return False


def _replace_config(checkpoint: Path, config: dict[str, Any], progress: Progress | None) -> None:
    with atomic(checkpoint) as draft, zipfile.ZipFile(checkpoint) as old, zipfile.ZipFile(draft, "w") as new:
        changed = {KERAS_CONFIG_MEMBER: json.dumps(json.loads(old.read(KERAS_CONFIG_MEMBER)) | {"config": config})}
        if progress:
            changed[PROGRESS_MEMBER] = progress.model_dump_json()
        for member in old.infolist():
            new.writestr(member, changed.get(member.filename) or old.read(member))
