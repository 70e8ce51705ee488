import json
import shutil
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from huggingface_hub.errors import LocalEntryNotFoundError
from numpy.testing import assert_allclose

import pgn_tf
from pgn_tf import InputError
from pgn_tf.config import RunOptions
from pgn_tf.layers.bert import BertSizes
from pgn_tf.planning.plan import make_plan
from pgn_tf.planning.rules import affordable_layers
from pgn_tf.pretrained import cache
from pgn_tf.pretrained.checkpoint import Checkpoint
from pgn_tf.pretrained.encoder import PretrainedEncoder
from pgn_tf.text.tokenizer import Tokenizer
from pgn_tf.training.fine_tuning import extended
from tests.pretrained import tiny_bert
from tests.pretrained.tiny_bert import CONFIG, PIECES, POSITIONS, TOKENIZER, WIDTH
from tests.tiny import QUICK_RUN


@pytest.fixture
def folder(tmp_path):
    return tiny_bert.save(tmp_path / "bert")


def opened(folder):
    checkpoint = Checkpoint(str(folder))
    checkpoint.load_into((encoder := PretrainedEncoder(checkpoint.spec)).bert)
    return checkpoint.spec.splitter, encoder


@pytest.mark.parametrize(
    ("splitting", "text", "by_token"),
    [
        ("words", "Hires CAFÉ，很快 é-Ω", ["hire ##s", "cafe", "，", "很", "快", "e", "-", "[UNK]"]),
        ("whitespace", "hire-ab. 很快", ["hire - a ##b .", "很 快"]),
    ],
)
def test_a_tokens_state_is_the_mean_of_its_pieces_by_the_reference(folder, splitting, text, by_token):
    splitter, encoder = opened(folder)
    pieces = splitter(Tokenizer(splitting)(["", text, "a " * 50], 50))
    assert [PIECES[code // 2] for code in pieces[1].numpy()] == " ".join(by_token).split()

    by_layer = tiny_bert.states_by_layer(" ".join(by_token).split())
    ends = np.cumsum([len(token.split()) for token in by_token])
    expected = [part.mean(0) for part in np.split(np.hstack([by_layer[1], by_layer[3]]), ends[:-1])]
    empty, states, long = encoder.of_batch(pieces, 50).numpy()
    assert_allclose(states[: len(by_token)], expected, atol=1e-4)
    assert not empty.any() and not states[len(by_token) :].any()
    assert long.any(1).tolist() == [index < POSITIONS - 2 for index in range(50)]


def test_the_older_names_of_weights_are_read(folder, tmp_path):
    renamed = {
        "bert." + name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta"): value
        for name, value in tiny_bert.random_weights().items()
    }
    for old, new in zip(
        *(opened(each)[1].get_weights() for each in (tiny_bert.save(tmp_path / "old", renamed), folder)), strict=True
    ):
        assert_allclose(old, new)


@pytest.mark.parametrize("share", [0.5, 0])
def test_the_cache_gives_the_encoders_states_and_computes_them_once_if_it_has_room(folder, monkeypatch, share):
    monkeypatch.setattr(cache, "SHARE_OF_FREE_SPACE", share)
    splitter, encoder = opened(folder)
    pieces, states = splitter(Tokenizer()(["hires a cafe", "", "很快"], 9)), cache.StateCache(encoder)
    states._compute = mock.Mock(wraps=states._compute)
    for _ in range(2):
        assert_allclose(states.padded(list(pieces.numpy()), (3, 4)), encoder.of_batch(pieces, 4), atol=2e-3)
    assert states._compute.call_count == (3 if share else 5)


@pytest.mark.parametrize(
    ("file", "contents", "message"),
    [
        ("config.json", json.dumps(CONFIG | {"model_type": "t5"}), "has model_type 't5'"),
        ("config.json", json.dumps(CONFIG | {"hidden_size": 2 * WIDTH}), "does not match"),
        ("config.json", "{", "damaged"),
        ("tokenizer.json", json.dumps(TOKENIZER | {"model": {"vocab": [["a", 0]]}}), "WordPieces"),
        ("model.safetensors", "not weights", "damaged"),
        ("model.safetensors", None, "has no model.safetensors"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused_before_a_run_exists(folder, pairs, tmp_path, file, contents, message):
    (folder / file).write_text(contents) if contents else (folder / file).rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=message):
        pgn_tf.train(pairs[:9], tmp_path / "run", pretrained=folder, quiet=True)
    assert not (tmp_path / "run").exists()


def test_a_name_is_looked_up_on_the_hub(folder, monkeypatch):
    def download(name, file):
        if name != "some/bert":
            raise LocalEntryNotFoundError("404")
        return folder / file

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert Checkpoint("some/bert").spec.pieces == tuple(PIECES)
    with pytest.raises(InputError, match="some/other is not a folder, and the Hugging Face hub gave no config"):
        Checkpoint("some/other")


def test_fewer_minutes_afford_fewer_layers(pairs, folder, monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 2)
    base = BertSizes(**CONFIG | {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12})
    profile = make_plan(pairs, {}).profile
    least, some, most = (affordable_layers(profile, base, 400, RunOptions(minutes=m)) for m in (0.1, 1, 60))
    assert 1 == least < some < most == 6
    with pytest.raises(InputError, match="more than the 3"):
        pgn_tf.PointerGenerator.from_pairs(pairs[:9], pretrained=folder, pretrained_layers=4)


@pytest.mark.slow
def test_a_run_and_its_export_hold_the_encoder_unchanged_and_need_nothing_else(folder, pairs, unseen_pairs, tmp_path):
    pgn_tf.train(pairs[:30], tmp_path / "run", pairs[30:50], pretrained=folder, pretrained_layers=2, **QUICK_RUN)
    original = opened(folder)[1].get_weights()
    shutil.rmtree(folder)
    model, texts = pgn_tf.load(tmp_path / "run"), [source for source, _ in unseen_pairs[:8]] + ["", "很快"]
    bert = model.network.pretrained.bert
    assert len(bert.blocks) == 2
    for now, before in zip(bert.get_weights(), original, strict=False):
        assert_allclose(now, before)

    model.export(tmp_path / "export" / "1")
    assert b"CaseFoldUTF8" not in (tmp_path / "export" / "1" / "saved_model.pb").read_bytes()
    export, scores = pgn_tf.load(tmp_path / "export"), [result.score for result in model.decode(texts)]
    assert [result.score for result in export.decode(texts, batch_size=3)] == pytest.approx(scores, abs=1e-4)
    model.compile()
    taught = -model.evaluate(model.dataset(unseen_pairs[:1]), return_dict=True, verbose=0)["log_likelihood"]
    assert -np.mean(export.score(unseen_pairs[:1])[0].log_probs) == pytest.approx(taught, abs=1e-2)

    assert_allclose(extended(model, pairs[300:320], {}, RunOptions()).network.pretrained.bert.pieces, bert.pieces)
    bert.pieces.assign(tf.zeros_like(bert.pieces))
    assert [result.score for result in model.decode(texts)] != pytest.approx(scores, abs=1e-3)
