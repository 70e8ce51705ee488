"""Splitting our tokens into the WordPieces of a pretrained encoder."""

from collections.abc import Sequence

import tensorflow as tf
import tensorflow_text

from pgn_tf.runtime.private_names import regex_split
from pgn_tf.text import folding
from pgn_tf.text.arrays import first_indices, positions
from pgn_tf.text.tokenizer import MARK, Tokens

UNKNOWN_PIECE, FIRST_PIECE, LAST_PIECE = "[UNK]", "[CLS]", "[SEP]"
STANDS_ALONE = r"[\p{P}$+<=>^`|~\p{Han}]"  # BERT splits at these, which a token split on whitespace may hold.


class PieceSplitter:
    """Gives each piece as twice its id, plus one if it is the first of its token. It keeps the first `most` of a text.

    `tensorflow_text.BertTokenizer` cannot be used, since it needs ICU data that TensorFlow Serving lacks.
    """

    def __init__(self, pieces: Sequence[str], uncased: bool, most: int) -> None:
        self.uncased, self.most = uncased, most
        with tf.init_scope():
            entries = tf.lookup.KeyValueTensorInitializer(tf.constant(pieces), tf.range(len(pieces), dtype=tf.int64))
            self.table = tf.lookup.StaticHashTable(entries, -1)

    def __call__(self, tokens: Tokens) -> tf.RaggedTensor:
        """[batch, pieces]."""
        words = tokens.spellings.values
        if self.uncased:
            plain = tf.strings.regex_replace(folding.fold(words), r"\p{Mn}", "")
            words = tf.where(tf.strings.regex_full_match(words, MARK) | (plain == ""), words, plain)
        parts, _, _, part_splits = regex_split(words, STANDS_ALONE, STANDS_ALONE)
        ids = tensorflow_text.WordpieceTokenizer(self.table, unknown_token=UNKNOWN_PIECE).tokenize(parts)
        token_splits = tf.gather(ids.row_splits, part_splits)
        _, columns = positions(tf.RaggedTensor.from_row_splits(ids.values, token_splits, validate=False))
        codes = 2 * tf.cast(ids.values, tf.int32) + tf.cast(columns == 0, tf.int32)
        text_splits = tf.gather(token_splits, tokens.spellings.row_splits)
        kept = first_indices(tf.RaggedTensor.from_row_splits(codes, text_splits, validate=False), self.most)
        return kept.with_values(tf.gather(codes, kept.values))
