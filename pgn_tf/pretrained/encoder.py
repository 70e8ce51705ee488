"""A pretrained encoder's view of each of our tokens."""

from functools import cached_property
from typing import Any, Self

import keras
import tensorflow as tf
from pydantic import BaseModel, ConfigDict

from pgn_tf.layers.bert import Bert, BertSizes
from pgn_tf.text.pieces import FIRST_PIECE, LAST_PIECE, PieceSplitter


class EncoderSpec(BaseModel):
    """All of a pretrained encoder but its weights. It is stored with the model."""

    model_config = ConfigDict(frozen=True)

    sizes: BertSizes
    pieces: tuple[str, ...]  # by id
    uncased: bool

    def with_layers(self, count: int) -> Self:
        return self.model_copy(update={"sizes": self.sizes.model_copy(update={"num_hidden_layers": count})})

    @cached_property
    def splitter(self) -> PieceSplitter:
        return PieceSplitter(self.pieces, self.uncased, self.sizes.max_position_embeddings - 2)


class PretrainedEncoder(keras.layers.Layer):
    """From `PieceSplitter`'s pieces to each token's states after the middle layer and the last, side by side.

    A token's state is the mean of its pieces' states. A token past the last piece gets zeros.
    """

    def __init__(self, spec: EncoderSpec, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.bert = Bert(spec.sizes)
        self.width = 2 * spec.sizes.hidden_size
        self.first_id, self.last_id = spec.pieces.index(FIRST_PIECE), spec.pieces.index(LAST_PIECE)
        self.built = True

    def of_text(self, pieces: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        """[tokens, width]."""
        by_layer = self.bert(tf.concat([[self.first_id], pieces // 2, [self.last_id]], 0))
        states = tf.concat([by_layer[(len(by_layer) - 1) // 2], by_layer[-1]], 1)[1:-1]
        return tf.math.unsorted_segment_mean(states, tf.cumsum(pieces % 2) - 1, tokens)

    def of_batch(self, pieces: tf.RaggedTensor, tokens: tf.Tensor) -> tf.Tensor:
        """[batch, tokens, width]."""
        values, splits = pieces.values, pieces.row_splits
        return tf.map_fn(
            lambda bounds: self.of_text(values[bounds[0] : bounds[1]], tokens),
            (splits[:-1], splits[1:]),
            fn_output_signature=tf.TensorSpec([None, self.width]),
            parallel_iterations=1,
        )
