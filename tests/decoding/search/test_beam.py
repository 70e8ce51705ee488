import itertools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from pgn_tf.decoding.search.beam import beam_search
from pgn_tf.decoding.search.penalties import Penalties
from pgn_tf.decoding.search.step import Sizes, Step
from pgn_tf.text.vocabulary import END
from tests.decoding.search import scripted

OPTIONS = [
    {"n_best": 6},
    {"min_length": 3},
    {"max_length": 3},
    {"length_penalty": 1.5},
    {"coverage_penalty": 0.8},
    {"omission_penalty": 9.0},
    {"no_repeat_ngram": 1},
    {"no_repeat_ngram": 2},
    {"banned": ((5,),)},
    {"banned": ((4, 4), (4, 6, 5), (6, 4))},
    {"prefix": (5, 5)},
]


def search(texts, rows, exact=True, shrink=True):
    options, model = scripted.as_options(rows), texts if isinstance(texts, scripted.Model) else scripted.Model(texts)
    return tf.nest.map_structure(np.asarray, beam_search(model, options, Sizes.of(options), exact, shrink))


def summaries(best, row):
    return [tuple(best.tokens[row, n, : best.lengths[row, n]]) for n in np.flatnonzero(best.found[row])]


def test_a_wide_beam_equals_exhaustive_search_for_every_pair_of_options():
    rows = [{}, *OPTIONS, *(a | b for a, b in itertools.combinations(OPTIONS, 2))]
    rows += [row | {"length_penalty": 2.0} for row in rows]  # long summaries are the ones that meet the constraints
    best = search(range(len(rows)), rows)
    for text, row in enumerate(rows):
        expected = scripted.every_summary(text, **row)[: row.get("n_best", 3)]
        assert summaries(best, text) == [tokens for tokens, _ in expected], row
        assert_allclose(best.scores[text, : len(expected)], [score for _, score in expected], atol=1e-5)
    assert len(set(best.lengths[:, 0])) > 3


def test_stopping_early_never_loses_a_summary_that_would_have_gained_selected_words():
    options = {"omission_penalty": 20.0, "n_best": 1}
    for text in range(8):
        assert summaries(search([text], [options]), 0) == [scripted.every_summary(text, **options)[0][0]]


def test_each_token_comes_with_its_own_step():
    best = search(range(20), [{"min_length": 2, "beam_size": 3}] * 20)
    for text, n in np.ndindex(20, 3):
        tokens = summaries(best, text)[n]
        path = scripted.states(text, tokens)[:-1]
        assert best.gates[text, n, : len(tokens)].tolist() == path
        assert_allclose(best.attention[text, n, : len(tokens)], scripted.ATTENTION[path])
        assert_allclose(best.log_probs[text, n, : len(tokens)], scripted.LOG_PROBS[path, tokens])


def test_a_beam_of_one_is_greedy():
    best = search(range(30), [{"beam_size": 1, "n_best": 1}] * 30)
    for text in range(30):
        tokens = ()
        while len(tokens) < scripted.LONGEST:
            token = END + scripted.LOG_PROBS[scripted.states(text, tokens)[-1], END:].argmax()
            if token == END:
                break
            tokens += (token,)
        assert summaries(best, text) == [tokens]


@pytest.mark.parametrize(("exact", "shrink"), [(True, True), (False, True), (False, False)])
def test_rows_with_narrow_beams_get_what_they_get_alone(exact, shrink):
    base = {"n_best": 1, "max_length": 12, "length_penalty": 0.8}
    rows = [base | {"beam_size": 1 + i % 3, "min_length": i % 4} | option for i, option in enumerate(OPTIONS[1:])]
    together = search(range(len(rows)), rows, exact, shrink)
    for text, row in enumerate(rows):
        assert summaries(together, text) == summaries(search([text], [row], exact), 0)


def test_search_stops_once_no_beam_can_win():
    model = scripted.Model([3])
    assert summaries(search(model, [{"max_length": 50, "n_best": 1}]), 0) == [scripted.every_summary(3)[0][0]]
    assert len(model.batch_sizes) < 5


def test_the_quick_stop_takes_fewer_steps_and_seldom_changes_the_summary():
    rows = [{"beam_size": 4, "n_best": 1, "max_length": 30, "length_penalty": 0.5, "omission_penalty": 3.0}] * 100
    exact, quick = scripted.Model(range(100)), scripted.Model(range(100))
    best, found = search(exact, rows), search(quick, rows, exact=False)
    assert sum(summaries(best, text) == summaries(found, text) for text in range(100)) >= 95
    assert sum(quick.batch_sizes) < 0.7 * sum(exact.batch_sizes)


def test_decided_texts_leave_the_batch():
    model = scripted.Model(range(20))
    best = search(model, [{"beam_size": 2, "n_best": 1, "min_length": n, "max_length": n} for n in [2] * 19 + [9]])
    assert model.batch_sizes == [20] * 3 + [1] * 7
    assert best.lengths[:, 0].tolist() == [2] * 19 + [9]


def test_nothing_is_found_where_the_constraints_allow_nothing():
    assert not search([0], [{"no_repeat_ngram": 1, "min_length": 4}]).found.any()


def test_penalties():
    penalties = Penalties(scripted.as_options([{"length_penalty": 0.5, "coverage_penalty": 2.0}]), exact=True)
    step = Step(None, None, coverage=tf.constant([[0.5, 1.25, 2]]), attention=None, gate=tf.zeros([1, 1, 1]))
    assert (penalties.divisor(3.0).numpy().item(), penalties.cost(step, 3.0).numpy().item()) == (2, 2.5)
