"""Running a regular expression over a text, and reading its matches as runs of tokens."""

from typing import NamedTuple, Self

import tensorflow as tf

from pgn_tf.runtime.private_names import regex_split
from pgn_tf.text.arrays import count_up_to, padded
from pgn_tf.text.tokenizer import Tokens

TEXT_END = " ;"  # No pattern reaches across this, so a whole batch can be matched as one string.


class PlainText(NamedTuple):
    """Tokens written out again with single spaces, and with all but ASCII folded, as `patterns` expects them."""

    texts: tf.Tensor  # [1]: all the texts, one after another
    tokens: tf.Tensor  # [batch, width]
    starts: tf.Tensor  # [batch * width]: the byte at which each token starts

    @classmethod
    def of(cls, tokens: Tokens) -> Self:
        spellings = padded(tokens.spellings)
        plain = tf.where(tf.strings.regex_full_match(spellings, "[ -~]*"), spellings, padded(tokens.words))
        spaced = tf.where(padded(tokens.joined), "", " ") + plain
        spaced = tf.pad(spaced, [[0, 0], [0, 1]], constant_values=TEXT_END)
        ends = tf.reshape(tf.cumsum(tf.reshape(tf.cast(tf.strings.length(spaced), tf.int64), [-1])), tf.shape(spaced))
        starts = ends[:, :-1] - tf.cast(tf.strings.length(plain), tf.int64)
        return cls(tf.reshape(tf.strings.reduce_join(spaced), [1]), plain, tf.reshape(starts, [-1]))

    def masked(self, pattern: str, rewrite: str) -> Self:
        """Hides text from later patterns. The rewrite must have as many bytes as what it replaces."""
        return self._replace(texts=tf.strings.regex_replace(self.texts, pattern, rewrite))

    def linked(self, pattern: str) -> tf.Tensor:
        """[batch, width]: whether a match covers both a token and the one before it. Matches that touch are one."""
        _, gap_starts, gap_ends, _ = regex_split(self.texts, pattern)
        in_no_gap = count_up_to(gap_starts, self.starts) == count_up_to(gap_ends, self.starts - 1)
        return tf.reshape(in_no_gap, tf.shape(self.tokens))

    def tokens_like(self, pattern: str) -> tf.Tensor:
        return tf.strings.regex_full_match(self.tokens, pattern)
