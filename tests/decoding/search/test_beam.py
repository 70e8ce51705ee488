import itertools

import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose

from pgn_tf.decoding.search.beam import beam_search
from pgn_tf.decoding.search.penalties import coverage_cost, length_divisor
from pgn_tf.decoding.search.step import Sizes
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


def search(texts, rows, step=scripted.step):
    options = scripted.as_options(rows)
    return tf.nest.map_structure(np.asarray, beam_search(step, scripted.first_state(texts), options, Sizes.of(options)))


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


def test_rows_with_narrow_beams_get_what_they_get_alone():
    rows = [{"beam_size": 1 + i % 3, "n_best": 1, "min_length": 2} | option for i, option in enumerate(OPTIONS[1:])]
    together = search(range(len(rows)), rows)
    for text, row in enumerate(rows):
        assert summaries(together, text) == summaries(search([text], [row]), 0)


def test_search_stops_once_no_beam_can_win():
    calls = []
    best = search([3], [{"max_length": 50, "n_best": 1}], lambda *given: calls.append(1) or scripted.step(*given))
    assert summaries(best, 0) == [scripted.every_summary(3)[0][0]]
    assert len(calls) < 5


def test_nothing_is_found_where_the_constraints_allow_nothing():
    assert not search([0], [{"no_repeat_ngram": 1, "min_length": 4}]).found.any()


def test_penalties():
    assert_allclose(length_divisor(3, tf.constant([0, 0.5, 1])), [1, 2, 4])
    assert coverage_cost(tf.constant([[[0.5, 1.25, 2]]]), tf.constant([2.0])).numpy().tolist() == [[2.5]]
