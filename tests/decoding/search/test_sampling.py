from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from pgn_tf.decoding.search.sampling import draw_top_p, keep_top_k, sample
from pgn_tf.decoding.search.step import Sizes
from pgn_tf.text.vocabulary import END
from tests.decoding.search import scripted

DRAWS = 6000


def draw(row, temperature=1.0, top_k=0, top_p=1.0):
    options = tf.nest.map_structure(lambda values: tf.repeat(values, DRAWS, 0), scripted.as_options([row]))
    settings = {"temperature": temperature, "top_k": tf.constant(top_k), "top_p": tf.constant(top_p)}
    uniforms = tf.constant(np.random.default_rng(0).random((DRAWS, scripted.LONGEST + 1)))
    drawn = sample(
        scripted.Model([7] * DRAWS), options, Sizes.of(options)._replace(beams=1), uniforms=uniforms, **settings
    )
    tokens, lengths, scores = (values[:, 0].numpy() for values in (drawn.tokens, drawn.lengths, drawn.scores))
    return [tuple(row[:length]) for row, length in zip(tokens, lengths, strict=True)], scores


def chance(tokens, longest, temperature=1.0, top_k=0, top_p=1.0):
    total = 1.0
    for state, token in zip(scripted.states(7, tokens)[:longest], [*tokens, END], strict=False):
        weights = np.exp(scripted.LOG_PROBS[state, END:] / temperature)
        order = np.argsort(-weights)[: top_k or None]
        order = order[: np.searchsorted(np.cumsum(weights[order]), top_p * weights[order].sum() - 1e-7) + 1]
        total *= weights[token - END] / weights[order].sum() if token - END in order else 0
    return total


@pytest.mark.parametrize(
    "settings", [{}, {"temperature": 0.5}, {"top_k": 2}, {"top_p": 0.7}, {"temperature": 2.0, "top_k": 3, "top_p": 0.8}]
)
def test_frequencies_match_the_distribution(settings):
    counts = Counter(draw({"max_length": 2}, **settings)[0])
    for tokens, _ in scripted.every_summary(7, max_length=2):
        p = chance(tokens, 2, **settings)
        assert abs(counts[tokens] - DRAWS * p) <= 4 * np.sqrt(DRAWS * p * (1 - p)), tokens


def test_samples_obey_the_constraints_and_carry_the_models_own_score():
    row = {"min_length": 2, "prefix": (5,), "no_repeat_ngram": 2, "banned": ((6, 4),)}
    allowed = dict(scripted.every_summary(7, **row))
    summaries, scores = draw(row, temperature=3.0)
    assert set(summaries) == set(allowed)
    assert_allclose(scores, [allowed[tokens] for tokens in summaries], atol=1e-5)


def test_top_k_keeps_the_largest():
    assert keep_top_k(tf.constant([[1.0, 4, 2, 3]]), 2).numpy().tolist() == [[0, 4, 0, 3]]


def test_top_p_is_exact_where_most_draws_have_to_be_made_again():
    weights, uniform = np.linspace(1, 2, 60, dtype="float32"), np.random.default_rng(0).random(DRAWS)
    counts = np.bincount(draw_top_p(tf.tile([weights], [DRAWS, 1]), 0.1, tf.constant(uniform))[:, 0], minlength=60)
    nucleus = weights * (np.cumsum(weights[::-1])[::-1] - weights < 0.1 * weights.sum())
    expected = DRAWS * nucleus / nucleus.sum()
    assert (np.abs(counts - expected) <= 4 * np.sqrt(expected)).all()
