import numpy as np

from pgn_tf.planning.inspection import inspect


def test_inspection_counts():
    pairs = [("a b c d", "a x"), ("a b", "b y z b"), ("", "a"), ("a", "")]
    report = inspect(pairs, [("a b", "b y z b"), ("a b", "other"), ("new", "new")], vocabulary_size=6)
    assert (report["pairs"], report["skipped"]) == (2, {"empty source": 1, "empty target": 1})
    assert (report["source_tokens"]["longest"], report["copyable_target_percent"]) == (4, 50)
    assert np.allclose([report["unknown_source_percent"], report["unknown_target_percent"]], [33.33, 50])
    assert (report["dev_pairs_in_train"], report["dev_sources_in_train"]) == (1, 2)
