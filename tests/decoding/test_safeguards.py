"""The promises about what a summary says. They hold by construction, so a model with random weights keeps them too."""

import random
import re
import unicodedata

import numpy as np
import pytest

from pgn_tf.text.vocabulary import Entry, Vocabulary
from tests.tiny import tiny_model

# Independent of the product's own patterns.
NUMBER = re.compile(r"[-+$¥]?\d+(?:[.,:/-]\d+)*%?")
ADDRESS = re.compile(r"(?:https?://|www\.)[!-~]*[A-Za-z0-9]|[A-Za-z0-9._+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*")
MARKS = [Entry(mark, mark, True, True) for mark in ".,-/:@$%+"]  # These try to join whatever is beside them.
WORDS = [Entry(word, word) for word in ["the", "tool", "for", "www", "http", "com", "example", "的", "5", "10", "not"]]
VOCABULARY = Vocabulary([*MARKS, *WORDS, Entry("ann", "Ann", is_name=True)])
SEARCHES = [
    {},
    {"beam_size": 1},
    {"beam_size": 12, "n_best": 12},
    {"min_length": 14, "n_best": 4},
    {"max_length": 3, "n_best": 4},
    {"min_length": 6, "max_length": 6, "n_best": 4},
    {"min_length": 9, "no_repeat_ngram": 1},
    {"min_length": 9, "no_repeat_ngram": 2, "length_penalty": 2},
    {"min_length": 9, "coverage_penalty": 5, "omission_penalty": 30},
    {"min_length": 9, "banned_words": [".", "com", "10", "the tool"]},
    {"min_length": 9, "prefix": "The tool:"},
]
SAMPLINGS = [{"temperature": 5}, {"top_k": 3, "min_length": 9}, {"top_p": 0.9, "max_length": 5}]


def literal(chance):
    def digits(most=3):
        return chance.choice(["5", "10", "1", str(chance.randrange(10**most))])

    name = chance.choice(["example", "ann", "tool", "a-b"])
    return chance.choice(
        [
            digits(),
            f"{chance.choice('-+$¥')}{digits()},{chance.randrange(100, 999)}.{digits(2)}",
            f"{digits()}.{digits()}%",
            ".".join(digits(1) for _ in range(chance.randint(2, 5))) + chance.choice(["", f"-{digits()}"]),
            f"20{chance.randrange(10, 30)}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
            f"{chance.randrange(24)}:{chance.randrange(60):02}",
            f"+1 ({chance.randrange(200, 999)}) 555-{chance.randrange(10**4):04}",
            f"{chance.choice(['http://', 'https://www.', 'www.'])}{name}.com{chance.choice(['', '/for/5'])}",
            f"{name}.{digits()}@example.com",
        ]
    )


def text_with_literals(chance):
    literals = [literal(chance) for _ in range(3)]
    if chance.random() < 0.5:
        return "The tool for {} is the example, and {} for us - or {}.".format(*literals), literals
    return "本文的方法为{}，其中的结果是{}和{}。".format(*literals), literals


def assert_whole_or_absent(summary, source, literals):
    summary, source = (unicodedata.normalize("NFKC", text).lower() for text in (summary, source))
    for pattern in (NUMBER, ADDRESS):
        assert set(pattern.findall(summary)) <= set(pattern.findall(source)), (summary, source)
    for each in sorted(literals, key=len, reverse=True):
        summary = summary.replace(each, " ")
    assert not re.search(r"\d", summary), (summary, source)


def random_model(**settings):
    return tiny_model(VOCABULARY, len(VOCABULARY), **{"safeguards": True, "content_selection": True} | settings)


@pytest.fixture(scope="module")
def model():
    return random_model(follow_copies=True)


@pytest.mark.parametrize("weights", ["random", "trained"])
def test_numbers_and_addresses_come_out_whole_or_not_at_all(weights, model, trained_model):
    model, chance, whole = model if weights == "random" else trained_model, random.Random(0), 0
    for options in [*SEARCHES, *SAMPLINGS]:
        texts, literals = zip(*(text_with_literals(chance) for _ in range(40)), strict=True)
        results = model.sample(texts, **options) if options in SAMPLINGS else model.decode(texts, **options)
        for result, own in zip(results, literals, strict=True):
            assert len(result.tokens) <= options.get("max_length", 100)
            for summary, _ in result.n_best:
                assert_whole_or_absent(summary, result.source, own)
                assert "banned_words" not in options or not re.search(r"\.|\bcom\b|\b10\b", summary)
                whole += any(each in summary for each in own if len(each) > 3)
    assert whole > 50  # Leaving every one out would pass too.


def test_the_same_model_breaks_them_without_safeguards():
    texts, literals = zip(*(text_with_literals(random.Random(seed)) for seed in range(20)), strict=True)
    with pytest.raises(AssertionError):
        list(
            map(
                assert_whole_or_absent,
                random_model(safeguards=False).summarize(texts, min_length=9),
                texts,
                literals,
                strict=False,
            )
        )


def test_a_number_that_the_source_limit_cuts_is_left_out():
    results = random_model(max_source_length=4).decode(["a b 12,345.67"], beam_size=50, n_best=50, max_length=4)
    assert not any("12" in summary for summary, _ in results[0].n_best)


@pytest.mark.parametrize("settings", [{}, {"pointer": False, "content_selection": False}, {"allow_new_names": True}])
def test_a_name_or_number_needs_a_source_that_has_it_unless_that_is_lifted(settings):
    model, bias = random_model(**settings), np.zeros((8, len(VOCABULARY)))
    bias[-1] = 30 * np.isin(VOCABULARY.column("word"), ["ann", "5", "not"])
    model.network.generator.kernel.assign_add(bias)
    if model.config.pointer:
        model.network.cell.gate.bias.assign([30])
    lacking, having = model.summarize(["the tool for the tool", "the tool for ANN"], min_length=3, no_repeat_ngram=1)
    assert bool(re.search("Ann|5|not", lacking)) == ("allow_new_names" in settings)
    assert "ann" in having.lower()


@pytest.mark.parametrize(
    ("text", "negated", "negation"),
    [
        ("This is not a replacement for the compiler.", "replacement|compiler", "not a replacement"),
        ("It doesn't fix the tool.", "fix|tool", "doesn't fix"),
        ("该药不能降低血压。", "[降低血压]", "不能降低"),
    ],
)
def test_a_negated_word_comes_only_after_its_negation(model, text, negated, negation):
    summaries = [result.summary for result in model.sample([text] * 200, temperature=3, min_length=5)]
    assert not [summary for summary in summaries if re.search(negated, summary.partition(negation)[0])]
    assert sum(negation in summary for summary in summaries) > 20


def test_no_summary_ends_at_an_initial_or_an_abbreviation(model):
    text = "By I. Varga and F. Lind as Lee et al. said"
    summaries = [result.summary for result in model.sample([text] * 300, temperature=3, max_length=6)]
    assert not [summary for summary in summaries if re.search(r"\b(I|F|et al)\.?$", summary)]
    assert any("F. Lind" in summary for summary in summaries)
    assert any(summary.startswith("Lind") for summary in summaries)


def test_a_summary_is_never_longer_than_its_source_nor_padded_to_the_stored_minimum():
    model = random_model()
    model.decoding = model.decoding.replace(min_length=20, max_length=40)
    results = model.decode(["tool", "the tool for us", "tool " * 100], beam_size=99, n_best=99)
    lengths = [{len(summary.split()) for summary, _ in result.n_best} for result in results]
    assert (lengths[0], min(lengths[1])) == ({1}, 1)
    assert len(results[2].tokens) >= 20
    assert len(model.decode(["the tool for us"], min_length=30)[0].tokens) == 4
