"""What look-up loses about a source token. It tells the encoder much about a word that it does not know."""

import tensorflow as tf

from pgn_tf.text.tokenizer import Tokens, first_positions, positions

SHAPES = (r"\p{Lu}\p{Ll}*", r".*\p{Lu}.*", r".*\p{N}.*")  # Capitalized, other capitals, digits
MOST_OCCURRENCES, MOST_SENTENCES = 4, 4
GROUP_SIZES = (len(SHAPES) + 1, 2, MOST_OCCURRENCES, MOST_SENTENCES)


def token_features(tokens: Tokens) -> tf.RaggedTensor:
    """One number for each token: its shape, spacing, count in its text and sentence, as digits of `GROUP_SIZES`."""
    distinct, index = tf.unique(tokens.spellings.values)
    matches = [tf.strings.regex_full_match(distinct, pattern) for pattern in (*SHAPES, ".*")]
    shape = tf.gather(tf.argmax(tf.cast(tf.stack(matches), tf.int32), 0, tf.int32), index)

    rows, _ = positions(tokens.words)
    row_start = tf.cast(tf.gather(tokens.words.row_starts(), rows), tf.int32)
    _, word, counts = tf.unique_with_counts(row_start + first_positions(tokens.words, tokens.words).values)
    occurrences = tf.minimum(tf.gather(counts, word), MOST_OCCURRENCES) - 1

    joined = tokens.joined.values
    stop, wide_stop = (
        tf.gather(tf.strings.regex_full_match(distinct, marks), index) for marks in ("[.!?]", "[。！？]")
    )
    ended = tf.cumsum(tf.cast(wide_stop | (stop & ~tf.roll(joined, -1, 0)), tf.int32), exclusive=True)
    sentence = tf.minimum(ended - tf.gather(ended, row_start), MOST_SENTENCES - 1)

    packed = tf.zeros_like(shape)
    for digit, size in zip((shape, tf.cast(joined, tf.int32), occurrences, sentence), GROUP_SIZES, strict=True):
        packed = packed * size + digit
    return tokens.words.with_values(packed)
