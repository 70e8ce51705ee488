"""A source token's casing, spacing, sentence and repeats. They tell the encoder much about an unknown word."""

import tensorflow as tf

from pgn_tf.text.arrays import first_positions, from_next, positions
from pgn_tf.text.tokenizer import Tokens

SHAPES = (r"\p{Lu}\p{Ll}*", r".*\p{Lu}.*", r".*\p{N}.*")  # Capitalized, other capitals, digits
# How many values each feature has. A larger value counts as the last one.
FEATURES = {
    "shape": len(SHAPES) + 1,
    "joined": 2,
    "sentence": 4,
    "is_first": 2,
    "repeats": 4,  # how often the word comes again in its text
    "pair_ending": 3,  # the same for the two tokens that end here, since a text repeats its key phrases
    "pair_starting": 3,
    "four_ending": 2,
    "four_starting": 2,
}
GROUP_SIZES = tuple(FEATURES.values())


def token_features(tokens: Tokens, standing: tf.Tensor | None = None) -> tf.RaggedTensor:
    """Each token's `FEATURES`, packed in one integer. A ranker's `standing` replaces the sentence's number."""
    distinct, index = tf.unique(tokens.spellings.values)

    def matches(*patterns: str) -> tf.Tensor:
        return tf.gather(tf.stack([tf.strings.regex_full_match(distinct, each) for each in patterns]), index, axis=1)

    rows, columns = (tf.cast(values, tf.int32) for values in positions(tokens.words))
    row_start = tf.range(tf.size(rows)) - columns
    joined, first = tokens.joined.values, first_positions(tokens.words, tokens.words).values
    stop, wide_stop = tf.unstack(matches("[.!?]", "[。！？]"))
    ended = tf.cumsum(tf.cast(wide_stop | (stop & ~from_next(joined)), tf.int32), exclusive=True)

    # Ids differ from text to text, so a phrase that starts in the previous text of the batch is never a repeat.
    word, word_repeats = _repeats(tf.zeros_like(first), row_start + first)
    pair, pair_repeats = _repeats(_shifted(word, 1), word)
    _, four_repeats = _repeats(_shifted(pair, 2), pair)
    pair_repeats, four_repeats = tf.where(columns >= 1, pair_repeats, 0), tf.where(columns >= 3, four_repeats, 0)
    values = {
        "shape": tf.argmax(tf.cast(matches(*SHAPES, ".*"), tf.int32), 0),
        "joined": joined,
        "sentence": ended - tf.gather(ended, row_start) if standing is None else standing,
        "is_first": first == columns,
        "repeats": word_repeats,
        "pair_ending": pair_repeats,
        "pair_starting": from_next(pair_repeats),
        "four_ending": four_repeats,
        "four_starting": tf.pad(four_repeats, [[0, 3]])[3:],
    }
    packed = tf.zeros_like(first)
    for name, size in FEATURES.items():
        packed = packed * size + tf.minimum(tf.cast(values[name], tf.int32), size - 1)
    return tokens.words.with_values(packed)


def _shifted(ids: tf.Tensor, places: int) -> tf.Tensor:
    return tf.pad(ids, [[places, 0]], constant_values=-1)[:-places]


def _repeats(left: tf.Tensor, right: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """An id for each pair of ids, and how many other pairs have that id."""
    _, ids, counts = tf.unique_with_counts(tf.cast(left, tf.int64) * 2**32 + tf.cast(right, tf.int64))
    return ids, tf.gather(counts, ids) - 1
