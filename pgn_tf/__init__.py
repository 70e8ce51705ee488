"""A pointer-generator summarizer that trains with Keras and runs in TensorFlow Serving.

Names load on first use, so importing the package does not import TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pgn_tf.runtime import process, registration

if TYPE_CHECKING:
    from pgn_tf import layers as layers
    from pgn_tf.config import DecodingOptions as DecodingOptions
    from pgn_tf.config import ModelConfig as ModelConfig
    from pgn_tf.config import TrainingConfig as TrainingConfig
    from pgn_tf.data.corpus import read_pairs as read_pairs
    from pgn_tf.errors import InputError as InputError
    from pgn_tf.evaluation import evaluate as evaluate
    from pgn_tf.interface.results import Result as Result
    from pgn_tf.loading import load as load
    from pgn_tf.modeling.pointer_generator import PointerGenerator as PointerGenerator
    from pgn_tf.pictures.explanation import explain as explain
    from pgn_tf.pictures.tensorboard import TensorBoard as TensorBoard
    from pgn_tf.serving.client import Client as Client
    from pgn_tf.serving.server import LocalServer as LocalServer
    from pgn_tf.training.calibration import CalibrateConfidence as CalibrateConfidence
    from pgn_tf.training.recipe import Recipe as Recipe
    from pgn_tf.training.schedule import CoverageSwitch as CoverageSwitch
    from pgn_tf.training.schedule import KeepBest as KeepBest
    from pgn_tf.training.schedule import Schedule as Schedule
    from pgn_tf.training.self_training import SelfTrain as SelfTrain
    from pgn_tf.training.trainer import train as train
    from pgn_tf.training.tuning import TuneSearch as TuneSearch

__version__ = "0.2.0"

_MODULES = {
    "CalibrateConfidence": "training.calibration",
    "Client": "serving.client",
    "CoverageSwitch": "training.schedule",
    "DecodingOptions": "config",
    "InputError": "errors",
    "KeepBest": "training.schedule",
    "LocalServer": "serving.server",
    "ModelConfig": "config",
    "PointerGenerator": "modeling.pointer_generator",
    "Recipe": "training.recipe",
    "Result": "interface.results",
    "Schedule": "training.schedule",
    "TensorBoard": "pictures.tensorboard",
    "TrainingConfig": "config",
    "SelfTrain": "training.self_training",
    "TuneSearch": "training.tuning",
    "evaluate": "evaluation",
    "explain": "pictures.explanation",
    "load": "loading",
    "read_pairs": "data.corpus",
    "train": "training.trainer",
}
__all__ = [*_MODULES, "layers"]

process.prefer_onednn()
registration.register_with_keras()


def __getattr__(name: str) -> Any:
    if name == "layers":
        return import_module("pgn_tf.layers")
    if name in _MODULES:
        return getattr(import_module(f"pgn_tf.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'pgn_tf' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
