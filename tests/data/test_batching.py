from collections import Counter

from pgn_tf import ModelConfig
from pgn_tf.data.batching import BUCKETS, Examples
from pgn_tf.text.reader import Reader
from pgn_tf.text.vocabulary import END, PAD, Entry, Vocabulary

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
    examples = Examples(pairs, Reader(LETTERS, ModelConfig(max_target_length=3)))
    assert examples.skipped == 3
    assert sorted(rows(examples.epochs(8, 0))) == [((4, 5), (0, END)), ((7, 6), (4, 7, 6))]


def test_each_epoch_holds_every_pair_once_in_a_new_order_and_in_few_shapes():
    examples = Examples(
        [("a " * (1 + i % 50), "b " * (1 + i // 50)) for i in range(203)], Reader(LETTERS, ModelConfig())
    )
    dataset = examples.epochs(8, 0)
    first, second = rows(dataset), rows(dataset)
    assert len(set(first)) == len(first) == 203
    assert first != second
    assert Counter(first) == Counter(second)
    assert len({(batch["source"].shape, batch["target"].shape) for batch in dataset.as_numpy_iterator()}) <= BUCKETS
    assert rows(examples.stream(8, 0, 0).skip(30).take(40)) == rows(examples.stream(8, 0, 30).take(40))


def test_training_never_teaches_a_name_or_number_that_the_source_lacks():
    vocabulary = Vocabulary([Entry("a", "a"), Entry("ann", "Ann", is_name=True), Entry("3", "3")])  # 4, 5, 6
    pairs = [("x", "a Ann 3"), ("Ann 3 3", "a Ann 3")]
    for config, first in [(ModelConfig(), (4, 0, 0, END)), (ModelConfig(allow_new_names=True), (4, 5, 6, END))]:
        found = dict(rows(Examples(pairs, Reader(vocabulary, config)).epochs(8, 0)))
        assert found == {(7,): first, (5, 6, 6): (4, 5, 6, END)}
