"""Running a regular expression over a text, and reading its matches as runs of tokens."""

from typing import NamedTuple, Self

import tensorflow as tf
import tensorflow_text

from pgn_tf.text.tokenizer import Tokens, padded


class PlainText(NamedTuple):
    """Tokens written out again with single spaces, and with all but ASCII folded, as `patterns` expects them."""

    texts: tf.Tensor  # [batch]
    tokens: tf.Tensor  # [batch, width]
    starts: tf.Tensor  # [batch, width]: the byte at which each token starts

    @classmethod
    def of(cls, tokens: Tokens) -> Self:
        spellings = padded(tokens.spellings)
        plain = tf.where(tf.strings.regex_full_match(spellings, "[ -~]*"), spellings, padded(tokens.words))
        spaced = tf.where(padded(tokens.joined), "", " ") + plain
        starts = tf.cumsum(tf.strings.length(spaced), 1) - tf.strings.length(plain)
        return cls(tf.strings.reduce_join(spaced, axis=1) + " ", plain, tf.cast(starts, tf.int64))

    def masked(self, pattern: str, rewrite: str) -> Self:
        """Hides text from later patterns. The rewrite must have as many bytes as what it replaces."""
        return self._replace(texts=tf.strings.regex_replace(self.texts, pattern, rewrite))

    def linked(self, pattern: str) -> tf.Tensor:
        """[batch, width]: whether a match covers both a token and the one before it. Matches that touch are one."""
        _, gap_starts, gap_ends = tensorflow_text.regex_split_with_offsets(self.texts, pattern)
        begun = tf.searchsorted(padded(gap_starts, tf.int64.max), self.starts, side="right")
        return begun == tf.searchsorted(padded(gap_ends, tf.int64.max), self.starts, side="left")

    def tokens_like(self, pattern: str) -> tf.Tensor:
        return tf.strings.regex_full_match(self.tokens, pattern)


def from_previous(values: tf.Tensor) -> tf.Tensor:
    """Shifts the last axis one place on, and starts it with a zero."""
    return tf.concat([tf.zeros_like(values[..., :1]), values[..., :-1]], -1)


def from_next(values: tf.Tensor) -> tf.Tensor:
    """Shifts the last axis one place back, and ends it with a zero."""
    return tf.concat([values[..., 1:], tf.zeros_like(values[..., :1])], -1)


def latest(marked: tf.Tensor) -> tf.Tensor:
    """For each place in [rows, width], the nearest marked place at or before it, or -1."""
    count = tf.cumsum(tf.cast(marked, tf.int32), 1)
    return tf.where(count > 0, tf.searchsorted(count, count), -1)
