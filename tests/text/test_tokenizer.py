import unicodedata

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from pgn_tf.text.tokenizer import Tokenizer
from pgn_tf.text.vocabulary import UNKNOWN, Entry, Vocabulary

tokenize = tf.function(lambda texts: Tokenizer()(texts, 30), input_signature=[tf.TensorSpec([None], tf.string)])


def rows(ragged):
    return [[value.decode() if isinstance(value, bytes) else value for value in row] for row in ragged.to_list()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't use GPT-4o, 3.5%!", "Don ' t use GPT - 4o , 3 . 5 % !"),
        ("基于GPU的 分解。", "基 于 GPU 的 分 解 。"),
        ("cafe\u0301 naïve\u00a0Ünï\r\n\tx\u2028y\x00z", "cafe\u0301 naïve Ünï x y z"),
        ("हिन्दी ❤️ Привет", "हिन्दी ❤️ Привет"),
        ("[UNK] <s>", "[ UNK ] < s >"),
        (b"bad\xff\xfebytes\xe4\xb8", "bad bytes"),
        (" \u3000\ufeff\n", ""),
    ],
)
def test_splitting(text, expected):
    assert rows(tokenize([text]).spellings) == [expected.split()]


def test_words_are_normalized_and_case_folded():
    assert rows(tokenize(["ＧＰＵ Straße cafe\u0301，"]).words) == [["gpu", "strasse", "cafe\u0301", ","]]


def test_whitespace_splitting_keeps_tokens_whole():
    tokens = Tokenizer("whitespace", fold_case=False)(["n't  U.S. 2\u00a01/2\u3000分词", "\u00a0"], 9)
    assert rows(tokens.words) == [["n't", "U.S.", "2\u00a01/2", "分词"], []]


def test_a_text_is_cut_by_tokens_or_by_bytes():
    tokens = tokenize(["a " * 30, "a " * 31, "x" * 1_000_000])
    assert tokens.cut.numpy().tolist() == [False, True, True]
    assert tokens.words.row_lengths().numpy().tolist() == [30, 30, 1]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.text(max_size=25) | st.text("aé中.😀 \n\u3000", max_size=25), min_size=1, max_size=4))
def test_offsets_point_into_the_text_and_only_blanks_are_lost(texts):
    tokens = tokenize(texts)
    for text, *row in zip(
        texts, *map(rows, (tokens.spellings, tokens.starts, tokens.ends, tokens.joined)), strict=True
    ):
        lost, previous_end = "", None
        for spelling, start, end, joined in zip(*row, strict=True):
            assert text[start:end] == spelling != ""
            assert joined == (start == previous_end)
            lost, previous_end = lost + text[previous_end or 0 : start], end
        assert all(unicodedata.category(c)[0] in "ZC" for c in lost + text[previous_end or 0 :])


def test_ids_of_known_copy_only_and_unknown_words():
    vocabulary = Vocabulary.of_words(["a", "b", "c"])  # 4, 5, 6
    source = tokenize(["x a y X b", "y"]).words
    target = tokenize(["y b c z a x", "x y"]).words
    assert rows(vocabulary.source_ids(source)) == [[7, 4, 9, 7, 5], [7]]
    assert rows(vocabulary.ids(target, source, 5, pointer=True)) == [[9, 5, UNKNOWN, UNKNOWN, 4, 7], [UNKNOWN, 7]]
    assert rows(vocabulary.ids(target, source, 7, pointer=False)) == [
        [UNKNOWN, 5, 6, UNKNOWN, 4, UNKNOWN],
        [UNKNOWN] * 2,
    ]


def test_a_vocabulary_survives_its_config():
    entries = (
        Entry("(", "(", joins_right=True),
        Entry("", "\u00ad"),
        Entry(" \u0308", "¨", True),
        Entry("中", "中", is_name=True),
    )
    assert Vocabulary.from_config(Vocabulary(entries).get_config()).entries == entries
