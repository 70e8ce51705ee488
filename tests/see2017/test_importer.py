import json

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import pgn_tf
from pgn_tf import InputError
from pgn_tf.loading import load_keras_model
from pgn_tf.see2017.importer import import_checkpoint
from tests.reference import sigmoid, softmax

WORDS, EMBEDDING, HIDDEN = ["a", "b", "B", "c."], 3, 5
DECODER = "decoder/attention_decoder/"


def write_checkpoint(folder, pointer=True, coverage=True):
    e, h, size = EMBEDDING, HIDDEN, 4 + len(WORDS)
    shapes = {"embedding/embedding": (size, e), "output_projection/w": (h, size), "output_projection/v": (size,)}
    shapes |= {DECODER + "W_h": (1, 1, 2 * h, 2 * h), DECODER + "v": (2 * h,)}
    for state in "ch":
        shapes |= {f"reduce_final_st/w_reduce_{state}": (2 * h, h), f"reduce_final_st/bias_reduce_{state}": (h,)}
    for scope in ("encoder/bidirectional_rnn/fw/", "encoder/bidirectional_rnn/bw/", DECODER):
        shapes |= {scope + "lstm_cell/kernel": (e + h, 4 * h), scope + "lstm_cell/bias": (4 * h,)}
    linears = {"": (e + 2 * h, e), "Attention/": (2 * h, 2 * h), "AttnOutputProjection/": (3 * h, h)}
    for scope, shape in (linears | ({"calculate_pgen/": (4 * h + e, 1)} if pointer else {})).items():
        shapes |= {f"{DECODER}{scope}Linear/Matrix": shape, f"{DECODER}{scope}Linear/Bias": shape[1:]}
    if coverage:
        shapes[DECODER + "coverage/w_c"] = (1, 1, 1, 2 * h)

    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.6, shape).astype("float32") for name, shape in shapes.items()}
    saved = weights | {f"{name}/Adagrad": np.full(shape, 7, "float32") for name, shape in shapes.items()}
    names = [f"seq2seq/{name}" for name in saved]
    tf.raw_ops.SaveV2(
        prefix=str(folder / "model.ckpt-9"),
        tensor_names=names,
        shape_and_slices=[""] * len(names),
        tensors=[*saved.values()],
    )
    (folder / "vocab").write_text("".join(f"{word} 5\n" for word in [*WORDS, "beyond"]))
    return weights


def log_probs_in_2017(w, source, target):
    """The 2017 model on the checkpoint's own variables. Ids from 8 on are unknown words of the source."""

    def lstm(scope, x, c, h):
        i, j, f, o = np.split(np.r_[x, h] @ w[scope + "lstm_cell/kernel"] + w[scope + "lstm_cell/bias"], 4)
        c = c * sigmoid(f + 1) + sigmoid(i) * np.tanh(j)
        return c, np.tanh(c) * sigmoid(o)

    def linear(scope, *parts):
        return np.concatenate(parts) @ w[f"{DECODER}{scope}Linear/Matrix"] + w[f"{DECODER}{scope}Linear/Bias"]

    def embed(tokens):
        return w["embedding/embedding"][[token * (token < 8) for token in tokens]]

    forward, backward = [(np.zeros(HIDDEN),) * 2], [(np.zeros(HIDDEN),) * 2]
    for early, late in zip(embed(source), embed(source[::-1]), strict=True):
        forward.append(lstm("encoder/bidirectional_rnn/fw/", early, *forward[-1]))
        backward.append(lstm("encoder/bidirectional_rnn/bw/", late, *backward[-1]))
    states = np.array([np.r_[f[1], b[1]] for f, b in zip(forward[1:], backward[:0:-1], strict=True)])
    c, h = (
        np.maximum(np.r_[f, b] @ w[f"reduce_final_st/w_reduce_{s}"] + w[f"reduce_final_st/bias_reduce_{s}"], 0)
        for s, f, b in zip("ch", forward[-1], backward[-1], strict=True)
    )
    context, covered = np.zeros(2 * HIDDEN), np.zeros(len(source))
    for y, token in zip(embed([2, *target]), target, strict=False):
        x = linear("", y, context)
        c, h = lstm(DECODER, x, c, h)
        inside = states @ w[DECODER + "W_h"][0, 0] + linear("Attention/", c, h)
        a = softmax(np.tanh(inside + np.outer(covered, w.get(DECODER + "coverage/w_c", 0))) @ w[DECODER + "v"])
        context, covered = a @ states, covered + a
        p_voc = softmax(
            linear("AttnOutputProjection/", h, context) @ w["output_projection/w"] + w["output_projection/v"]
        )
        p_gen = sigmoid(linear("calculate_pgen/", context, c, h, x))[0] if any("pgen" in name for name in w) else 1
        yield np.log(p_gen * np.r_[p_voc, 0][token] + (1 - p_gen) * a[np.equal(source, token)].sum())


@pytest.mark.parametrize(("pointer", "coverage"), [(True, True), (True, False), (False, False)])
def test_an_imported_model_computes_what_the_2017_code_does(tmp_path, pointer, coverage):
    weights = write_checkpoint(tmp_path, pointer, coverage)
    notes = import_checkpoint(tmp_path / "model.ckpt-9", tmp_path / "vocab", tmp_path / "run")
    model = pgn_tf.load(tmp_path / "run")
    assert "whitespace" in notes[1]
    assert (model.config.pointer, model.config.coverage) == (pointer, coverage)
    (scored,) = model.score([("beyond B c. beyond a", "c. beyond b zzz B")])
    expected = log_probs_in_2017(weights, [8, 6, 7, 8, 4], [7, 8 * pointer, 5, 0, 6, 3])
    assert_allclose(scored.log_probs, list(expected), atol=1e-5)


def test_an_imported_run_trains_on_with_its_accumulators_and_gains_coverage(tmp_path):
    write_checkpoint(tmp_path, coverage=False)
    import_checkpoint(tmp_path / "model.ckpt-9.index", tmp_path / "vocab", tmp_path / "run")
    pgn_tf.train(
        [("a b x", "x a")] * 5, tmp_path / "run", steps=3, coverage=True, batch_size=2, quiet=True, tensorboard=False
    )
    model = load_keras_model(tmp_path / "run", compile=True)
    assert model.network.cell.attention.w_c.numpy().any()
    assert sum(sums.numpy().min() < 7 for sums in model.optimizer.variables[2:]) == 1  # w_c is new


def test_a_mismatch_is_named_and_nothing_is_written(tmp_path):
    write_checkpoint(tmp_path)
    (tmp_path / "short").write_text("a 5\n")
    foreign = tf.train.Checkpoint(v=tf.Variable(1.0)).write(tmp_path / "foreign")
    for prefix, vocab, message in [
        ("model.ckpt-9", "short", "has 1 words.*needs 4"),
        (foreign, "vocab", "no seq2seq/embedding"),
        ("absent", "vocab", "not a TensorFlow checkpoint"),
    ]:
        with pytest.raises(InputError, match=message):
            import_checkpoint(tmp_path / prefix, tmp_path / vocab, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_checkpoint_of_the_2017_code_reproduces_its_outputs(shared_data, tmp_path):
    folder = shared_data / "see2017_checkpoint"
    expected = json.loads((folder / "expected.json").read_text())
    import_checkpoint(folder / "model.ckpt-1500", folder / "vocab", tmp_path / "run")
    model = pgn_tf.load(tmp_path / "run")
    pairs = [(example["source"], example["target"]) for example in expected["examples"]]
    for example, scored in zip(expected["examples"], model.score(pairs), strict=True):
        steps = len(example["log_probs"])
        assert scored.tokens[:steps] == example["target_tokens"]
        assert_allclose(scored.log_probs[:steps], example["log_probs"], atol=1e-4)
        assert_allclose(scored.p_gen[:steps], example["p_gen"], atol=1e-4)
        (forced,) = model.decode([example["source"]], detail="attention", prefix=example["target"])
        assert_allclose(forced.attention[:steps], example["attention"], atol=1e-4)

    model.config = model.config.replace(max_target_length=expected["flags"]["max_dec_steps"])
    model.compile()
    logs = model.evaluate(model.dataset(pairs), return_dict=True, verbose=0)
    assert_allclose(
        [-logs["log_likelihood"], logs["coverage_loss"]], [expected["loss"], expected["coverage_loss"]], atol=1e-4
    )
