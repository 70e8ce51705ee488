"""Scores against rouge-score itself, figures worked out by hand, and published results."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console
from rouge_score.rouge_scorer import RougeScorer

from pgn_tf.data.corpus import read_pairs, read_records
from pgn_tf.errors import InputError
from pgn_tf.evaluation import evaluate, rouge

KINDS = ["rouge1", "rouge2", "rougeLsum"]

# Few words, so that equally long common subsequences are frequent and ties must be broken as rouge-score does.
sentence = st.lists(st.sampled_from(["a", "b", "c", "Runs", "running", "3.5%", "-"]), max_size=8).map(" ".join)
summary = st.lists(sentence, max_size=3).map("\n".join)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(summary=summary, references=st.lists(summary.filter(str.strip), min_size=1, max_size=2))
def test_english_scores_equal_rouge_score(summary, references):
    expected = RougeScorer(KINDS, use_stemmer=True).score_multi(references, summary)
    assert rouge([summary], [references]) == pytest.approx({kind: 100 * expected[kind].fmeasure for kind in KINDS})


def test_a_word_that_matches_nothing_still_breaks_ties_as_in_rouge_score():
    expected = RougeScorer(["rougeLsum"]).score("a a", "a x\na")["rougeLsum"].fmeasure
    assert rouge(["a x\na"], ["a a"])["rougeLsum"] == pytest.approx(100 * expected)


def test_chinese_and_mixed_text():
    assert rouge(["深圳机场9死24伤"], ["深圳机场９死２４伤"]) == dict.fromkeys(KINDS, 100)
    # 改 进 gabor 滤 波 against gabor 滤 波 器: three terms and two bigrams are shared.
    expected = {"rouge1": 100 * 6 / 9, "rouge2": 100 * 4 / 7, "rougeLsum": 100 * 6 / 9}
    assert rouge(["改进Gabor滤波"], ["gabor 滤波器"]) == pytest.approx(expected)


@pytest.mark.parametrize(("one", "two"), [("The cat sat. ", "A dog ran off! "), ("今天下雨。", "明日放晴！")])
def test_swapping_sentences_leaves_rouge_l_unchanged(one, two):
    assert rouge([two + one], [one + two])["rougeLsum"] == 100


def test_novel_and_repeated_ngrams_and_length():
    result = evaluate(["A b a b x", "中文"], ["a b c", ["中", "英文"]], ["a b c d", "中文"])
    assert result.summaries.length == 3.5
    assert result.summaries.novel == pytest.approx({1: 100 / 7, 2: 100 * 2 / 5, 3: 100})
    assert result.summaries.repeated == pytest.approx({1: 100 * 2 / 7, 2: 100 / 5, 3: 0})
    assert result.references.length == 2
    assert result.references.novel == pytest.approx({1: 100 / 6, 2: 100 / 3, 3: 0})


@pytest.mark.parametrize(
    ("reference", "count"),
    [("It wraps here.", 1), ("It wraps here. Second one!", 2), ("It wraps. here\nSecond one", 2)],
)
def test_the_lead_is_as_long_as_the_references(reference, count):
    result = evaluate(["x"], [reference], ["It wraps\nhere. Second one! Third."])
    assert (result.lead_sentences, result.lead["rouge1"]) == (count, 100)


def test_recovered_unknown_words():
    # Of the reference's unknown words, Zoë and 42 are in the source and Mars is not.
    result = evaluate(["ZOË met Bob"], ["Zoë met 42 on Mars"], ["Zoë met Bob, 42"], is_known={"met", "on"}.__contains__)
    assert (result.oov_words, result.oov_recovered) == (2, 50)


def test_intervals_are_seeded_and_as_wide_as_theory_says():
    first, second = (evaluate(["a", "b"] * 200, ["a"] * 400).intervals["rouge1"] for _ in range(2))
    half_width = 1.96 * 50 / math.sqrt(400)
    assert first == second == pytest.approx([50 - half_width, 50 + half_width], abs=0.5)


@pytest.mark.parametrize("sources", [None, [""], ["a b"]])
def test_the_json_and_the_table(sources):
    result = evaluate(["a b"], ["a"], sources)
    figures = json.loads(json.dumps(result.as_dict(), allow_nan=False))
    assert [figures[kind] for kind in KINDS] == [66.67, 0, 66.67]
    assert figures["oov_recovered"] is None
    has_sources = sources == ["a b"]
    assert (figures["lead"] is not None) == (figures["summaries"]["novel"]["1"] is not None) == has_sources

    console = Console(width=80)
    with console.capture() as shown:
        console.print(result.table())
    assert "66.67 to 66.67" in shown.get()
    assert ("lead-1" in shown.get()) == ("novel" in shown.get()) == has_sources


def test_empty_texts_score_zero():
    assert evaluate(["", "a"], ["a", []], ["", "a"]).rouge == dict.fromkeys(KINDS, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a"], ["a", "b"]), "1 summaries for 2 references"),
        (([], []), "no summaries"),
        ((["a"], ["a"], []), "sources"),
    ],
)
def test_lists_of_unequal_length(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(*arguments)


def test_the_2017_outputs_score_as_in_perl_rouge(shared_data):
    records = list(read_records(shared_data / "see2017_outputs", need_source=False))
    scores = rouge([record.fields["prediction"] for record in records], [record.targets for record in records])
    assert scores == pytest.approx({"rouge1": 39.24, "rouge2": 17.22, "rougeLsum": 36.15}, abs=0.1)


@pytest.mark.parametrize(
    ("corpus", "expected"),
    [("debian", [34.01, 16.32, 29.55]), ("csl", [28.39, 20.42, 24.55]), ("cnndm", [37.62, 16.00, 33.94])],
)
def test_known_lead_baselines(shared_data, corpus, expected):
    sources, targets = zip(*read_pairs(shared_data / corpus / "test.jsonl.gz"), strict=True)
    assert list(evaluate([""] * len(sources), targets, sources).as_dict()["lead"].values()) == expected


def test_unsupported_names_numbers_and_addresses_are_counted_for_any_summaries():
    rows = [
        ("Pay $12,345", "We pay $12,345.67 to Ann."),
        ("A tool for Perl", "A tool for the shell."),
        ("Ask for Varga", "Ask for help."),
        ("See http://a.example", "See http://a.example.is with Perl."),
        ("给张三５元 for PERL", "给张三5元，with Perl."),
    ]
    summaries, sources = zip(*rows, strict=True)
    assert evaluate(summaries, summaries, sources).unsupported == {"numbers": 1, "addresses": 1, "names": 2, "any": 4}
    assert evaluate(["Tool For The Shell Games"], ["a"], ["A tool for the shell."]).unsupported["any"] == 0
    assert evaluate(summaries, summaries).unsupported is None


def test_each_threshold_gets_the_share_that_it_keeps_and_their_rouge():
    result = evaluate(["a", "b", "x", "y"], "abcd", confidences=[0.35, 0.2, 0.15, 0.0])
    rows = [(row["min_confidence"], row["kept"], round(row["rouge1"])) for row in result.as_dict()["thresholds"]]
    assert rows == [(0, 100, 50), (0.1, 75, 67), (0.2, 50, 100), (0.3, 25, 100)]
    assert evaluate(["a"], ["a"], confidences=[None]).thresholds is None


@pytest.mark.parametrize(
    "text", ["Быстрый поиск файлов", "بحث سريع عن الملفات", "तेज़ फ़ाइल खोज", "빠른 파일 검색", "ค้นหาไฟล์"]
)
def test_any_script_scores_against_itself_and_not_against_another(text):
    assert rouge([text], [text]) == dict.fromkeys(KINDS, 100)
    assert rouge([text], ["Медленное копирование"]) == dict.fromkeys(KINDS, 0)


def test_an_accent_is_part_of_its_word():
    assert rouge(["schön"], ["schün"])["rouge1"] == 0
    assert rouge(["SCHO\u0308N"], ["schön"])["rouge1"] == 100


def test_long_texts_score_as_in_rouge_score():
    random = np.random.default_rng(0)
    texts = ["\n".join(" ".join(f"w{n}" for n in random.zipf(1.3, 25) % 200) for _ in range(12)) for _ in range(2)]
    expected = RougeScorer(["rougeLsum"]).score(*texts)["rougeLsum"].fmeasure
    assert rouge(texts[1:], texts[:1])["rougeLsum"] == pytest.approx(100 * expected)


def test_examples_without_a_reference_are_counted_and_not_scored():
    result = evaluate(["a", "b", "c", "x"], ["a", " ", [], ["", "d"]], groups=["one", "one", "two", None])
    assert (result.count, result.skipped, result.rouge["rouge1"]) == (2, 2, 50)
    assert [(row["group"], row["count"], row["rouge1"]) for row in result.groups] == [("", 1, 0), ("one", 1, 100)]
    with pytest.raises(InputError, match="Every reference is empty"):
        rouge(["a"], [""])
