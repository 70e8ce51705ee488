from collections import Counter

import pytest

from pgn_tf.config import RunOptions
from pgn_tf.planning import rules
from pgn_tf.planning.profile import Profile
from pgn_tf.text.tokenizer import Tokenizer


def chosen(pairs, given=None, **budget):
    """For sources of 300 tokens, which are copied from evenly, and targets of 10."""
    profile = Profile(Tokenizer())
    profile.source_lengths[300] = profile.target_lengths[10] = pairs
    profile.copy_positions = Counter(range(300))
    return rules.choose(profile, given or {}, RunOptions(**budget))


@pytest.mark.parametrize("budgets", [[{"minutes": m} for m in (1, 10, 100)], [{"steps": s} for s in (99, 2000, 10**5)]])
def test_a_longer_budget_gets_more_dropout_and_reads_further(budgets):
    short, medium, long = (chosen(20_000, **budget) for budget in budgets)
    assert 0 == short["dropout"] < medium["dropout"] < long["dropout"] == chosen(20_000)["dropout"]
    assert short["max_source_length"] < long["max_source_length"]


def test_only_a_large_corpus_with_time_for_it_gets_a_wider_model_and_a_lower_rate():
    usual, wide = chosen(1000, minutes=600), chosen(100_000, minutes=600)
    assert usual["decoder_size"] == chosen(100_000, minutes=10)["decoder_size"] < wide["decoder_size"]
    assert wide["learning_rate"] < usual["learning_rate"]
    assert wide["dropout"] < usual["dropout"]


def test_an_ordinary_corpus_gets_the_fields_own_defaults():
    settings, defaults = chosen(20_000), rules.MODEL.model_dump() | rules.TRAINING.model_dump() | dict(rules.DECODING)
    measured = {"max_source_length", "max_target_length", "vocabulary_size", "generator_size", "min_length"}
    assert {name for name, value in settings.items() if value != defaults[name]} == measured | {
        "coverage",
        "batch_size",
    }


def test_the_rules_follow_what_is_given():
    plain = chosen(1000, {"pointer": False, "optimizer": "adagrad"})
    assert not any(plain[name] for name in ("follow_copies", "content_selection", "omission_penalty", "weight_decay"))
    assert plain["learning_rate"] == 0.15
