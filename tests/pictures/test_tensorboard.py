import html
import random
import re
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html

from pgn_tf import DecodingOptions, InputError, ModelConfig, PointerGenerator, TensorBoard
from pgn_tf.evaluation import rouge
from pgn_tf.pictures import tensorboard


def logged(folder):
    """{tag: {step: value}}, as TensorBoard reads it."""
    events = EventAccumulator(str(folder), tensor_size_guidance={"images": 0, "text": 0, "scalars": 0}).Reload()
    return {
        tag: {event.step: tf.make_ndarray(event.tensor_proto) for event in events.Tensors(tag)}
        for tag in events.Tags()["tensors"]
    }


@pytest.fixture
def scripted(monkeypatch, copying):
    """A model with a clock, on which a step takes a second, and decoding takes three and copies the source."""

    class Model:
        distribute_strategy = tf.distribute.get_strategy()
        config, decoding = ModelConfig(generator_size=50_000, vocabulary_size=50_000), DecodingOptions()
        optimizer = SimpleNamespace(iterations=tf.Variable(0), learning_rate=0.5)
        now = 0

        def decode(self, sources, detail):
            self.now += 3
            return [copying(source, range(len(source.split()))) for source in sources]

        def fit(self, callback, losses, epochs=1):
            callback.set_model(self)
            callback.on_train_begin()
            for epoch in range(epochs):
                callback.on_epoch_begin(epoch)
                for batch in range(len(losses)):
                    self.now += 1
                    self.optimizer.iterations.assign_add(1)
                    means = {"loss": np.mean(losses[: batch + 1]), "gradient_norm": 1, "tokens": 700}
                    callback.on_train_batch_end(batch, means)
                callback.on_epoch_end(epoch, {})
            callback.on_train_end()

    model = Model()
    monkeypatch.setattr(tensorboard, "time", SimpleNamespace(monotonic=lambda: model.now))
    return model


def test_a_fit_is_logged_and_not_disturbed(pairs, unseen_pairs, tmp_path):
    sizes = dict.fromkeys(["embedding_size", "encoder_size", "decoder_size", "attention_size"], 8)
    model = PointerGenerator.from_pairs(pairs[:64], dropout=0.3, batch_size=16, **sizes)
    model.compile(jit_compile=False)
    start = [(variable, variable.numpy()) for variable in model.weights + model.optimizer.variables]

    def fit(**options):
        for variable, value in start:
            variable.assign(value)
        random.seed(0)
        np.random.seed(0)
        history = model.fit(model.dataset(pairs[:64]), epochs=2, verbose=0, **options).history
        return history, [*model.get_weights(), random.random(), np.random.random()]

    _, without_logging = fit()
    callback = TensorBoard(tmp_path, unseen_pairs, examples=1, interval=0, time_share=np.inf)
    history, with_logging = fit(validation_data=model.dataset(unseen_pairs), callbacks=[callback])
    np.testing.assert_equal(with_logging, without_logging)

    train, dev = logged(tmp_path / "train"), logged(tmp_path / "dev")
    for name in ["loss", "log_likelihood", "coverage_loss", "selection_loss", "p_gen"]:
        assert np.mean([train[f"model/{name}"][step] for step in (5, 6, 7, 8)]) == pytest.approx(history[name][1], 1e-4)
        assert dev[f"model/{name}"] == pytest.approx(dict(zip((4, 8), history[f"val_{name}"], strict=True)))
    assert train["optimizer/learning_rate"][8] == pytest.approx(model.training_config.learning_rate)
    sources, references = zip(*unseen_pairs, strict=True)
    for name, score in rouge(model.summarize(sources), references).items():
        assert dev[f"rouge/{name}"][8] == pytest.approx(score)
    for name in ["attention", "coverage"]:
        assert [png[:4] for *_, png in dev[f"example_1/{name}"].values()] == [b"\x89PNG"] * 2


def test_points_are_means_of_recent_steps_and_a_second_run_continues_them(scripted, tmp_path):
    for _ in range(2):
        scripted.fit(TensorBoard(tmp_path, interval=2), losses=[9, 7, 4, 2, 1])
    train = logged(tmp_path / "train")
    assert train["model/loss"] == pytest.approx({2: 8, 4: 3, 5: 1, 7: 8, 9: 3, 10: 1})
    assert list(train["optimizer/tokens_per_second"].values()) == pytest.approx([700] * 6)


def test_decoding_keeps_to_its_share_of_the_time_and_is_done_at_the_end(scripted, tmp_path):
    scripted.fit(TensorBoard(tmp_path, [("a b", "a")], examples=0, interval=99), losses=[1] * 15, epochs=20)
    assert list(logged(tmp_path / "dev")["rouge/rouge1"]) == [15, 105, 210, 300]  # 3 seconds are 3% of 100 steps


def test_a_costlier_search_scores_fewer_pairs(scripted, copying, tmp_path):
    def pairs_decoded(**options):
        counts = []
        scripted.decode = lambda sources, detail: counts.append(len(sources)) or [copying("", [])] * len(sources)
        scripted.fit(TensorBoard(tmp_path, [("a b", "a")] * 1000, **options), losses=[1])
        return counts

    assert pairs_decoded() == [8]  # 50,000 words for 100 steps
    assert pairs_decoded(rouge_pairs=300) == [300]
    scripted.config = ModelConfig(generator_size=100, max_source_length=20)
    assert pairs_decoded() == [200]
    scripted.config = ModelConfig(generator_size=100, max_source_length=400)
    assert pairs_decoded()[0] < 50


def test_markup_shows_as_text(scripted, markup, tmp_path):
    scripted.fit(TensorBoard(tmp_path, [(" ", "unusable"), (markup, f"# a\n\n```\n{markup}\n```")]), losses=[1])
    page = markdown_to_safe_html(logged(tmp_path / "dev")["example_1/text"][1].item())
    assert set(re.findall(r"<(\w+)", page)) == {"p", "strong"}
    texts = [html.unescape(text) for text in re.findall("</strong> (.*?)</p>", page)]
    assert texts == [markup, f"# a ``` {markup} ```", markup]


def test_only_the_chief_writes_or_decodes(scripted, tmp_path):
    worker = SimpleNamespace(should_save_summary=False)
    scripted.distribute_strategy, scripted.decode = SimpleNamespace(cluster_resolver=object(), extended=worker), None
    scripted.fit(TensorBoard(tmp_path, [("a b", "a")]), losses=[1, 2, 3])
    assert not list(tmp_path.iterdir())


def test_a_search_that_finds_nothing_does_not_stop_training(scripted, tmp_path):
    def refuse(sources, detail):
        raise InputError("These decoding options allow no summary.")

    scripted.decode = refuse
    with pytest.warns(UserWarning, match="allow no summary"):
        scripted.fit(TensorBoard(tmp_path, [("a b", "a")]), losses=[1], epochs=2)
    assert list(logged(tmp_path / "train")["model/loss"]) == [1, 2]
