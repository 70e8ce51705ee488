import math

import numpy as np
import pytest

import pgn_tf
from pgn_tf.storage.run_folder import RunFolder
from pgn_tf.training import tuning
from pgn_tf.training.dev_search import Outcome
from pgn_tf.training.split import with_alternatives
from pgn_tf.training.tuning import Tuned, climb, tune
from tests.tiny import tiny_model

NOISE = np.random.default_rng(0).normal(0, 10, (10, 400, 1))
CANDIDATES = {"a": range(10), "b": range(10)}


@pytest.mark.parametrize("start", [{"a": 0, "b": 9}, {"a": 8, "b": 2}, {"a": 6, "b": 3}])
def test_climbing_finds_the_peak_from_any_side(start):
    def scores(values):
        return NOISE[0] - abs(values["a"] - 6) - abs(values["b"] - 3)

    assert climb(scores, start, CANDIDATES) == {"a": 6, "b": 3}


def test_a_gain_within_chance_changes_nothing():
    def scores(values):
        return NOISE[values["a"]] - NOISE[values["a"]].mean() + 0.1 * values["a"]

    assert climb(scores, {"a": 4}, {"a": range(10)}) == {"a": 4}


def test_one_score_is_never_traded_for_another():
    def scores(values):
        return NOISE[0] + values["a"] * np.array([3, -1, 3]) + values["b"] * np.array([1, 0, 1])

    assert climb(scores, {"a": 4, "b": 4}, CANDIDATES) == {"a": 4, "b": 9}


@pytest.fixture(scope="module")
def wordy(trained_model, tmp_path_factory):
    """A good model whose stored minimum length is far too long."""
    path = tmp_path_factory.mktemp("wordy") / "model.keras"
    trained_model.save(path)
    model = pgn_tf.load(path)
    model.decoding = model.decoding.replace(min_length=7)
    return model


@pytest.mark.parametrize(
    ("fixed", "deadline", "expected"), [((), math.inf, 3), (["min_length"], math.inf, 7), ((), 0, 7)]
)
def test_tuning_mends_a_default_unless_it_is_set_or_there_is_no_time(wordy, pairs, fixed, deadline, expected):
    tuned = tune(wordy, list(with_alternatives(pairs[:60])), fixed, deadline)
    assert (tuned.options.min_length, tuned.is_complete) == (expected, deadline > 0)


@pytest.mark.parametrize(("loss", "growth", "expected"), [(0, 0.7, 1.2), (9, 0.7, 0.75), (0, 0.01, 0.75)])
def test_short_summaries_are_lengthened_unless_that_fails_or_surely_does_harm(loss, growth, expected):
    def outcome_of(values):
        penalty = values["length_penalty"]
        noise = NOISE[tuning.LENGTH_PENALTIES.index(penalty)]
        return Outcome(noise - noise.mean() - loss * penalty, 0.55 + growth * (penalty - 0.75), None)

    assert tuning.lengthened(outcome_of, {"length_penalty": 0.75}) == {"length_penalty": expected}


def test_the_length_penalty_rises_past_a_flat_stretch_until_summaries_are_as_long_as_their_references(monkeypatch):
    """ROUGE keeps rising with the penalty here, as it can for summaries that ramble."""

    def search(model, sample):
        penalty = model.decoding.length_penalty
        return Outcome(
            NOISE[int(penalty < 1.2)] - NOISE[int(penalty < 1.2)].mean() + gains[penalty], penalty**2 / 1.4, None
        )

    model, gains = tiny_model(), {0.75: 20, 1: 20.01, 1.1: 20.02, 1.2: 30, 1.35: 31, 1.5: 32}
    model.decoding = model.decoding.replace(length_penalty=0.75)
    monkeypatch.setattr(tuning, "search", search)
    assert tune(model, [("a", ["a"])] * 400, {"min_length", "no_repeat_ngram"}, math.inf).options.length_penalty == 1.2


@pytest.mark.slow
def test_a_run_stores_what_was_tuned_and_tunes_once(pairs, tmp_path, monkeypatch):
    calls = []

    def record(model, sample, fixed, _):
        calls.append((len(sample), fixed))
        return Tuned(model.decoding.replace(length_penalty=0.25), len(sample), True)

    monkeypatch.setattr(tuning, "tune", record)
    for _ in range(2):
        pgn_tf.train(pairs[:20], tmp_path, steps=1, min_length=2, xla=False, quiet=True, tensorboard=False)
    assert calls == [(20, {"min_length"})]
    for checkpoint in (RunFolder(tmp_path).best, RunFolder(tmp_path).last):
        assert pgn_tf.load(checkpoint).decoding.length_penalty == 0.25


@pytest.mark.parametrize(
    ("verbatim", "in_order", "chosen"), [(39.5, 45, "verbatim"), (38, 39.5, "in_order"), (38, 38.9, "free")]
)
def test_the_strictest_rule_for_sentences_that_costs_under_one_point_is_chosen(monkeypatch, verbatim, in_order, chosen):
    model, rouge1 = tiny_model(safeguards=True), {"verbatim": verbatim, "in_order": in_order, "free": 40}
    monkeypatch.setattr(tuning, "search", lambda m, _: Outcome(np.full((1, 3), rouge1[m.config.sentences]), 1, None))
    tuning.choose_sentence_rule(model, [("a", ["a"])] * 30, math.inf)
    assert model.config.sentences == chosen
