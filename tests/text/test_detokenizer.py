import numpy as np
import pytest
import tensorflow as tf

from pgn_tf.text.detokenizer import detokenize
from pgn_tf.text.tokenizer import Tokenizer, padded
from pgn_tf.text.vocabulary import DASH, HYPHEN, PAD, Entry, Vocabulary

ENTRIES = [
    Entry("the", "the"),
    Entry("python", "Python"),
    Entry("iphone", "iPhone"),
    Entry(",", ",", joins_left=True),
    Entry(".", ".", joins_left=True),
    Entry("(", "(", joins_right=True),
    Entry(")", ")", joins_left=True),
    Entry("-", "-"),
    Entry("based", "based", hyphenation=HYPHEN),
    Entry("manual", "manual", hyphenation=DASH),
    Entry("的", "的"),
]


def write(source, summary, sentence_case=False, prefix="", length=None):
    """`summary` has a source position for each copy and a word for each generated token."""
    vocabulary, tokens = Vocabulary(ENTRIES, sentence_case), Tokenizer()([source], 50)
    source_ids = padded(vocabulary.source_ids(tokens.words), PAD)
    copied = [isinstance(item, int) for item in summary]
    ids = [source_ids[0, i] if isinstance(i, int) else vocabulary.table.lookup(tf.constant(i)) for i in summary]
    attention = np.eye(source_ids.shape[1], dtype="float32")[[item if isinstance(item, int) else 0 for item in summary]]
    arrays = [
        tf.constant(np.array(values)[None, None]) for values in (ids, np.int32(length or len(ids)), copied, attention)
    ]
    written = detokenize(*arrays, source_ids, tokens, Tokenizer()([prefix], 50), vocabulary)
    return written.text[0, 0].numpy().decode(), written.spans[0, 0].numpy().tolist()


@pytest.mark.parametrize(
    ("source", "summary", "expected"),
    [
        ("GPT-4o gains 3.5%, don't it", [0, 1, 2, 4, 5, 6, 7, 9, 10, 11], "GPT-4o 3.5% don't"),
        ("one\n\n  two three", [0, 1, 0, 2], "one two one three"),
        ("PYTHON and python", [0, 2, "python"], "PYTHON python Python"),
        ("tar zip", [0, ",", 1, "(", "python", ")", "."], "tar, zip (Python)."),
        ("an e-mail tool", [4, 2, 0], "tool - an"),
        ("an e-mail tool", [1, "-", 4, 0, "-", 3], "e-tool an-mail"),
        ("Git", [0, "-", "based", "-", "manual"], "Git-based - manual"),
        ("alsa-sys", [0, 1, "manual"], "alsa - manual"),
        ("self-manual", [0, 1, 2], "self-manual"),
        ("map() tar", [0, 1, 3, 2], "map(tar)"),
        ("version 3.5", [1, ".", 3], "3.5"),
        ('he said, "yes" twice', [1, 3, 0, 5], 'said "he"'),
        ("基于 GPU\n矩 阵，快", [0, 1, 2, "的", 3, 4, 6], "基于 GPU的矩阵快"),
        ("a中b", [0, 2], "a b"),
    ],
)
def test_spelling_and_spacing(source, summary, expected):
    assert write(source, summary)[0] == expected


def test_steps_past_the_end_change_nothing():
    assert write("tar .zip", [2, ".", 2], length=2)[0] == write("tar .zip", [2, "."])[0] == "zip."
    assert write("tar", [0, "-", "based"], length=2)[0] == write("tar", [0, "-"])[0]


def test_sentence_case_touches_only_plain_generated_words():
    assert write("tar", ["the", 0, ".", "the", ".", 0, ".", "iphone"], True)[0] == "The tar. The. tar. iPhone"


def test_a_prefix_is_written_as_given():
    assert write("tar", ["the", ",", "zzz", 0], True, prefix="tHe ,Zzz")[0] == "tHe ,Zzz tar"


def test_a_span_is_the_most_attended_occurrence():
    assert write("é tar, TAR", [3, "the", 1])[1] == [[7, 10], [-1, -1], [2, 5]]
