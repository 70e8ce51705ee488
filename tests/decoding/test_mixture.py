import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from pgn_tf.decoding.mixture import Mixer, Mixture
from pgn_tf.decoding.source_index import SourceIndex
from pgn_tf.text.vocabulary import END, PAD


@pytest.mark.parametrize("size", [12, 97, 600])
def test_a_mixtures_candidates_hold_the_exact_best_tokens_that_are_not_banned(size):
    random = np.random.default_rng(size)
    source = random.integers(4, size + 5, (3, 9)).astype(np.int32)
    source[0, 5:] = PAD
    attention = random.dirichlet(np.ones(9), (3, 2)) * (source != PAD)[:, None]
    logits, gate = random.normal(0, 2, (3, 2, size)), random.normal(1, 2, (3, 2, 1))
    dense = np.zeros((3, 2, size + 9))
    dense[..., :size] = np.exp(logits) / np.exp(logits).sum(2, keepdims=True) / (1 + np.exp(-gate))
    for row, beam in np.ndindex(3, 2):
        np.add.at(dense[row, beam], source[row], attention[row, beam] / (1 + np.exp(gate[row, beam])))
    banned = np.concatenate([np.argsort(-dense)[..., [0, 2]], np.full((3, 2, 1), PAD)], 2).astype(np.int32)
    np.put_along_axis(dense, banned, 0, 2)
    withheld = np.arange(size) % 5 == 0
    for row in range(3):
        dense[row][:, np.setdiff1d([*np.flatnonzero(withheld), *range(END + 1)], source[row])] = 0

    index = SourceIndex.of(tf.constant(source), size)
    arrays = [tf.constant(values, tf.float32) for values in (logits.reshape(6, -1), gate, attention)]
    mixture = Mixture(Mixer(index, 2, withheld), *arrays, index.ids[:, None] != PAD)
    log_probs, tokens = map(np.asarray, mixture.candidates(tf.constant(4), tf.constant(banned)))
    best = np.argsort(-log_probs)[..., :4]
    assert np.take_along_axis(tokens, best, 2).tolist() == np.argsort(-dense)[..., :4].tolist()
    assert_allclose(np.exp(np.take_along_axis(log_probs, best, 2)), -np.sort(-dense)[..., :4], atol=1e-6)
