"""BERT's embeddings and layers, for inference. Keras Hub has them too, but does not import beside our Keras."""

from typing import Any

import keras
import tensorflow as tf
from pydantic import BaseModel, ConfigDict, Field


class BertSizes(BaseModel):
    """The fields of a Hugging Face config.json that shape the layers."""

    model_config = ConfigDict(frozen=True)

    vocab_size: int = Field(ge=1)
    hidden_size: int = Field(ge=1)
    intermediate_size: int = Field(ge=1)
    num_attention_heads: int = Field(ge=1)
    num_hidden_layers: int = Field(ge=1)
    max_position_embeddings: int = Field(ge=3)
    layer_norm_eps: float = Field(1e-12, gt=0)


class Bert(keras.layers.Layer):
    """From one text's piece ids, [pieces], to its states after each layer, the embeddings' first: [pieces, width].

    It reads one text at a time, so it computes no padding and its memory does not grow with the batch.
    Its weights are frozen, and are zero until they are loaded.
    """

    def __init__(self, sizes: BertSizes, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.pieces = self.add_weight((sizes.vocab_size, sizes.hidden_size), "zeros", name="pieces")
        self.places = self.add_weight((sizes.max_position_embeddings, sizes.hidden_size), "zeros", name="places")
        self.norm = _norm(sizes)
        self.blocks = [Block(sizes) for _ in range(sizes.num_hidden_layers)]
        self.trainable, self.built = False, True

    def call(self, ids: tf.Tensor) -> list[tf.Tensor]:
        states = [self.norm(tf.gather(self.pieces.value, ids) + tf.gather(self.places.value, tf.range(tf.size(ids))))]
        for block in self.blocks:
            states.append(block(states[-1]))
        return states


class Block(keras.layers.Layer):
    """Self-attention and then a feed-forward layer, each added to its input and normalized."""

    def __init__(self, sizes: BertSizes) -> None:
        super().__init__(dtype="float32")
        self.heads, width = sizes.num_attention_heads, sizes.hidden_size
        self.query_key_value = _dense(width, 3 * width)
        self.attention_output, self.attention_norm = _dense(width, width), _norm(sizes)
        self.widen = _dense(width, sizes.intermediate_size)
        self.narrow, self.output_norm = _dense(sizes.intermediate_size, width), _norm(sizes)
        self.built = True

    def call(self, states: tf.Tensor) -> tf.Tensor:
        width = states.shape[1]
        by_head = tf.reshape(self.query_key_value(states), [-1, 3, self.heads, width // self.heads])
        query, key, value = tf.unstack(tf.transpose(by_head, [1, 2, 0, 3]))  # [heads, pieces, width / heads]
        weights = tf.nn.softmax(tf.matmul(query * (width // self.heads) ** -0.5, key, transpose_b=True))
        context = tf.reshape(tf.transpose(weights @ value, [1, 0, 2]), [-1, width])
        states = self.attention_norm(states + self.attention_output(context))
        return self.output_norm(states + self.narrow(tf.nn.gelu(self.widen(states))))


def _dense(inputs: int, outputs: int) -> keras.layers.Dense:
    layer = keras.layers.Dense(outputs, kernel_initializer="zeros", dtype="float32")
    layer.build((None, inputs))
    return layer


def _norm(sizes: BertSizes) -> keras.layers.LayerNormalization:
    layer = keras.layers.LayerNormalization(epsilon=sizes.layer_norm_eps, dtype="float32")
    layer.build((None, sizes.hidden_size))
    return layer
