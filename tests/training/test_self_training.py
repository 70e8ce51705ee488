import math
import time
from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer

import pgn_tf
from pgn_tf.storage.run_folder import RunFolder
from pgn_tf.training import self_training
from pgn_tf.training.dev_search import Outcome, rounds_until
from tests.tiny import QUICK_RUN, assert_same_weights, tiny_model


def test_each_source_gets_the_candidate_that_rouge_score_ranks_first(trained_model, unseen_pairs):
    examples = [(source, [" ".join(source.split()[2:9])]) for source, _ in unseen_pairs[:12]]
    own, scorer = trained_model.decoding, RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
    chosen = self_training.nearest_candidates(trained_model, examples, math.inf)
    assert trained_model.decoding == own

    def score(target, summary):
        return sum(each.fmeasure for each in scorer.score(target, summary).values())

    results = trained_model.decode([source for source, _ in examples], n_best=8, length_penalty=1.0)
    for (source, (target,)), result, pair in zip(examples, results, chosen, strict=True):
        assert pair[0] == source
        assert score(target, pair[1]) == pytest.approx(max(score(target, each.summary) for each in result.n_best))
    assert any(pair[1] != result.summary for pair, result in zip(chosen, results, strict=True))


def test_rounds_cover_every_example_unless_the_time_is_up():
    assert sorted(each for part in rounds_until(math.inf, range(600)) for each in part) == list(range(600))
    assert len(list(rounds_until(time.monotonic(), range(600)))) == 2


@pytest.mark.parametrize(
    ("budget", "count", "dev", "settings", "seconds"),
    [
        ({"minutes": 5}, 2500, 40, {}, 60),
        ({"minutes": 60}, 200, 40, {}, 120),
        ({"minutes": 5}, 2501, 40, {}, 0),
        ({"minutes": 1}, 200, 40, {}, 0),
        ({"minutes": 5}, 200, 0, {}, 0),
        ({"minutes": 5, "steps": 900}, 200, 40, {}, 0),
        ({"minutes": 5}, 200, 40, {"schedule": "constant"}, 0),
    ],
)
def test_minutes_are_set_aside_only_where_they_will_be_used(budget, count, dev, settings, seconds):
    schedule = pgn_tf.Schedule(**budget)
    callback = pgn_tf.SelfTrain(schedule, iter([("a b", "a")] * count), [("b c", "b")] * dev)
    callback.set_model(tiny_model(max_target_length=20, **settings))
    assert schedule.self_training_seconds == seconds


@pytest.mark.slow
@pytest.mark.parametrize("gain", [1, -1])
def test_a_run_keeps_what_helps_on_dev_and_still_resumes_without_it(pairs, unseen_pairs, tmp_path, monkeypatch, gain):
    scores = [Outcome(np.full((40, 3), 30.0 + change), 1.0, None) for change in (0, gain)]
    monkeypatch.setattr(self_training, "search", mock.Mock(side_effect=scores))
    monkeypatch.setattr(self_training, "nearest_candidates", lambda *_: pairs[20:40])
    monkeypatch.setattr(pgn_tf.CalibrateConfidence, "on_train_end", lambda *_, **__: None)
    monkeypatch.setattr(pgn_tf.Schedule, "_has_stalled", property(lambda schedule: schedule.progress.step >= 2))

    for _ in range(2 if gain > 0 else 1):  # The second call must neither train again nor lose the first one's work.
        pgn_tf.train(pairs[:20], tmp_path, unseen_pairs, **QUICK_RUN | {"steps": None})
    best, last = pgn_tf.load(tmp_path), pgn_tf.load(tmp_path / "last.keras")
    assert RunFolder(tmp_path).read_progress().tuned_step == 2
    with pytest.raises(AssertionError) if gain > 0 else nullcontext():
        assert_same_weights(best, last)
