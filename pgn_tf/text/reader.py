"""The one way from raw text to ids, for training, scoring and search alike."""

from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from pgn_tf.config import ModelConfig
from pgn_tf.text.arrays import from_previous, padded
from pgn_tf.text.features import token_features
from pgn_tf.text.passages import Passages, ends_sentence
from pgn_tf.text.pieces import PieceSplitter
from pgn_tf.text.ranker import LONGEST_TEXT, Ranker
from pgn_tf.text.tokenizer import Tokenizer, Tokens
from pgn_tf.text.units import Units
from pgn_tf.text.vocabulary import PAD, Vocabulary

STANDINGS = 5  # The encoder is told in which fifth of the window a passage ranked, the last two counting as one.
LOOK_AHEAD = 32  # tokens that are split past a source's limit, to see whether the limit falls inside a unit


class Source(NamedTuple):
    """A batch of texts as the model reads them."""

    tokens: Tokens  # with their spans in the caller's text
    ids: tf.Tensor  # [batch, source], padded with PAD
    features: tf.Tensor  # [batch, source]
    units: Units | None  # where they were asked for, and the model has safeguards
    sentence_starts: tf.Tensor | None = None  # [batch, source], along with the units


@dataclass(frozen=True)
class Reader:
    vocabulary: Vocabulary
    config: ModelConfig
    ranker: Ranker | None = None  # Without one, a text's start is read.
    splitter: PieceSplitter | None = None  # for a pretrained encoder

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.config.splitting, self.config.fold_case)

    @property
    def most_tokens(self) -> int:
        """How far into a text it looks."""
        return LONGEST_TEXT if self.ranker else self.config.max_source_length

    def read(self, texts: tf.Tensor, find_units: bool = False) -> Source:
        limit, find_units = self.config.max_source_length, find_units and self.config.safeguards
        units = starts = standing = None
        if self.ranker:
            tokens, standing, units, starts = best_passages(texts, self.tokenizer, self.ranker, limit)
        else:
            seen = self.tokenizer(texts, limit, LOOK_AHEAD * find_units)
            tokens = seen.head(limit) if find_units else seen
        ids = padded(self.vocabulary.source_ids(tokens.words), PAD)
        if find_units and not self.ranker:
            units = _units_within(seen, tf.shape(ids)[1])
            if self.config.sentences != "free":
                ends = ends_sentence(padded(tokens.spellings), padded(tokens.joined)) & (units.length == 1)
                starts = ~from_previous(~ends)
        features = padded(token_features(tokens, standing))
        return Source(tokens, ids, features, units, starts) if find_units else Source(tokens, ids, features, None)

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


def best_passages(
    texts: tf.Tensor, tokenizer: Tokenizer, ranker: Ranker, window: int
) -> tuple[Tokens, tf.Tensor, Units, tf.Tensor]:
    """The chosen tokens and the standing of each one's passage, from 0 for the best; their units and passage starts."""
    whole = tokenizer(texts, LONGEST_TEXT)
    passages = Passages.of(whole, texts)
    chosen = ranker.choose(whole, passages.starts, window)

    def of_chosen(values: tf.Tensor, filler: object = None) -> tf.Tensor:
        return padded(chosen.indices.with_values(tf.gather(values, chosen.indices.values)), filler)

    tokens, starts = whole.take(chosen.indices), of_chosen(passages.starts, True)
    after_gap = chosen.indices.values != from_previous(chosen.indices.values) + 1
    tokens = tokens._replace(joined=tokens.joined.with_values(tokens.joined.values & ~after_gap))
    units = Units(*map(of_chosen, passages.units, Units(1, False, -1, False, False), strict=True))
    negation = tf.where(units.negation < 0, -1, tf.range(tf.shape(starts)[1]) - units.negation)
    return tokens, chosen.rank * STANDINGS // window, units._replace(negation=negation), starts
