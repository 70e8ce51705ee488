import random
from statistics import fmean, quantiles

import pytest
from rich.console import Console
from rouge_score.rouge_scorer import RougeScorer

from pgn_tf.evaluation import compare


def texts(generator, references, kept):
    return [" ".join(word if generator.random() < kept else "x" for word in text.split()) for text in references]


@pytest.fixture(scope="module")
def systems():
    """B differs little from A, so an interval that ignored the pairing would be far too wide."""
    generator = random.Random(0)
    references = [" ".join(generator.sample("abcdefghij", generator.randint(1, 8))) for _ in range(300)]
    a = texts(generator, references, 0.6)
    return a, texts(generator, a, 0.95), references


def test_a_system_does_not_differ_from_itself(systems):
    result = compare(systems[0], systems[0], systems[2])
    assert set(result.difference.values()) == {0} and result.intervals["rouge1"] == [0, 0]
    assert (result.better, result.worse, result.gains, result.losses) == (0, 0, [], [])
    assert "no difference" in result.verdict()


def test_the_interval_agrees_with_an_independent_paired_bootstrap(systems):
    scorer, generator = RougeScorer(["rouge1"]), random.Random(1)
    a, b = (
        [100 * scorer.score(*pair)["rouge1"].fmeasure for pair in zip(systems[2], system, strict=True)]
        for system in systems[:2]
    )
    differences = [two - one for one, two in zip(a, b, strict=True)]
    cuts = quantiles([fmean(generator.choices(differences, k=300)) for _ in range(4000)], n=40)
    result = compare(*systems)
    assert result.difference["rouge1"] == pytest.approx(fmean(differences))
    assert result.intervals["rouge1"] == pytest.approx([cuts[0], cuts[-1]], abs=0.1 * (cuts[-1] - cuts[0]))
    assert [move.difference for move in result.losses] == pytest.approx(sorted(differences)[:5])
    assert result.verdict().startswith("A is better")


def test_a_users_text_is_neither_markup_nor_a_control_sequence():
    console = Console(record=True, width=200)
    console.print(compare(["[/bold] \x1b[2J"], ["good"], ["good"]).moves_table())
    assert "[/bold]  [2J" in console.export_text()
