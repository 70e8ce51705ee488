import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from pgn_tf import ModelConfig
from pgn_tf.decoding.stepper import SourceArrays
from pgn_tf.modeling.network import Network, drop_words
from pgn_tf.see2017.preset import PRESET
from pgn_tf.text.vocabulary import END
from tests.decoding.search.scripted import as_options
from tests.reference import Reference
from tests.tiny import SYSTEMS, batch_of, examples, tiny_model


@pytest.fixture(scope="module", params=SYSTEMS)
def model(request):
    return tiny_model(**SYSTEMS[request.param])


def loss_and_gradients(model, batch, training=True):
    with tf.GradientTape() as tape:
        terms = model.loss_terms(batch, training, None)
        loss = tf.reduce_mean(terms["loss"] + terms["selection_loss"])
    gradients = tape.gradient(loss, [v.value for v in model.trainable_variables], unconnected_gradients="zero")
    return loss, [tf.convert_to_tensor(gradient) for gradient in gradients]


@pytest.mark.parametrize("training", [False, True])
def test_teacher_forcing_matches_the_reference(model, training):
    pairs = [*examples(model.config.pointer), ([4, 5, 6, 7, 8, 9, 10] * 4, [6, 4, 6, END])]
    forced = model(batch_of(pairs, spare=2), training=training)
    for row, (source, target) in enumerate(pairs):
        for t, (p, attention, p_gen, _) in enumerate(Reference(model).steps(source, target)):
            assert_allclose(forced.log_probs[row, t], np.log(p[target[t]]), atol=1e-5)
            assert_allclose(forced.p_gen[row, t], p_gen, atol=1e-5)
            assert_allclose(forced.attention[row, t, : len(source)], attention, atol=1e-5)
            assert not forced.attention[row, t, len(source) :].numpy().any()


def test_the_distribution_that_search_sees_matches_the_reference_and_sums_to_one(model):
    pairs = examples(model.config.pointer)
    batch = batch_of(pairs)

    def force(texts, options, _):
        step, state = texts.stepper(options, 1), texts.first_state
        tokens = np.pad(batch["target"], [(0, 0), (1, 0)], constant_values=2)
        for t in range(batch["target"].shape[1]):
            result = step(tf.constant(tokens[:, t, None, None]), state, t)
            state = result.state
            yield result.distribution

    source, options = SourceArrays(tf.constant(batch["source"]), batch["features"]), as_options([{}] * len(pairs))
    distributions = list(model.pipeline().search_ids(force, source, options, None)[0])
    for row, (source, target) in enumerate(pairs):
        for distribution, (p, *_) in zip(distributions, Reference(model).steps(source, target), strict=False):
            everything = tf.broadcast_to(tf.range(len(p)), [len(pairs), 1, len(p)])
            probabilities = np.exp(distribution.log_prob(everything)[row, 0])
            assert_allclose(probabilities, p, atol=1e-5)
            assert_allclose(probabilities.sum(), 1, atol=1e-5)


def test_the_loss_matches_the_reference_and_its_gradients_match_finite_differences(model):
    pairs, reference = examples(model.config.pointer), Reference(model)
    loss, gradients = loss_and_gradients(model, batch_of(pairs))
    assert_allclose(loss, reference.loss(pairs), atol=1e-5)

    random = np.random.default_rng(1)
    for variable, gradient in zip(model.trainable_variables, gradients, strict=True):
        direction, values = random.normal(size=variable.shape), reference[variable]
        values += 1e-6 * direction
        above = reference.loss(pairs)
        values -= 2e-6 * direction
        below = reference.loss(pairs)
        values += 1e-6 * direction
        slope = np.sum(gradient.numpy() * direction)
        assert_allclose(slope, (above - below) / 2e-6, rtol=1e-3, atol=1e-5, err_msg=variable.path)


def test_custom_gradients_equal_automatic_ones(model):
    batch = batch_of(examples(model.config.pointer))
    for custom, automatic in zip(*(loss_and_gradients(model, batch, mode)[1] for mode in (True, False)), strict=True):
        assert_allclose(custom, automatic, atol=1e-5)


def test_xla_and_the_plain_graph_train_alike():
    def trained(xla):
        model = tiny_model(**SYSTEMS["follow"])
        model.compile(keras.optimizers.SGD(0.5), jit_compile=xla)
        assert model.jit_compile == xla
        batch = batch_of(examples(model.config.pointer), spare=2)
        history = model.fit(tf.data.Dataset.from_tensors(batch), epochs=2, verbose=0).history
        return np.add(history["loss"], history["selection_loss"]), model.network.get_weights()

    (plain_losses, plain), (xla_losses, xla) = trained(False), trained(True)
    untrained = tiny_model(**SYSTEMS["follow"])
    assert_allclose(plain_losses[0], Reference(untrained).loss(examples(untrained.config.pointer)), atol=1e-5)
    assert_allclose(xla_losses, plain_losses, atol=1e-5)
    for xla_weights, plain_weights in zip(xla, plain, strict=True):
        assert_allclose(xla_weights, plain_weights, atol=1e-5)


@pytest.mark.parametrize(("bias", "target"), [(100, 13), (-100, 7)])
def test_a_saturated_gate_gives_a_finite_loss_and_a_gradient_that_opens_it(bias, target):
    model = tiny_model()
    gate = model.network.cell.gate
    gate.bias.assign([bias])
    loss, gradients = loss_and_gradients(model, batch_of([([4, 13], [target])]))
    assert 90 < loss < 120
    assert all(np.isfinite(gradient).all() for gradient in gradients)
    by_variable = dict(zip(map(id, model.trainable_variables), gradients, strict=True))
    assert_allclose(by_variable[id(gate.bias)], [np.sign(bias)], atol=1e-4)


def test_a_dropped_word_is_unknown_throughout_its_row_and_only_in_training():
    ids = np.tile(np.arange(200, dtype=np.int32), (50, 2))
    first, second = np.split(drop_words(tf.constant(ids), 0.25, [1, 2]).numpy(), 2, 1)
    assert (first == second).all()
    assert (first[:, :4] == range(4)).all()
    assert np.mean(first[:, 4:] == 0) == pytest.approx(0.25, abs=0.02)

    model, batch = tiny_model(word_dropout=0.9), batch_of(examples())
    assert_allclose(model(batch).log_probs, tiny_model()(batch).log_probs)
    assert not np.allclose(model(batch, training=True, seed=tf.constant([1, 2])).log_probs, model(batch).log_probs)


def test_coverage_reaches_the_attention_from_the_second_step():
    model, batch = tiny_model(), batch_of([([4, 5, 6], [4, 5, END])])
    before = model(batch).attention.numpy()
    model.network.cell.attention.w_c.assign_add([2, -2, 2, -2])
    change = np.abs(model(batch).attention - before).max(2)[0]
    assert change[0] == 0
    assert change[1:].min() > 1e-3


@pytest.mark.parametrize(
    ("switches", "count"),
    [({}, 21_501_265), ({"coverage": False}, 21_500_753), ({"coverage": False, "pointer": False}, 21_499_600)],
)
def test_see2017_uses_the_published_number_of_parameters(switches, count):
    network = Network(ModelConfig(**ModelConfig.pick(PRESET) | switches))
    with tf.GradientTape() as tape:
        log_probs = network(*map(tf.constant, batch_of([([4, 5], [5, END])]).values()), training=True).log_probs
    variables = [variable.value for variable in network.weights]
    used = [
        v for v, gradient in zip(variables, tape.gradient(log_probs, variables), strict=True) if gradient is not None
    ]
    assert sum(variable.shape.num_elements() for variable in used) == count
    assert network.count_params() == count + (512 if switches else 0)  # w_c always exists
