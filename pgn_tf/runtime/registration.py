"""Lets `keras.saving.load_model` find this package's classes after a bare `import pgn_tf`, which loads none of them."""

from importlib import import_module
from types import ModuleType
from typing import Any

import wrapt

CLASSES = {
    "PointerGenerator": "pgn_tf.modeling.pointer_generator",
    **dict.fromkeys(["CoverageAttention", "Encoder", "Generator", "PointerGeneratorCell"], "pgn_tf.layers"),
}


def register_with_keras() -> None:
    """Once Keras is imported, registers a stand-in for each class. The class replaces it when it is imported."""

    def register(keras: ModuleType) -> None:
        for name, module in CLASSES.items():
            keras.saving.get_custom_objects().setdefault(f"pgn_tf>{name}", _stand_in(module, name))

    wrapt.register_post_import_hook(register, "keras")


def _stand_in(module: str, name: str) -> type:
    def from_config(config: dict[str, Any]) -> Any:
        return getattr(import_module(module), name).from_config(config)

    return type(name, (), {"from_config": staticmethod(from_config)})
