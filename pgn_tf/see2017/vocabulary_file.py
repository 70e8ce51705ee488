"""The `vocab` file of the 2017 code: a word and its count a line, commonest first."""

import re
from pathlib import Path
from typing import NamedTuple

from pgn_tf.data.corpus import read_lines
from pgn_tf.errors import InputError
from pgn_tf.text.vocabulary import SPECIAL_TOKENS

RESERVED_WORDS = {*SPECIAL_TOKENS, "<s>", "</s>"}
PYTHON2_FIELD = re.compile(r"\S+", re.ASCII)


class WordList(NamedTuple):
    words: list[str]
    disputed_lines: list[int]  # those that Python 2 and Python 3 split differently


def read_words(path: Path, most: int, python3: bool = False) -> WordList:
    """The first `most` words, in the order that the 2017 reader numbers them."""
    words: dict[str, None] = {}
    disputed = []
    for number, line in enumerate(read_lines(path), 1):
        if len(words) == most:
            break
        ascii_fields, unicode_fields = PYTHON2_FIELD.findall(line), line.split()
        if ascii_fields != unicode_fields and 2 in (len(ascii_fields), len(unicode_fields)):
            disputed.append(number)
        fields = unicode_fields if python3 else ascii_fields
        # That reader skips a malformed line. It stops at a repeated or reserved word, so none was ever trained.
        if len(fields) == 2 and fields[0] not in RESERVED_WORDS:
            words[fields[0]] = None
    if not words:
        raise InputError(f"{path} has no line that holds a word and its count.")
    return WordList(list(words), disputed)
