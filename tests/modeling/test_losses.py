import tensorflow as tf
from numpy.testing import assert_allclose

from pgn_tf.modeling import losses


def test_the_coverage_loss_is_zero_at_first_and_for_fresh_attention_and_one_for_a_repeat():
    assert_allclose(losses.coverage_loss(tf.constant([[[0.5, 0.5, 0], [0, 0, 1], [0.5, 0.5, 0]]])), [[0, 0, 1]])
