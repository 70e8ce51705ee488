"""How a model read a source, in the terms that the page and the figures share."""

import numpy as np

from pgn_tf.errors import InputError
from pgn_tf.interface.results import Result

# A source token's coverage is all the attention that it got, where each summary token gives out 1.
IGNORED_BELOW = 0.1
TWICE_FROM = 1.5


def attention_of(result: Result) -> np.ndarray:
    """[summary tokens, source tokens]."""
    if result.attention is None:
        raise InputError('This result has no attention to show: decode with detail="attention".')
    return result.attention


def characters_read(result: Result) -> int:
    return result.source_spans[-1][1] if result.source_spans else 0


def encodable(text: str) -> str:
    """A lone surrogate becomes "?", as it does for the model."""
    return text.encode(errors="replace").decode()
