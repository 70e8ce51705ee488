"""Every private name of Keras, TensorFlow and TensorFlow Text that the package uses.

They can change in any release, so requirements.txt allows only the minor releases that the tests have passed on.
"""

from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.framework import op_def_registry
from tensorflow_text.python.ops.regex_split_ops import gen_regex_split_ops


class PrebuiltModel(keras.Model):
    """A model that is built in its constructor. `fit` would build it again, which fails on several workers."""

    def _maybe_symbolic_build(self, *_: Any, **__: Any) -> None:
        pass


class StandardWeightDecay:
    """Mixed into an optimizer, this replaces its own weight decay with the one that other Keras optimizers use."""

    _apply_weight_decay = keras.optimizers.Optimizer._apply_weight_decay


def is_stateful(op: str) -> bool:
    """Whether TensorFlow has registered the op as having side effects."""
    definition = op_def_registry.get(op)
    return bool(definition and definition.is_stateful)


def regex_split(texts: tf.Tensor, delimiter: str, kept_delimiter: str = "") -> tuple[tf.Tensor, ...]:
    """The pieces of all `texts`, their first bytes, their ends, and the row splits.

    `tensorflow_text.regex_split_with_offsets` wraps this op in 300 others that check its results.
    """
    return gen_regex_split_ops.regex_split_with_offsets(texts, f"({delimiter})", f"({kept_delimiter})")
