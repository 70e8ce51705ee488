"""Opening a model from wherever it is kept."""

import re
import zipfile
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from pgn_tf.errors import InputError
from pgn_tf.interface.summarizer import Summarizer
from pgn_tf.interface.workers import Origin, refuse_after_fork
from pgn_tf.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from pgn_tf.modeling.pointer_generator import PointerGenerator

ADDRESS = re.compile(r"://|:\d+(/|$)")


def is_server(where: str | PathLike[str]) -> bool:
    return str(where).startswith(("grpc://", "grpcs://"))


def is_export(where: str | PathLike[str]) -> bool:
    """Any folder that is not a run is taken to be an export."""
    return Path(where).is_dir() and not RunFolder(Path(where)).exists()


def load(where: str | PathLike[str]) -> Summarizer:
    """Opens a run folder, a `.keras` file, an export or its base folder, or `grpc://host:port/name`."""
    if is_server(where):
        from pgn_tf.serving.client import Client

        return Client.from_url(str(where))
    path = Path(where)
    if not path.exists() and ADDRESS.search(str(where)):
        raise InputError(f"There is no model at {where}. For a server, write grpc://host:port/name.")
    if is_export(path):
        from pgn_tf.serving.saved_model import Export

        return Export(path)
    return load_keras_model(path)


def load_keras_model(path: Path, compile: bool = False) -> PointerGenerator:
    """Opens a `.keras` file, or a run's best checkpoint, else its last."""
    if not path.exists():
        raise InputError(f"There is no model at {path}: no such file or folder.")
    if RunFolder(path).exists():
        path = RunFolder(path).checkpoint_to_use()
    if path.suffix != ".keras" or not zipfile.is_zipfile(path):
        raise InputError(f"{path} is neither a run folder nor a whole .keras file.")

    refuse_after_fork()
    from pgn_tf.modeling.pointer_generator import PointerGenerator  # isort: skip (This checks Keras's backend first.)

    import keras

    try:
        model = keras.saving.load_model(path, compile=compile)
    except (TypeError, ValueError, KeyError, OSError, zipfile.BadZipFile) as error:
        cause = error.__cause__ or error.__context__  # Keras wraps what `from_config` raises.
        raise InputError(f"Cannot load {path}: {cause if isinstance(cause, InputError) else error!s:.300}") from None
    if not isinstance(model, PointerGenerator):
        raise InputError(f"{path} holds a {type(model).__name__}, not a PointerGenerator.")
    if not compile:
        model.origin = Origin(load_keras_model, path.resolve(), model.digest())
    return model
