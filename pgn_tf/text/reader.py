"""The one way from raw text to ids, for training, scoring and search alike."""

from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from pgn_tf.config import ModelConfig
from pgn_tf.text.arrays import padded
from pgn_tf.text.features import token_features
from pgn_tf.text.tokenizer import Tokenizer, Tokens
from pgn_tf.text.units import Units
from pgn_tf.text.vocabulary import PAD, Vocabulary

LOOK_AHEAD = 32  # tokens that are split past a source's limit, to see whether the limit falls inside a unit


class Source(NamedTuple):
    """A batch of texts as the model reads them."""

    tokens: Tokens  # with their spans in the caller's text
    ids: tf.Tensor  # [batch, source], padded with PAD
    features: tf.Tensor  # [batch, source]
    units: Units | None  # where they were asked for, and the model has safeguards


@dataclass(frozen=True)
class Reader:
    vocabulary: Vocabulary
    config: ModelConfig

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.config.splitting, self.config.fold_case)

    def read(self, texts: tf.Tensor, find_units: bool = False) -> Source:
        limit, find_units = self.config.max_source_length, find_units and self.config.safeguards
        seen = self.tokenizer(texts, limit, LOOK_AHEAD * find_units)
        tokens = seen.head(limit) if find_units else seen
        ids = padded(self.vocabulary.source_ids(tokens.words), PAD)
        units = _units_within(seen, tf.shape(ids)[1]) if find_units else None
        return Source(tokens, ids, padded(token_features(tokens)), units)

    def summary_ids(self, words: tf.RaggedTensor, source: Source, copy_names: bool = False) -> tf.RaggedTensor:
        """With `copy_names`, a name or number that the source lacks is unknown."""
        config = self.config
        return self.vocabulary.ids(words, source.tokens.words, config.generator_size, config.pointer, copy_names)


def _units_within(seen: Tokens, width: tf.Tensor) -> Units:
    """The units among the first `width` tokens. One that reaches past them keeps its full length."""
    units = Units.of(seen)
    # Where a text was cut, its last token may go on unseen, so its unit is made one token longer than the text.
    count = tf.cast(seen.words.row_lengths(), tf.int32)[:, None]
    unfinished = seen.cut[:, None] & (tf.range(tf.shape(units.length)[1]) + units.length == count) & units.literal
    units = units._replace(length=units.length + tf.cast(unfinished, tf.int32))
    return Units(*(values[:, :width] for values in units))
