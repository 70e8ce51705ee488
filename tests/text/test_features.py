import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pgn_tf.text.features import FEATURES, GROUP_SIZES, token_features
from pgn_tf.text.tokenizer import Tokenizer


def features(texts):
    for row in token_features(Tokenizer()(texts, 50)).to_list():
        yield dict(zip(FEATURES, np.array(np.unravel_index(np.array(row, int), GROUP_SIZES)).tolist(), strict=True))


def test_shape_spacing_and_sentence():
    _, found = features(["zzz.", "Tar 1.5 reads TAR. 好。a"])
    assert found["shape"] == [0, 2, 3, 2, 3, 1, 3, 3, 3, 3]
    assert found["joined"] == [0, 0, 1, 1, 0, 0, 1, 0, 1, 1]
    assert found["sentence"] == [0, 0, 0, 0, 0, 0, 0, 1, 1, 2]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.text("aAb", max_size=12), min_size=1, max_size=4))
def test_repeats_are_counted_within_each_text(texts):
    for text, found in zip(map(str.lower, texts), features([" ".join(text) for text in texts]), strict=True):
        assert found["is_first"] == [text.index(word) == i for i, word in enumerate(text)]
        for name, size, before in [
            ("repeats", 1, 0),
            ("pair_ending", 2, 1),
            ("pair_starting", 2, 0),
            ("four_ending", 4, 3),
            ("four_starting", 4, 0),
        ]:
            phrases = {start: text[start : start + size] for start in range(len(text) - size + 1)}
            counts = [list(phrases.values()).count(phrases.get(i - before)) for i in range(len(text))]
            assert found[name] == np.clip(np.subtract(counts, 1), 0, FEATURES[name] - 1).tolist(), name
