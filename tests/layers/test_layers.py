import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from pgn_tf.layers import CoverageAttention, Encoder, Generator, PointerGeneratorCell

RANDOM = np.random.default_rng(0)
SOURCE, TARGET = np.array([[3, 4, 5, 0], [6, 0, 0, 0]]), np.array([[1, 2, 3], [4, 5, 6]])


def attention_model(source, target):
    return CoverageAttention(5)(keras.layers.GlobalAveragePooling1D()(target), source)[0]


def cell_model(source, target):
    states, *first = Encoder(3, 7)(source)
    return Generator(9)(PointerGeneratorCell(7, 5)(target, states, first)[0])


@pytest.mark.parametrize("connect", [attention_model, cell_model])
def test_layers_train_mask_save_and_reload_in_a_functional_model(connect, tmp_path):
    keras.utils.set_random_seed(0)
    inputs = [keras.Input((None,), dtype="int32") for _ in range(2)]
    source, target = keras.layers.Embedding(9, 4, mask_zero=True)(inputs[0]), keras.layers.Embedding(9, 4)(inputs[1])
    model = keras.Model(inputs, connect(source, target))
    model.compile(keras.optimizers.Adam(0.05), "mse")
    first, *_, last = model.fit([SOURCE, TARGET], np.ones(model([SOURCE, TARGET]).shape), epochs=8, verbose=0).history[
        "loss"
    ]
    assert last < first / 2

    outputs = model([SOURCE, TARGET])
    assert_allclose(model([SOURCE[1:, :1], TARGET[1:]]), outputs[1:], atol=1e-5)
    model.save(tmp_path / "own.keras")
    assert_allclose(keras.saving.load_model(tmp_path / "own.keras")([SOURCE, TARGET]), outputs, atol=1e-6)


def test_the_encoder_equals_the_bidirectional_lstm_of_keras():
    inputs, mask = RANDOM.normal(size=(2, 4, 6)).astype("float32"), SOURCE > 0
    encoder = Encoder(3, 5)
    states = encoder(inputs, mask=mask)[0]
    stock = keras.layers.Bidirectional(keras.layers.LSTM(3, return_sequences=True))
    stock.build(inputs.shape)
    groups = (encoder.kernels, encoder.recurrent_kernels, encoder.biases)
    stock.set_weights([group[side].numpy() for side in (0, 1) for group in groups])
    assert_allclose(states[mask], stock(inputs, mask=keras.ops.array(mask))[mask], atol=1e-6)


def test_attention_adds_its_weights_to_the_coverage():
    query, values = (RANDOM.normal(size=shape).astype("float32") for shape in [(2, 3), (2, 4, 6)])
    layer = CoverageAttention(5)
    context, first, coverage = layer(query, values, values_mask=SOURCE > 0)
    _, second, coverage = layer(-query, values, coverage, values_mask=SOURCE > 0)
    assert_allclose(coverage, first + second, atol=1e-6)
    assert_allclose(first[1], [1, 0, 0, 0])
    assert_allclose(context, np.einsum("bs,bsw->bw", first, values), atol=1e-6)
