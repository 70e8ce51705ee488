import numpy as np
import pytest
import tensorflow as tf

from pgn_tf import ModelConfig
from pgn_tf.text.detokenizer import Summaries, detokenize
from pgn_tf.text.reader import Reader
from pgn_tf.text.tokenizer import Tokenizer
from pgn_tf.text.vocabulary import DASH, HYPHEN, Entry, Vocabulary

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


def write(source, summary, sentence_case=False, prefix="", length=None, title_case=False):
    """`summary` has a source position for each copy and a word for each generated token."""
    vocabulary = Vocabulary(ENTRIES, sentence_case, title_case)
    read = Reader(vocabulary, ModelConfig()).read([source], find_units=True)
    copied = [isinstance(item, int) for item in summary]
    positions = np.int32([item if isinstance(item, int) else -1 for item in summary])
    ids = [read.ids[0, i] if isinstance(i, int) else vocabulary.table.lookup(tf.constant(i)) for i in summary]
    attention = np.eye(read.ids.shape[1], dtype="float32")[positions.clip(0)]
    fields = (ids, np.int32(length or len(ids)), copied, attention, positions)
    summaries = Summaries(*(tf.constant(np.array(values)[None, None]) for values in fields))
    written = detokenize(summaries, read, Tokenizer()([prefix], 50), vocabulary)
    return written.text[0, 0].numpy().decode(), written.spans[0, 0].numpy().tolist()


@pytest.mark.parametrize(
    ("source", "summary", "expected"),
    [
        ("GPT-4o gains 3.5%, it's so", [0, 1, 2, 4, 5, 6, 7, 9, 10, 11], "GPT-4o 3.5% it's"),
        ("one\n\n  two three", [0, 1, 0, 2], "one two one three"),
        ("PYTHON and python", [0, 2, "python"], "PYTHON python Python"),
        ("tar zip", [0, ",", 1, "(", "python", ")", "."], "tar, zip (Python)."),
        ("an e-mail tool", [4, 2, 0], "tool - an"),
        ("an e-mail tool", [1, "-", 4, 0, "-", 3], "e-tool an-mail"),
        ("Git", [0, "-", "based", "-", "manual"], "Git-based - manual"),
        ("alsa-sys", [0, 1, "manual"], "alsa - manual"),
        ("self-manual", [0, 1, 2], "self-manual"),
        ("map() tar", [0, 1, 3, 2], "map(tar)"),
        ("version 3.5", [1, 2, 3], "3.5"),
        ("GTK/Qt5 (or 4)", [0, 1, 2, 3, 5, 6], "GTK/Qt5 (4)"),
        ("第3章 5%，3%", [0, 1, 2, 3, 4, 5, 6, 7], "第3章 5%，3%"),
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


@pytest.mark.parametrize(
    ("source", "summary", "expected"),
    [
        ("5 or 3 in a.b", [0, 5, 2], "5. 3"),
        ("5 or 3 in a-b", [4, 5, 2], "a- 3"),
        ("5 or % or $", [4, 0, 2], "$ 5 %"),
        ("三个或五个", [0, 3], "三 五"),
        ("see www.a.com or x/y", [1, 2, 3, 4, 5, 8, 9], "www.a.com / y"),
    ],
)
def test_tokens_from_different_places_never_join_into_a_new_number_or_address(source, summary, expected):
    assert write(source, summary)[0] == expected


def test_sentence_case_capitalizes_the_first_word_of_each_sentence():
    assert write("tar", ["the", 0, ".", "the", ".", 0, ".", "iphone"], True)[0] == "The tar. The. Tar. iPhone"
    assert write("Node.js", [0, 1, "based", 0, 1, 2], True)[0] == "Node.based Node.js"
    assert write("www.a.com e.g. tar", list(range(10)), True)[0] == "www.a.com e.g. tar"


def test_title_case_reaches_copies_too():
    source = "reports awaiting the boss's sign-off of node.js"
    assert write(source, list(range(13)), True, title_case=True)[0] == "Reports Awaiting the Boss's Sign-Off of Node.js"


def test_a_prefix_is_written_as_given():
    assert write("tar", ["the", ",", "zzz", 0], True, prefix="tHe ,Zzz")[0] == "tHe ,Zzz tar"


def test_a_span_is_the_most_attended_occurrence():
    assert write("é tar, TAR", [3, "the", 1])[1] == [[7, 10], [-1, -1], [2, 5]]
