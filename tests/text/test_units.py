import numpy as np
import pytest
import tensorflow as tf

from pgn_tf import ModelConfig
from pgn_tf.text.reader import Reader
from pgn_tf.text.vocabulary import Vocabulary

READER = Reader(Vocabulary.of_words("a"), ModelConfig(max_source_length=30))
read = tf.function(
    lambda texts: READER.read(texts, find_units=True), input_signature=[tf.TensorSpec([None], tf.string)]
)


def pieces(text):
    """The source's tokens, with their offsets and units."""
    source = read(["a neighbour in the batch, with 1.5 units", text])
    return source.tokens.starts[1].numpy(), source.tokens.ends[1].numpy(), [np.array(each[1]) for each in source.units]


def units_of(text):
    starts, ends, (length, *_) = pieces(text)
    found, place = [], 0
    while place < len(starts):
        if length[place] > 1:
            found.append(text[starts[place] : ends[place + length[place] - 1]])
        place += length[place]
    return found


@pytest.mark.parametrize(
    "unit",
    [
        *(
            "$12,345.67",
            "-3.5%",
            "US$ 5 million",
            "1 000 000",
            "5.10.0-21",
            "v2.1rc1",
            "2.x",
            "UTF-8",
            "C++11",
            ">=1.2",
        ),
        *(
            "2014-07-19",
            "March 5, 2020",
            "5th of May",
            "12:30 pm",
            "twenty-five",
            "+1 (555) 013-7000",
            "(555) 013-7000",
        ),
        *("http://www.example.is/a?b=1", "www.example.is", "example.com", "ann.b+c@mail.example.is", "non-free"),
        *(
            "１２．５万元",
            "2024年3月5日",
            "百分之三十",
            "三点五",
            "138 0013 8000",
            "I. Varga",
            "J. R. R. Tolkien",
            "Dr. Lind",
        ),
    ],
)
def test_a_unit_is_found_whole_in_english_and_chinese_text(unit):
    assert units_of(f"We saw {unit} there.") == units_of(f"见{unit}。其") == [unit]


@pytest.mark.parametrize(
    "text", ["It is in C. The rest is too.", "Add 5, then 3.", "not only fast", "不同的无线网络", "an e-mail"]
)
def test_ordinary_text_has_no_units(text):
    assert units_of(text) == []


@pytest.mark.parametrize(
    ("text", "unit", "covered"),
    [
        ("It is not a new compiler, but a linker.", "not a new", "not a new compiler"),
        ("It doesn't really fix leaks but finds them", "doesn't really fix", "doesn't really fix leaks"),
        ("We do not ship 5.10 today. Sorry", "do not ship", "do not ship 5.10 today"),
        ("该药不能降低血压，很贵", "不能降低", "不能降低血压"),
    ],
)
def test_a_negation_holds_its_first_word_and_covers_its_clause(text, unit, covered):
    starts, ends, (_, _, negation, *_) = pieces(text)
    first, *_, last = np.flatnonzero(negation >= 0)
    assert (units_of(text)[0], text[starts[first] : ends[last]]) == (unit, covered)
    assert set(negation) == {-1, first}


def test_a_unit_that_the_source_limit_cuts_keeps_its_full_length():
    *_, (length, *_) = pieces("a " * 29 + "12,345.67")
    assert (len(length), length[-1]) == (30, 5)
