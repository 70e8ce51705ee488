import itertools
import re

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from pgn_tf import InputError
from pgn_tf.cli.models import untraced_if_brief
from pgn_tf.interface import signatures
from pgn_tf.interface.results import Status
from pgn_tf.layers import products
from pgn_tf.text.vocabulary import END
from tests.reference import Reference
from tests.tiny import SYSTEMS, tiny_model

OPTIONS = [
    {"beam_size": 6},
    {"n_best": 3},
    {"min_length": 5},
    {"max_length": 6},
    {"length_penalty": 0.5},
    {"coverage_penalty": 1.0},
    {"omission_penalty": 9.0},
    {"no_repeat_ngram": 1},
    {"banned_words": ["HIRES", "expands to"]},
    {"prefix": "Zzyzx:"},
]


@pytest.fixture(scope="module")
def texts(unseen_pairs):
    return [source for source, _ in unseen_pairs]


@pytest.mark.parametrize("system", ["attention", "coverage", "follow"])
def test_a_wide_beam_equals_exhaustive_search_of_the_reference(system):
    model = tiny_model("abc", generator_size=6, **SYSTEMS[system])
    source, words = [7, 4, 6, 7], {4: "a", 5: "b", 6: "c"} | ({7: "Q"} if model.config.pointer else {})
    ranked = []
    for tokens in itertools.chain.from_iterable(itertools.product(words, repeat=n) for n in (1, 2, 3)):
        if "a b" not in (text := " ".join(words[token] for token in tokens)):
            steps = list(Reference(model).steps(source, [*tokens, END]))
            score = sum(np.log(step[0][token]) for step, token in zip(steps, [*tokens, END], strict=True))
            excess = np.maximum(sum(step[1] for step in steps) - 1, 0).sum()
            omission = 1 - Reference(model).expected_f1(source, tokens) if model.config.content_selection else 0
            ranked.append((0.3 * excess + 2 * omission - score / len(steps), text, score))
    options = {"max_length": 3, "length_penalty": 1, "coverage_penalty": 0.3, "banned_words": "a b"}
    options["omission_penalty"] = 2 * model.config.content_selection
    (result,) = model.decode(["Q a c Q"], beam_size=90, n_best=10, **options)
    assert [summary for summary, _ in result.n_best] == [text for _, text, _ in sorted(ranked)[:10]]
    assert_allclose([score for _, score in result.n_best], [score for *_, score in sorted(ranked)[:10]], atol=1e-5)


def test_a_summary_with_an_unmatched_bracket_ranks_below_the_others():
    model = tiny_model('()"a', content_selection=True)
    model.network.selector.bias.assign([-30])  # so that only the brackets matter
    (result,) = model.decode(["a"], beam_size=90, n_best=84, max_length=3, omission_penalty=100, length_penalty=1)
    summaries = [summary for summary, _ in result.n_best]
    unmatched = [text.count("(") != text.count(")") or text.count('"') % 2 == 1 for text in summaries]
    assert unmatched == sorted(unmatched)
    assert 10 < sum(unmatched) < len(unmatched) - 10


def test_unseen_names_are_copied_and_every_text_gets_its_own_summary(trained_model, unseen_pairs, texts):
    summaries = trained_model.summarize(texts)
    assert np.mean([summary == target for summary, (_, target) in zip(summaries, unseen_pairs, strict=True)]) >= 0.9
    assert len(set(summaries)) == 40


def test_a_results_score_is_its_teacher_forced_score(trained_model, texts):
    results = trained_model.decode(texts, min_length=7)
    for result, forced in zip(results, trained_model.score((r.source, r.summary) for r in results), strict=True):
        assert forced.tokens == [*(token.text for token in result.tokens), "[STOP]"]
        assert_allclose(sum(forced.log_probs), result.score, atol=1e-4)
        assert_allclose(forced.log_probs[:-1], [token.log_prob for token in result.tokens], atol=1e-4)
        assert_allclose(forced.p_gen[:-1], [token.p_gen for token in result.tokens], atol=1e-4)


def test_a_result_does_not_depend_on_its_batch_and_the_order_is_kept(trained_model, texts):
    mixed = [*texts[:6], "Qq Ww Ee Rr " * 20]
    for result, text in zip(trained_model.decode(mixed, batch_size=3), mixed, strict=True):
        (alone,) = trained_model.decode([text])
        assert (result.source, result.summary) == (text, alone.summary)
        assert_allclose(result.score, alone.score, atol=1e-4)


def test_origins_follow_their_definition(trained_model, texts):
    kinds = set()
    for result in trained_model.decode(["«é中» " + text for text in texts], detail="attention", min_length=6):
        words = np.array([result.source[start:end].casefold() for start, end in result.source_spans])
        for token, attention in zip(result.tokens, result.attention, strict=True):
            on_token = attention * (words == token.text.casefold())
            copy_term = (1 - token.p_gen) * on_token.sum()
            assert token.copied == (copy_term >= np.exp(token.log_prob) - copy_term)
            assert token.span == (result.source_spans[on_token.argmax()] if token.copied else None)
            assert not token.copied or result.source[slice(*token.span)] == token.text
            kinds.add(token.copied)
    assert kinds == {True, False}


def test_every_pair_of_options_holds_in_one_batch_as_it_does_alone(trained_model, texts):
    rows = [a | b for a, b in itertools.combinations(OPTIONS, 2)]
    texts = texts * 2
    requests = [
        signatures.request("origins", [t], signatures.option_values(r)) for t, r in zip(texts, rows, strict=False)
    ]
    outputs = trained_model.run_signature("origins", {k: np.concatenate([r[k] for r in requests]) for k in requests[0]})
    for row, (text, options) in enumerate(zip(texts, rows, strict=False)):
        result, (alone,) = signatures.result(text, outputs, row), trained_model.decode([text], **options)
        words = [token.text.casefold() for token in result.tokens]
        assert [c.summary for c in result.n_best] == [c.summary for c in alone.n_best], options
        assert len(result.n_best) == options.get("n_best", 1)
        assert options.get("min_length", 1) <= len(words) <= options.get("max_length", 100)
        assert result.summary.startswith(options.get("prefix", ""))
        assert "no_repeat_ngram" not in options or len(set(words)) == len(words)
        assert "banned_words" not in options or not re.search("hires|expands to", " ".join(words))


def test_the_unknown_token_is_never_written_even_where_it_is_the_likeliest():
    model = tiny_model()
    model.network.generator.kernel.assign_add(np.outer(np.arange(8) == 7, [30, 30, 30, 0, 0, 0, 0, 0]))  # the bias
    model.network.cell.gate.bias.assign([30])  # or a copy would be likelier
    assert re.fullmatch("[a-d]( [a-d]){3}", model.summarize(["a b"], min_length=4, max_length=4)[0])
    assert model.score([("a b", "zzz b")])[0].tokens == ["[UNK]", "b", "[STOP]"]


def test_empty_and_long_texts_get_a_status(trained_model, texts):
    results = trained_model.decode(["", " \u3000\n", texts[0], "word " * 500, "\ud800"], prefix="News")
    assert [r.status for r in results] == [Status.EMPTY, Status.EMPTY, Status.OK, Status.SOURCE_CUT, Status.OK]
    assert [(r.summary, r.score, r.tokens) for r in results[:2]] == [("", 0, [])] * 2
    assert trained_model.summarize([]) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beam_size": 0}, "beam_size cannot be 0"),
        ({"beams": 3}, "Unknown option beams"),
        ({"min_length": 5, "max_length": 3}, r"min_length \(5\) cannot exceed max_length"),
        ({"length_penalty": float("nan")}, "length_penalty cannot be nan"),
        ({"beam_size": 1000, "min_length": 1000}, "too large a search"),
        ({"prefix": "a b c", "max_length": 2}, "prefix is longer"),
    ],
)
def test_a_wrong_option_is_named(trained_model, options, message):
    with pytest.raises(InputError, match=message):
        trained_model.summarize(["a text"], **options)


def test_a_wide_search_goes_in_smaller_batches(trained_model, texts, monkeypatch):
    sizes, run = [], trained_model.run_signature
    monkeypatch.setattr(type(trained_model), "run_signature", lambda _, *a: sizes.append(len(a[1]["text"])) or run(*a))
    trained_model.summarize(texts[:5], beam_size=50, max_length=1000)
    assert sizes == [2, 2, 1]


def test_a_single_string_is_refused(trained_model):
    with pytest.raises(InputError, match="list of texts"):
        trained_model.summarize("a text")


def test_sampling_is_seeded_varied_and_free_of_the_batch(trained_model, texts):
    def sample(**options):
        return [result.summary for result in trained_model.sample([texts[0]] * 9, temperature=3, **options)]

    assert sample(seed=1) == sample(seed=1, batch_size=2) != sample(seed=2)
    assert len(set(sample())) > 3
    assert sample(top_k=1) == trained_model.summarize([texts[0]] * 9, beam_size=1, length_penalty=0, omission_penalty=0)


def test_an_untraced_search_with_kernels_in_blocks_gives_the_same(trained_model, unseen_pairs, monkeypatch):
    texts = [source for source, _ in unseen_pairs[:2]]
    usual = trained_model.decode(texts)
    monkeypatch.setattr(products, "FEWEST_WEIGHTS_IN_BLOCKS", 0)
    monkeypatch.setattr(products, "BLOCK_WIDTHS", (2, 1))
    assert all(blocks is not None for blocks in trained_model.network.blocks())
    with untraced_if_brief(trained_model, len(texts), {"batch_size": 64}):
        assert tf.config.functions_run_eagerly()
        untraced = trained_model.decode(texts)
    assert not tf.config.functions_run_eagerly()
    assert [result.summary for result in untraced] == [result.summary for result in usual]
    assert [result.score for result in untraced] == pytest.approx([result.score for result in usual], abs=1e-4)
