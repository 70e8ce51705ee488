import pytest

from pgn_tf import InputError
from pgn_tf.errors import InputWarning
from pgn_tf.planning.plan import make_plan, with_preset
from pgn_tf.text.vocabulary import DASH, HYPHEN, Entry


@pytest.mark.parametrize(("pairs", "message"), [([("", "a")], "no pair with both"), ([("a", "b"), "ab"], "Pair 2")])
def test_unusable_pairs_are_refused(pairs, message):
    with pytest.raises(InputError, match=message):
        make_plan(pairs, {})


def test_the_vocabulary_learns_spelling_and_spacing_and_puts_summary_words_first():
    pairs = [("python and more and more", "The Python (new), the end"), ("and PYTHON", "A Python")]
    vocabulary = make_plan(pairs, {}).vocabulary
    assert vocabulary.sentence_case
    assert vocabulary.entries[0] == Entry("python", "Python", is_name=True)
    assert {Entry("(", "(", False, True), Entry(",", ",", True, False), Entry("the", "the")} <= set(vocabulary.entries)
    assert [entry.word for entry in vocabulary.entries[-2:]] == ["and", "more"]


def test_the_vocabulary_learns_which_words_follow_a_hyphen_and_which_a_dash():
    entries = make_plan([("x", "Git-based tool - manual")], {}).vocabulary.entries
    assert {e.word: e.hyphenation for e in entries if e.hyphenation} == {"based": HYPHEN, "manual": DASH}


def test_limits_follow_the_data_and_chinese_needs_no_option():
    pairs = [("本文提出一种稀疏矩阵分解的快速方法。" * 3, "矩阵分解方法")] * 20
    plan = make_plan(pairs, {})
    assert plan.decoding.min_length <= 6 <= plan.decoding.max_length <= 12
    assert "矩" in plan.vocabulary
    with pytest.raises(InputError, match="not segmented"):
        make_plan(pairs, {"splitting": "whitespace"})


@pytest.mark.parametrize(("preset", "settings"), [(None, {"min_length": 50}), ("see2017", {})])
def test_lengths_that_contradict_each_other_are_refused_before_training(preset, settings):
    with pytest.raises(InputError, match=r"min_length \(\d+\) cannot exceed max_length \(10\)"):
        with_preset(preset, settings | {"max_length": 10})


def test_swapped_columns_are_pointed_out(pairs):
    with pytest.warns(InputWarning, match="longer than their sources"):
        make_plan([(target, source) for source, target in pairs[:20]], {})
