"""The files of a run. Each is replaced whole, so a run can be killed at any moment."""

import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock
import numpy as np
from pydantic import BaseModel, ValidationError

from pgn_tf.errors import InputError, check_format_version
from pgn_tf.storage.files import DRAFT_PREFIX, atomic

if TYPE_CHECKING:
    from pgn_tf.modeling.pointer_generator import PointerGenerator

FORMAT_VERSION = 1
PROGRESS_MEMBER = "progress.json"  # inside the checkpoint, so that the two cannot disagree


class RunConfig(BaseModel):
    """What a run was started with. Continuing it with anything else is refused."""

    format_version: int
    settings: dict[str, Any] = {}  # all of them, as first chosen
    given: dict[str, Any] = {}  # those that the user set
    origin: dict[str, str | None] = {}  # the files that the first weights came from
    data: str | None = None  # a digest of the pairs; an imported run has none until it is trained


class Progress(BaseModel):
    """How far a run has come."""

    step: int = 0
    seconds: float = 0.0
    best_dev_loss: float | None = None
    best_step: int = 0
    tuned_step: int = 0  # of the model that the decoding defaults were last tuned for
    misses: int = 0  # evaluations since the best one
    rate_scale: float = 1.0  # lowered by each miss
    budget: tuple[int | None, float | None] = (None, None)  # the latest call's steps and minutes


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

    def best_or_last(self) -> Path:
        self.read_config()
        return self.best if self.best.exists() else self.last

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the caller the only writer. A folder in which no run came to be is left as it was found."""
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
            try:
                yield
            finally:
                if is_new and not self.exists():
                    shutil.rmtree(self.path)

    def create(self, model: PointerGenerator, **config: Any) -> None:
        with atomic(self._vocabulary) as draft:
            draft.write_text("".join(f"{entry.spelling}\n" for entry in model.vocabulary.entries), encoding="utf-8")
        self.save(model, Progress())
        self.write_config(RunConfig(format_version=FORMAT_VERSION, settings=model.settings(), **config))

    def read_config(self) -> RunConfig:
        try:
            config = RunConfig.model_validate_json(self._config.read_bytes())
        except ValidationError:
            raise InputError(f"{self._config} is not the config of a run.") from None
        check_format_version(f"The run {self.path}", config.format_version, FORMAT_VERSION)
        return config

    def write_config(self, config: RunConfig) -> None:
        with atomic(self._config) as draft:
            draft.write_text(config.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def read_progress(self) -> Progress:
        try:
            with zipfile.ZipFile(self.last) as archive:
                return Progress.model_validate_json(archive.read(PROGRESS_MEMBER))
        except zipfile.BadZipFile, KeyError:
            raise InputError(f"{self.last} is damaged, or is not a checkpoint of this run.") from None

    def save(self, model: PointerGenerator, progress: Progress, is_best: bool = False) -> None:
        if not all(np.isfinite(weights).all() for weights in model.network.get_weights()):
            raise InputError(
                f"The weights stopped being finite by step {progress.step}, so they were not saved. "
                "Start a run with a lower --learning-rate."
            )
        with atomic(self.last) as draft:
            model.save(draft)
            with zipfile.ZipFile(draft, "a") as archive:
                archive.writestr(PROGRESS_MEMBER, progress.model_dump_json())
            if is_best:  # first: if the run dies between the two, it resumes earlier and comes here again
                with atomic(self.best) as best:
                    shutil.copyfile(draft, best)

    def _is_unused(self) -> bool:
        """Empty, or holding only what a run leaves when it is killed while it starts."""
        if not self.path.is_dir():
            return False
        files = {file for file in self.path.iterdir() if not file.name.startswith(DRAFT_PREFIX)}
        return not files or (self._lock in files and files <= {self._lock, self._vocabulary, self.last})
