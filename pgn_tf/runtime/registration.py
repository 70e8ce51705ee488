"""Connecting to Keras without importing it."""

import os
from importlib import import_module
from types import ModuleType
from typing import Any

import wrapt

from pgn_tf.errors import InputError

CLASSES = {
    "PointerGenerator": "pgn_tf.modeling.pointer_generator",
    **dict.fromkeys(["CoverageAttention", "Encoder", "Generator", "PointerGeneratorCell"], "pgn_tf.layers"),
}


def require_tensorflow_backend() -> None:
    if (backend := os.environ.get("KERAS_BACKEND") or "tensorflow") != "tensorflow":
        raise InputError(f"pgn_tf needs Keras on TensorFlow, but KERAS_BACKEND is {backend}. Set it to tensorflow.")


def register_with_keras() -> None:
    """Lets `keras.saving.load_model` find our classes after a bare `import pgn_tf`, which loads none of them.

    Once Keras is imported, each class gets a stand-in that imports the real one when a saved model needs it.
    """

    def register(keras: ModuleType) -> None:
        for name, module in CLASSES.items():
            keras.saving.get_custom_objects().setdefault(f"pgn_tf>{name}", _stand_in(module, name))

    wrapt.register_post_import_hook(register, "keras")


def _stand_in(module: str, name: str) -> type:
    def from_config(config: dict[str, Any]) -> Any:
        return getattr(import_module(module), name).from_config(config)

    return type(name, (), {"from_config": staticmethod(from_config)})
