"""Folding words into the form in which they are looked up, with tables that the graph carries.

TensorFlow Text has an op for this, but it needs ICU's data, which TensorFlow Serving is built without.

Two words fold alike when Unicode's NFKC_Casefold makes them equal: letter case, full-width forms, ligatures and
invisible characters do not count. Accents are left decomposed, which tells words apart just as composing them would.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from pgn_tf.text.arrays import count_up_to

# Unicode's default ignorable code points, such as the soft hyphen and the selectors that follow an emoji.
INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
CHANGING_RANGES = (range(0xD800), range(0xE000, 0x30000), range(0xE0000, 0xE1000))  # No other character is folded.


class _Table(NamedTuple):
    characters: np.ndarray  # sorted code points
    starts: np.ndarray  # where each character's replacement starts in `replacements`, and then the end
    replacements: np.ndarray  # code points
    accents: np.ndarray  # sorted code points of the combining marks
    accent_classes: np.ndarray  # Unicode sorts the accents on a letter by these.


def fold(words: tf.Tensor) -> tf.Tensor:
    """[words] to [words], all valid UTF-8."""
    table = _table()
    splits, characters = tf.raw_ops.UnicodeDecode(input=words, input_encoding="UTF-8", Tsplits=tf.int32)

    # A character that the table lacks stands for itself, so the text is appended to the table's replacements.
    row, listed = _find(table.characters, characters)
    bounds = tf.constant(table.starts)
    own_place = len(table.replacements) + tf.range(tf.size(characters))
    starts = tf.where(listed, tf.gather(bounds, row), own_place)
    ends = tf.where(listed, tf.gather(bounds, row + 1), own_place + 1)
    expanded, places = tf.raw_ops.RaggedRange(starts=starts, limits=ends, deltas=1, Tsplits=tf.int32)
    characters, splits = tf.gather(tf.concat([table.replacements, characters], 0), places), tf.gather(expanded, splits)

    # Accents on one letter can be typed in any order, so each run of them is sorted.
    row, is_accent = _find(table.accents, characters)
    word = count_up_to(splits, tf.range(tf.size(characters)))
    letter = tf.cast(tf.cumsum(tf.cast(~is_accent, tf.int32)) + word, tf.int64)
    order = tf.argsort(256 * letter + tf.where(is_accent, tf.gather(table.accent_classes, row), 0), stable=True)
    return tf.raw_ops.UnicodeEncode(
        input_values=tf.gather(characters, order), input_splits=splits, output_encoding="UTF-8"
    )


def _find(keys: np.ndarray, values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The row of each value among the sorted `keys`, and whether it is really there."""
    keys = tf.constant(keys)
    row = tf.maximum(count_up_to(keys, values) - 1, 0)
    return row, tf.gather(keys, row) == values


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())


def _codes_that_may_change() -> Iterator[int]:
    """Most blocks of 256 characters have none that does, and each is ruled out whole."""
    for start in (start for codes in CHANGING_RANGES for start in codes[::256]):
        block = "".join(map(chr, range(start, start + 256)))
        if _folded(block) != block or INVISIBLE.search(block) or any(map(unicodedata.combining, block)):
            yield from range(start, start + 256)


@cache
def _table() -> _Table:
    replacements, classes = {}, {}
    for code in _codes_that_may_change():
        character = chr(code)
        folded = _folded(character)
        if folded != character or INVISIBLE.match(character):
            replacements[code] = [ord(part) for part in INVISIBLE.sub("", folded)]
        if combining_class := unicodedata.combining(character):
            classes[code] = combining_class
    return _Table(
        np.array(list(replacements), np.int32),
        np.cumsum([0, *map(len, replacements.values())], dtype=np.int32),
        np.array([code for codes in replacements.values() for code in codes], np.int32),
        np.array(list(classes), np.int32),
        np.array(list(classes.values()), np.int64),
    )
