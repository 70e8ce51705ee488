"""Splitting raw text into tokens that remember their place in it."""

from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from pgn_tf.config import Splitting
from pgn_tf.runtime.private_names import regex_split
from pgn_tf.text import folding
from pgn_tf.text.arrays import first_indices, positions

# RE2 character classes. Scripts that are written without spaces get a token for each character.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
WIDE_PUNCTUATION = r"\x{3001}-\x{303f}\x{ff01}-\x{ff0f}\x{ff1a}-\x{ff20}\x{ff3b}-\x{ff40}\x{ff5b}-\x{ff65}"
MARK = r"[\p{P}\p{S}]"
_SYMBOL = rf"[{UNSPACED}\p{{P}}\p{{S}}][\p{{M}}\x{{200d}}]*"
# Blanks other than " ". CoreNLP puts U+00A0 inside its tokens, so text that is already tokenized keeps it.
_BLANK = r"\p{Cc}\x{1680}\x{2000}-\x{200b}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}"

BYTES_PER_TOKEN = 64  # At most this much is read for each token allowed, so a huge text is no slower.
LEAST_BYTES, MOST_BYTES = 16_384, 1_280_000


class Tokens(NamedTuple):
    """The tokens of a batch of texts. All but `cut` are ragged [batch, tokens]."""

    spellings: tf.RaggedTensor  # as written
    words: tf.RaggedTensor  # as looked up
    starts: tf.RaggedTensor  # character offsets into the text
    ends: tf.RaggedTensor
    joined: tf.RaggedTensor  # no blank lies between this token and the one before
    cut: tf.Tensor  # [batch]: the text goes on after the last token

    def head(self, count: int) -> Tokens:
        """The first `count` tokens of each text."""
        first = self.take(first_indices(self.words, count))
        return first._replace(cut=self.cut | (self.words.row_lengths() > count))

    def take(self, indices: tf.RaggedTensor) -> Tokens:
        """`indices` count through all the batch's tokens, and their rows become the texts."""
        fields = (indices.with_values(tf.gather(ragged.values, indices.values)) for ragged in self[:-1])
        return Tokens._make([*fields, self.cut])


@dataclass(frozen=True)
class Tokenizer:
    """Makes a token of each run of letters and digits, each punctuation mark and each Han character.

    >>> Tokenizer()(["GPT-4o很快"], max_tokens=10).spellings   # GPT, -, 4o, 很, 快
    """

    splitting: Splitting = "words"
    fold_case: bool = True

    def __call__(self, texts: tf.Tensor, max_tokens: int, look_ahead: int = 0) -> Tokens:
        """`look_ahead` more tokens are returned, if they are within the bytes that `max_tokens` allows."""
        max_bytes = most_bytes(max_tokens)
        texts = tf.convert_to_tensor(texts, tf.string)
        pieces, byte_starts, byte_ends, splits = self._split(
            self._with_plain_blanks(tf.strings.substr(texts, 0, max_bytes))
        )
        spellings = tf.RaggedTensor.from_row_splits(pieces, splits, validate=False)
        cut = (tf.strings.length(texts) > max_bytes) | (spellings.row_lengths() > max_tokens + look_ahead)

        kept = first_indices(spellings, max_tokens + look_ahead)
        ragged = kept.with_values(tf.gather(pieces, kept.values))
        rows, columns = positions(ragged)
        byte_starts, byte_ends = (tf.gather(offsets, kept.values) for offsets in (byte_starts, byte_ends))

        # Gaps are ASCII, so only the tokens' own extra bytes separate byte offsets from character offsets.
        lengths = tf.cast(tf.strings.length(ragged.values, unit="UTF8_CHAR"), tf.int64)
        extra = tf.cumsum(byte_ends - byte_starts - lengths, exclusive=True)
        starts = byte_starts - extra + tf.gather(extra, tf.gather(ragged.row_starts(), rows))
        joined = (columns > 0) & (byte_starts == tf.concat([byte_ends[:1], byte_ends[:-1]], 0))
        return Tokens(
            spellings=ragged,
            words=ragged.with_values(self.fold(ragged.values)),
            starts=ragged.with_values(tf.cast(starts, tf.int32)),
            ends=ragged.with_values(tf.cast(starts + lengths, tf.int32)),
            joined=ragged.with_values(joined),
            cut=cut,
        )

    def fold(self, spellings: tf.Tensor) -> tf.Tensor:
        """The form in which each spelling is looked up."""
        if not self.fold_case:
            return spellings
        distinct, index = tf.unique(spellings)
        return tf.gather(folding.fold(distinct), index)

    def _with_plain_blanks(self, texts: tf.Tensor) -> tf.Tensor:
        """Puts one space in place of each blank, control character and invalid sequence."""
        valid = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8", errors="replace", replacement_char=ord(" "))
        if self.splitting == "words":
            return tf.strings.regex_replace(valid, rf"[{_BLANK}\x{{a0}}]", " ")
        only_blanks = tf.strings.regex_full_match(valid, rf"[{_BLANK}\x{{a0}} ]*")
        return tf.where(only_blanks, "", tf.strings.regex_replace(valid, f"[{_BLANK}]", " "))

    def _split(self, texts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return (
            regex_split(texts, " +") if self.splitting == "whitespace" else regex_split(texts, f" +|{_SYMBOL}", "[^ ]+")
        )


def most_bytes(max_tokens: int) -> int:
    """How much of a text is read."""
    return min(max(LEAST_BYTES, BYTES_PER_TOKEN * max_tokens), MOST_BYTES)
