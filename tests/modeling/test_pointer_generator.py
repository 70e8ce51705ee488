import json
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import pgn_tf
from tests.tiny import SIZES, batch_of, examples, tiny_model

DATASET = tf.data.Dataset.from_tensors(batch_of(examples()))


def test_a_keras_file_reloads_in_a_new_process_after_a_bare_import(trained_model, unseen_pairs, tmp_path):
    texts = [source for source, _ in unseen_pairs]
    trained_model.save(tmp_path / "model.keras")
    script = """
import json, sys, pgn_tf
assert "tensorflow" not in sys.modules
import keras
model = keras.saving.load_model("model.keras")
print(json.dumps([model.summarize(json.load(sys.stdin)), int(model.optimizer.iterations), model.settings()]))
"""
    output = subprocess.check_output([sys.executable, "-c", script], input=json.dumps(texts), cwd=tmp_path, text=True)
    expected = [trained_model.summarize(texts), int(trained_model.optimizer.iterations), trained_model.settings()]
    assert json.loads(output) == expected


def test_stock_callbacks_work_on_fewer_pairs_than_a_batch(pairs, tmp_path):
    class Crash(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            if epoch == 2:
                raise RuntimeError("crash")

    def fit(*callbacks):
        model = pgn_tf.PointerGenerator.from_pairs(pairs[:7], **SIZES)
        model.compile()
        callbacks = [*callbacks, keras.callbacks.BackupAndRestore(tmp_path / "backup")]
        train, dev = model.dataset(pairs[:7]), model.dataset(pairs[7:12])
        return model, model.fit(train, validation_data=dev, epochs=9, callbacks=callbacks, verbose=0)

    with pytest.raises(RuntimeError, match="crash"):
        fit(Crash())
    model, history = fit(
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
        keras.callbacks.ReduceLROnPlateau(min_delta=9, patience=1, factor=0.5),
        keras.callbacks.EarlyStopping(min_delta=9, patience=2),
    )
    logs = history.history
    assert history.epoch == [2, 3, 4]
    assert int(model.optimizer.iterations) == 5
    assert logs["learning_rate"][-1] == pytest.approx(logs["learning_rate"][0] / 2)
    weight = model.config.coverage * model.config.coverage_weight
    assert_allclose(logs["val_loss"], weight * np.array(logs["val_coverage_loss"]) - logs["val_log_likelihood"], 1e-5)
    assert 0 < logs["p_gen"][0] < 1
    assert pgn_tf.load(tmp_path / "best.keras").settings() == model.settings()


def test_the_dev_loss_does_not_depend_on_the_batch_size(pairs):
    model = pgn_tf.PointerGenerator.from_pairs(pairs[:20], **SIZES)
    model.compile()
    small, large = (model.evaluate(model.dataset(pairs[:20], size), verbose=0) for size in (3, 32))
    assert_allclose(small, large, atol=1e-5)


def test_switching_coverage_on_keeps_the_outputs_and_the_optimizer():
    model = tiny_model(coverage=False, optimizer="adagrad")
    w_c = model.network.cell.attention.w_c
    w_c.assign(np.zeros(w_c.shape))
    model.compile()
    model.fit(DATASET, epochs=2, verbose=0)
    before, state = model(batch_of(examples())).log_probs, [v.numpy() for v in model.optimizer.variables]
    model.set_coverage(True)
    assert_array_equal(model(batch_of(examples())).log_probs, before)
    for variable, value in zip(model.optimizer.variables, state, strict=True):
        assert_array_equal(variable, value)
    logs = model.fit(DATASET, verbose=0).history
    assert logs["loss"][0] == pytest.approx(logs["coverage_loss"][0] - logs["log_likelihood"][0])
    assert w_c.numpy().all()


def test_a_step_that_is_not_finite_changes_no_weight():
    model = tiny_model(coverage_weight=1e38)
    model.compile()
    before = model.network.get_weights()
    model.fit(DATASET, verbose=0)
    for now, then in zip(model.network.get_weights(), before, strict=True):
        assert_array_equal(now, then)


def test_accumulated_steps_equal_one_large_step():
    def trained(batches, **settings):
        model = tiny_model(optimizer="adagrad", learning_rate=0.5, **settings)
        model.compile()
        stacked = {name: values.reshape(batches, 3 // batches, -1) for name, values in batch_of(examples()).items()}
        model.fit(tf.data.Dataset.from_tensor_slices(stacked), verbose=0)
        return model.network.get_weights()

    for accumulated, whole in zip(trained(3, gradient_accumulation_steps=3), trained(1), strict=True):
        assert_allclose(accumulated, whole, atol=1e-5)


@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
def test_mixed_precision_is_close_to_float32_and_learns(precision):
    settings = {"learning_rate": 0.02, "follow_copies": True, "source_features": True}
    model = tiny_model(precision=precision, **settings)
    model.compile()
    first, *_, last = model.fit(DATASET, epochs=20, verbose=0).history["loss"]
    assert model.network.cell.compute_dtype == precision.removeprefix("mixed_")
    exact = np.mean(tiny_model(**settings).loss_terms(batch_of(examples()), False, None)["loss"])
    assert first == pytest.approx(exact, rel=0.03)
    assert last < 0.7 * first
    assert len(model.summarize(["a b zz"], min_length=3, max_length=3)[0].split()) == 3
