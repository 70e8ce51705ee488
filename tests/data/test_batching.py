from collections import Counter

import numpy as np
import pytest

from pgn_tf import InputError, ModelConfig
from pgn_tf.data import defaults
from pgn_tf.data.batching import BUCKETS, Examples
from pgn_tf.data.inspection import inspect
from pgn_tf.data.vocabulary_file import read_words
from pgn_tf.text.vocabulary import DASH, END, HYPHEN, PAD, Entry, Vocabulary

LETTERS = Vocabulary.of_words("abc")


def rows(dataset):
    return [
        (tuple(source[source != PAD]), tuple(target[target != PAD]))
        for batch in dataset.as_numpy_iterator()
        for source, target in zip(batch["source"], batch["target"], strict=True)
        if target[0] != PAD
    ]


def test_empty_pairs_are_counted_and_a_cut_target_has_no_end():
    pairs = [("", "a"), ("a b", "x"), ("\u3000 ", "a"), ("c", " "), ("x c", "a x c b")]
    examples = Examples(pairs, LETTERS, ModelConfig(max_target_length=3))
    assert examples.skipped == 3
    assert sorted(rows(examples.epochs(8, 0))) == [((4, 5), (0, END)), ((7, 6), (4, 7, 6))]


def test_each_epoch_holds_every_pair_once_in_a_new_order_and_in_few_shapes():
    examples = Examples([("a " * (1 + i % 50), "b " * (1 + i // 50)) for i in range(203)], LETTERS, ModelConfig())
    dataset = examples.epochs(8, 0)
    first, second = rows(dataset), rows(dataset)
    assert len(set(first)) == len(first) == 203
    assert first != second
    assert Counter(first) == Counter(second)
    assert len({(batch["source"].shape, batch["target"].shape) for batch in dataset.as_numpy_iterator()}) <= BUCKETS
    assert rows(examples.stream(8, 0, 0).skip(30).take(40)) == rows(examples.stream(8, 0, 30).take(40))


@pytest.mark.parametrize(("pairs", "message"), [([("", "a")], "no pair with both"), ([("a", "b"), "ab"], "Pair 2")])
def test_unusable_pairs_are_refused(pairs, message):
    with pytest.raises(InputError, match=message):
        defaults.plan(pairs, {})


def test_the_vocabulary_learns_spelling_and_spacing_and_puts_summary_words_first():
    pairs = [("python and more and more", "The Python (new), the end"), ("and PYTHON", "A Python")]
    vocabulary = defaults.plan(pairs, {}).vocabulary
    assert vocabulary.sentence_case
    assert vocabulary.entries[0] == Entry("python", "Python")
    assert {Entry("(", "(", False, True), Entry(",", ",", True, False), Entry("the", "the")} <= set(vocabulary.entries)
    assert [entry.word for entry in vocabulary.entries[-2:]] == ["and", "more"]


def test_the_vocabulary_learns_which_words_follow_a_hyphen_and_which_a_dash():
    entries = defaults.plan([("x", "Git-based tool - manual")], {}).vocabulary.entries
    assert {e.word: e.hyphenation for e in entries if e.hyphenation} == {"based": HYPHEN, "manual": DASH}


def test_limits_follow_the_data_and_chinese_needs_no_option():
    pairs = [("本文提出一种稀疏矩阵分解的快速方法。" * 3, "矩阵分解方法")] * 20
    plan = defaults.plan(pairs, {})
    assert plan.decoding.min_length <= 6 <= plan.decoding.max_length <= 12
    assert "矩" in plan.vocabulary
    with pytest.raises(InputError, match="not segmented"):
        defaults.plan(pairs, {"splitting": "whitespace"})


def test_inspection_counts():
    pairs = [("a b c d", "a x"), ("a b", "b y z b"), ("", "a"), ("a", "")]
    report = inspect(pairs, [("a b", "b y z b"), ("a b", "other"), ("new", "new")], vocabulary_size=6)
    assert (report["pairs"], report["skipped"]) == (2, {"empty source": 1, "empty target": 1})
    assert (report["source_tokens"]["longest"], report["copyable_target_percent"]) == (4, 50)
    assert np.allclose([report["unknown_source_percent"], report["unknown_target_percent"]], [33.33, 50])
    assert (report["dev_pairs_in_train"], report["dev_sources_in_train"]) == (1, 2)


def test_a_vocabulary_file_reads_as_in_the_2017_code(tmp_path):
    path = tmp_path / "vocab"
    path.write_bytes("\ufeffthe 9\r\n2\u00a01/2 124\r\n\r\nthe 3\r\nthree fields 2\r\nend 1".encode())
    assert read_words(path, 9) == (["the", "2\u00a01/2", "end"], [2])
    assert read_words(path, 9, python3=True).words == ["the", "end"]
    assert read_words(path, 1).words == ["the"]
