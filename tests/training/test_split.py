from statistics import fmean

import pytest

from pgn_tf.training.split import dev_sample, split, with_alternatives


def test_held_out_pairs_share_no_source_with_training(pairs):
    data = split(pairs * 2, None)
    assert 100 < len(data.dev) < 220
    assert len(list(data.train)) + len(data.dev) == 2 * len(pairs)
    assert not {source for source, _ in data.train} & {source for source, _ in data.dev}


@pytest.mark.parametrize(("count", "fewest", "expected"), [(100, 40, 20), (200, 40, 40), (600, 40, 40), (200, 0, 10)])
def test_a_small_corpus_holds_out_enough_to_choose_by_but_a_fifth_at_most(count, fewest, expected):
    corpora = ([(f"text {n} of corpus {seed}", "a") for n in range(count)] for seed in range(30))
    assert fmean(len(split(pairs, None, fewest).dev) for pairs in corpora) == pytest.approx(expected, rel=0.15)


def test_a_sources_alternative_targets_stay_together():
    sample = dev_sample([(f"text {n}", target) for n in range(1500) for target in "abc"])
    assert list(with_alternatives(sample)) == [(f"text {n}", ["a", "b", "c"]) for n in range(0, 1500, 2)]
