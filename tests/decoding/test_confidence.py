import numpy as np
import pytest
import tensorflow as tf

from pgn_tf import InputError
from pgn_tf.decoding.confidence import Calibration, Evidence
from tests.tiny import tiny_model

STRANGE = ["asdf qwer zxcv", "Le chat dort sur la table depuis ce matin.", "本文提出一种稀疏矩阵分解方法。", "!!! ???"]


def test_a_calibration_predicts_the_mean_score_of_new_examples():
    random = np.random.default_rng(0)
    signs = random.normal([5, 0, 0], [2, 1, 0], (6000, 3)).astype(np.float32)
    expected = 0.5 + 0.05 * (signs[:, 0] - 5)
    known = np.ones(3000, np.float32)
    calibration = Calibration.fit(Evidence(signs[:3000], known), (expected + random.normal(0, 0.2, 6000))[:3000])
    assert np.abs(calibration.confidence(Evidence(tf.constant(signs[3000:]), known)) - expected[3000:]).max() < 0.05


def test_gibberish_and_other_languages_score_near_zero(trained_model, unseen_pairs):
    usual = [result.confidence for result in trained_model.decode([source for source, _ in unseen_pairs])]
    assert 0.8 < np.median(usual) <= max(usual) <= 1
    assert max(result.confidence for result in trained_model.decode([*STRANGE, ""])) < 0.05


def test_a_summary_below_the_threshold_is_withheld(trained_model, unseen_pairs):
    texts = [unseen_pairs[0][0], STRANGE[0], ""]
    kept, withheld, empty = trained_model.decode(texts, detail="attention", min_confidence=0.5)
    assert kept == trained_model.decode(texts, detail="attention")[0]
    assert (withheld.status, withheld.summary, withheld.n_best, withheld.tokens) == ("withheld", "", [], [])
    assert empty.status == "empty"
    assert trained_model.summarize(texts, min_confidence=0.5) == [kept.summary, "", ""]
    with pytest.raises(InputError, match="between 0 and 1"):
        trained_model.summarize(texts, min_confidence=50)


def test_a_model_without_a_calibration_says_so():
    model = tiny_model()
    assert model.decode(["a b"])[0].confidence is None
    with pytest.raises(InputError, match="has no confidence"):
        model.summarize(["a b"], min_confidence=0.1)
    with pytest.raises(InputError, match="without content_selection"):
        model.summarize(["a b"], omission_penalty=1)
