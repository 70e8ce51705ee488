"""Starting the embeddings from a GloVe or word2vec text file."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import tensorflow as tf

from pgn_tf.data.formats.streams import read_lines
from pgn_tf.errors import InputError
from pgn_tf.interface.signatures import text_array
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.text.vocabulary import UNKNOWN

CHUNK_LINES = 10_000
BINARY = re.compile("[^\t\r -~]")  # In text, what follows the first word is numbers.


def vector_size(path: Path) -> int:
    for _, line in _lines(path):
        return max(1, line.count(" "))
    raise InputError(f"{path} holds no word vectors.")


def load_word_vectors(model: PointerGenerator, path: Path) -> int:
    """Returns how many of the vocabulary's words were found. Of several spellings of a word, the first counts."""
    size = vector_size(path)
    if size != model.config.embedding_size:
        raise InputError(f"{path} has vectors of {size} numbers, but embedding_size is {model.config.embedding_size}.")
    embeddings, tokenizer = model.network.embeddings.numpy(), model.reader.tokenizer
    seen, lines = {UNKNOWN}, _lines(path)
    while chunk := list(islice(lines, CHUNK_LINES)):
        rows = [(number, line.rsplit(" ", size)) for number, line in chunk]  # Some GloVe words hold a space.
        words = tokenizer.fold(tf.constant(text_array([fields[0] for _, fields in rows])))
        for index, (number, fields) in zip(model.vocabulary.table.lookup(words).numpy(), rows, strict=True):
            if index not in seen:
                seen.add(index)
                embeddings[index] = _vector(fields[1:], size, f"{path}, line {number}")
    if len(seen) == 1:
        raise InputError(f"{path} holds none of the words in the data.")
    model.network.embeddings.assign(embeddings)
    return len(seen) - 1


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    for number, raw in enumerate(read_lines(path, "latin-1"), 1):  # This encoding keeps every byte.
        if "\0" in raw or (number <= 2 and BINARY.search(raw.partition(" ")[2])):
            raise InputError(f"{path} is not UTF-8 text. If it is word2vec's binary format, save it as text.")
        try:
            line = raw.encode("latin-1").decode("utf-8-sig")
        except UnicodeDecodeError:  # word2vec cuts a long word off, even inside a character.
            continue
        # A word2vec file starts with its two sizes.
        is_header = number == 1 and len(line.split()) == 2 and all(map(str.isdigit, line.split()))
        if line.strip() and not is_header:
            yield number, line.replace("\t", " ").rstrip()


def _vector(fields: list[str], size: int, where: str) -> np.ndarray:
    try:
        return np.asarray_chkfinite(fields, np.float32).reshape(size)
    except ValueError:
        raise InputError(f"{where}: expected a word and {size} finite numbers.") from None
