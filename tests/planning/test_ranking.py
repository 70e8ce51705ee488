"""Long texts, from learning the ranker to serving it."""

import random
import warnings

import pytest

import pgn_tf
from pgn_tf.errors import InputWarning
from pgn_tf.planning.ranking import learn_ranker
from pgn_tf.synthetic import synthetic_pairs
from pgn_tf.text.tokenizer import Tokenizer
from tests.tiny import SIZES

FILLER = [
    "the",
    "team",
    "met",
    "and",
    "talked",
    "over",
    "plans",
    "for",
    "next",
    "year",
    "while",
    "some",
    "of",
    "them",
    "had",
    "tea",
    "in",
    "Oslo",
    "or",
    "Lima",
]


def buried(count, seed, place=None):
    """One useful sentence among 60 others: anywhere, or at `place`."""
    generator, pairs = random.Random(seed), []
    for source, target in synthetic_pairs(count, seed=seed):
        sentences = [" ".join(generator.choices(FILLER, k=10)).capitalize() + "." for _ in range(60)]
        sentences.insert(generator.randrange(60) if place is None else place, f"Decided: {target}.")
        pairs.append((" ".join([*sentences, source] if place is None else sentences), target))
    return pairs


@pytest.fixture(scope="module")
def model():
    return pgn_tf.PointerGenerator.from_pairs(buried(100, 0), max_source_length=32, **SIZES)


def test_no_ranker_is_made_where_texts_are_short_or_their_starts_serve(pairs):
    assert learn_ranker(pairs, Tokenizer(), 400, required=False) is None
    assert learn_ranker(buried(50, 0, place=0), Tokenizer(), 32, required=False) is None


def test_the_useful_sentence_is_read_and_the_page_shows_what_was_passed_over(model):
    unseen = buried(20, 1)
    page = pgn_tf.explain(model, [source for source, _ in unseen])
    for result, (source, target) in zip(page.results, unseen, strict=True):
        read = "".join(source[slice(*span)] for span in result.source_spans)
        assert result.status == "ok" and target.replace(" ", "") in read
    assert page.html().count("passed over the text") == 20


def test_past_the_limit_the_caller_is_told(model):
    long, longer = "Some more tea. " * 14_000, "Some more tea. " * 16_000
    with warnings.catch_warnings(action="error", category=InputWarning):
        model.summarize([long])
    with pytest.warns(InputWarning, match="only the start of 1 of 2 texts"):
        model.summarize([longer, "Tea."])
    with pytest.warns(InputWarning, match="only the start of 1 of 1 texts"):
        model.score([(longer, "Tea")])


@pytest.mark.slow
def test_a_saved_and_exported_ranker_reads_the_same(model, tmp_path):
    texts = [source for source, _ in buried(3, 2)] + ["", "\0", "短文。" * 200, "1" * 5000]
    model.save(tmp_path / "model.keras")
    pgn_tf.load(tmp_path / "model.keras").export(tmp_path / "1")
    ours, theirs = (each.decode(texts, detail="attention") for each in (model, pgn_tf.load(tmp_path / "1")))
    assert [(r.summary, r.source_spans) for r in ours] == [(r.summary, r.source_spans) for r in theirs]
