"""The rules for sentences hold for any weights, so these models have random ones."""

import random
import re

import pytest

from tests.tiny import tiny_model

WORDS = [f"w{first}{second}" for first in "abcdef" for second in "abcdefgh"]


@pytest.fixture(scope="module")
def sources():
    """No word comes twice, so each tells its sentence."""
    generator, found = random.Random(0), []
    for _ in range(30):
        words = iter(generator.sample(WORDS, len(WORDS)))
        clauses = (" ".join(next(words) for _ in range(generator.randint(1, 4))) for _ in range(10))
        found.append([", ".join(next(clauses) for _ in range(generator.randint(1, 2))) + "." for _ in range(5)])
    return found


def summaries(sources, rule):
    model = tiny_model([".", ","], safeguards=True, sentences=rule)
    texts, options = list(map(" ".join, sources)), {"min_length": 8, "max_length": 70}
    results = model.decode(texts, **options) + model.sample(texts, **options)
    return zip(sources * 2, (result.summary for result in results), strict=True)


def faults(source, summary):
    """Sentences that mix source sentences, change their order, or stop inside a clause."""
    for words in filter(None, (re.findall(r"\w+", sentence) for sentence in summary.split("."))):
        if not any(re.search(r".*".join(words) + "[,.]", sentence) for sentence in source):
            yield words


def test_a_sentence_keeps_to_one_source_sentence_and_ends_with_a_clause(sources):
    assert not [fault for pair in summaries(sources, "in_order") for fault in faults(*pair)]
    assert sum(any(faults(*pair)) for pair in summaries(sources, "free")) > 20


def test_verbatim_gives_whole_sentences_in_their_order(sources):
    for source, summary in summaries(sources, "verbatim"):
        assert summary and summary == " ".join(sentence for sentence in source if sentence in summary)
