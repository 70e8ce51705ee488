"""Giving a summary the letter case of the summaries that its model was trained on."""

import tensorflow as tf

from pgn_tf.text.arrays import from_previous
from pgn_tf.text.patterns import FUNCTION_WORD
from pgn_tf.text.vocabulary import Vocabulary


def with_capitals(tokens: tf.Tensor, joined: tf.Tensor, keep: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
    """All are [..., steps]. Only plain lower-case words change, so "iPhone" stays, as do the tokens in `keep`."""
    if not vocabulary.sentence_case:
        return tokens
    after_stop = from_previous(tf.strings.regex_full_match(tokens, "[.!?]") & ~keep) & ~joined
    wanted = after_stop | (tf.range(tf.shape(tokens)[-1]) == 0)
    if vocabulary.title_case:
        starts_word = ~joined | from_previous(tf.strings.regex_full_match(tokens, r'[-/"\p{Ps}]'))
        wanted |= starts_word & ~tf.strings.regex_full_match(tokens, FUNCTION_WORD)
    first_letter = tf.strings.upper(tf.strings.regex_replace(tokens, "^(.).*", r"\1"), "utf-8")
    capitalized = first_letter + tf.strings.regex_replace(tokens, "^.", "", replace_global=False)
    return tf.where(wanted & ~keep & tf.strings.regex_full_match(tokens, r"\p{Ll}+"), capitalized, tokens)
