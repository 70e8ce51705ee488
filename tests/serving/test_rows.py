"""The server's batching puts the rows of different callers together, so no row may disturb another."""

import os
import random

import numpy as np
import pytest

from pgn_tf.interface.signatures import UNSET

AWKWARD_ROWS = int(os.environ.get("PGN_TF_AWKWARD_ROWS", 200))
BATCH = 50

PIECES = [
    *(b"\xff", b"\xc0\xaf", b"\xe4\xb8", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\x00", b"\r\n", b"\t", b" "),
    *(b"[UNK]", b"[STOP]", b"[PAD]", b"<s>", b"</script>", b"\\1", b"hired", b"Storm", b"3.5%", b"."),
    *map(
        str.encode, ["👩‍👩‍👧", "🇪🇪", "مرحبا", "שלום", "\u202e", "e\u0301\u0301", "\u0301", "\ufeff", "\u3000", "\u00ad"]
    ),
    *map(str.encode, ["稀疏矩阵。", "ｶﾞ", "ß", "İ", "\ufdfa", "\u2028", "\u0085", "\uffff", "\U0010ffff", "\u200d"]),
]
OUT_OF_RANGE = {
    "beam_size": [0, 17, -2, 2**31 - 1],
    "n_best": [0, 17, -(2**31)],
    "min_length": [257, -2, 2**31 - 1],
    "max_length": [0, 257, 2**31 - 1],
    "length_penalty": [np.nan, np.inf, -0.5, 11],
    "coverage_penalty": [np.nan, -np.inf, 1e30],
    "omission_penalty": [np.nan, -0.5, 1e30],
    "no_repeat_ngram": [-2, 2**31 - 1],
    "banned_words": [b"x" * 16_385],
    "prefix": [b"x" * 16_385, b"x " * 257],
}


def run(export, rows):
    """Each row is a text and the options that it sets."""
    inputs = {
        name: np.array([row.get(name, unset.item()) for row in rows], unset.dtype) for name, unset in UNSET.items()
    }
    return export.run_signature("attention", inputs | {"text": np.array([row["text"] for row in rows], object)})


def assert_row_equals(outputs, row, alone):
    for name, (expected,) in alone.items():
        if outputs[name].dtype.kind == "f":
            np.testing.assert_allclose(outputs[name][row], expected, atol=1e-3, err_msg=name)
        else:
            assert np.array_equal(outputs[name][row], expected), name


def assert_fit_for_json(outputs):
    for name, values in outputs.items():
        if values.dtype == object:
            b" ".join(values.flat).decode()
        else:
            assert np.isfinite(values).all(), name


def awkward_text(chance):
    kind = chance.random()
    if kind < 0.02:
        piece = chance.choice(PIECES)
        return piece * (2**20 // len(piece))
    if kind < 0.2:
        return chance.randbytes(chance.randrange(200))
    return b"".join(chance.choices(PIECES, k=chance.randrange(30)))


def test_each_row_gets_what_it_gets_alone(export, texts):
    options = [
        {},
        {"beam_size": 1},
        {"beam_size": 16, "n_best": 16},
        {"max_length": 2},
        {"min_length": 12, "max_length": 14, "no_repeat_ngram": 1},
        {"n_best": 4, "length_penalty": 2.0},
        {"n_best": 4, "coverage_penalty": 5.0, "min_length": 8},
        {"banned_words": b"hires\nleaves\nexpands to\nreports\nStorm"},
        {"prefix": b"Storm closes"},
        {"beam_size": 2, "n_best": 3},
    ]
    rows = [{"text": text.encode(), **chosen} for text in texts[:2] for chosen in options]
    together = run(export, rows)
    for index, row in enumerate(rows):
        assert_row_equals(together, index, run(export, [row]))
    assert together["n_best_count"][:3].tolist() == [1, 1, 16]
    assert together["token_count"][3] <= 2 and together["token_count"][4] >= 12
    assert together["summary"][7] != together["summary"][0]
    assert together["summary"][8].startswith(b"Storm closes")


def test_each_row_gets_a_status(export, texts):
    bad = [{"text": texts[0], name: value} for name, values in OUT_OF_RANGE.items() for value in values]
    outputs = run(export, [{"text": texts[0]}, {"text": " \u3000\n"}, {"text": b"word " * 10_000_000}, *bad])
    assert outputs["status"].tolist() == [b"ok", b"empty", b"source_cut"] + [b"invalid_option"] * len(bad)
    assert [bool(summary) for summary in outputs["summary"]] == [True, False, True] + [False] * len(bad)
    assert_fit_for_json(outputs)


@pytest.mark.parametrize("seed", range(AWKWARD_ROWS // BATCH))
def test_awkward_rows_get_clean_answers_and_leave_their_neighbour_alone(export, texts, seed):
    chance = random.Random(seed)
    rows = [{"text": awkward_text(chance)} for _ in range(BATCH)]
    for row in chance.sample(rows, BATCH // 5):
        name = chance.choice(list(OUT_OF_RANGE))
        row[name] = chance.choice(OUT_OF_RANGE[name])
    for row in chance.sample(rows, BATCH // 5):
        row[chance.choice(["prefix", "banned_words"])] = awkward_text(chance)[:40]
    neighbour, place = {"text": chance.choice(texts)}, chance.randrange(BATCH)
    rows.insert(place, neighbour)

    outputs = run(export, rows)
    assert_fit_for_json(outputs)
    assert_row_equals(outputs, place, run(export, [neighbour]))
    sources = np.array([row["text"] for row in rows], object)
    assert_fit_for_json(export.run_signature("score", {"text": sources, "target": sources[::-1]}))
