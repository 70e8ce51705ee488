import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from pgn_tf.layers.products import blocks_of, with_blocks


@pytest.mark.parametrize(("outputs", "has_blocks"), [(64, False), (8192, True), (8208, True), (8201, False)])
def test_a_product_by_blocks_is_the_product(outputs, has_blocks):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(65, outputs)).astype(np.float32)
    blocks = blocks_of(tf.constant(matrix))
    assert (blocks is not None) == has_blocks
    for rows in (1, 4, 40):
        factor = random.normal(size=(rows, 65)).astype(np.float32)
        assert_allclose(with_blocks(blocks)(tf.constant(factor), tf.constant(matrix)), factor @ matrix, atol=1e-4)
