"""The local server's REST port, against the JSON that TensorFlow Serving documents."""

import http.client
import json
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from pgn_tf.interface.signatures import UNSET
from pgn_tf.serving.dispatch import MOST_REQUEST_BYTES
from tests.serving.rest import call

OPTIONS = {name: "" if unset.dtype == object else -1 for name, unset in UNSET.items()}


def test_rows_and_columns_with_and_without_names_give_the_exports_answers(server, export, texts):
    texts = [texts[0], '稀疏 "矩阵"']
    expected = [
        {"summary": r.summary, "score": r.score, "status": r.status, "confidence": r.confidence}
        for r in export.decode(texts)
    ]
    for rows in (texts, [{"text": text} for text in texts]):
        assert call(server.rest_address, "news:predict", {"instances": rows}) == (200, {"predictions": expected})
    columns = {name: [row[name] for row in expected] for name in expected[0]}
    for inputs in (texts, {"text": texts}):
        assert call(server.rest_address, "news/versions/1:predict", {"inputs": inputs}) == (200, {"outputs": columns})


def test_base64_and_invalid_utf8_are_read(server):
    bodies = [{"instances": ["A storm"]}, {"instances": [{"b64": "QSBzdG9ybQ=="}]}, b'{"instances": ["A\xff storm"]}']
    first, *others = (call(server.rest_address, "news:predict", body) for body in bodies)
    assert first[0] == 200 and others == [first, first]


def test_status_and_metadata(server):
    status = {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    assert call(server.rest_address, "news") == (200, {"model_version_status": [status]})
    _, reply = call(server.rest_address, "news/metadata")
    assert reply["model_spec"] == {"name": "news", "signature_name": "", "version": "1"}
    text = reply["metadata"]["signature_def"]["signature_def"]["serving_default"]["inputs"]["text"]
    assert (text["dtype"], text["tensor_shape"]["dim"]) == ("DT_STRING", [{"size": "-1", "name": ""}])


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("other:predict", {"instances": ["a"]}, 404),
        ("news/versions/2", None, 404),
        ("news/labels/stable:predict", {"instances": ["a"]}, 400),
        ("news:classify", {"instances": ["a"]}, 400),
        ("news:predict", None, 400),
        *(
            ("news:predict", body, 400)
            for body in [
                *(b"", b"{", b"[" * 100_000, [], {}, {"instances": []}, {"instances": "a"}, {"inputs": "a"}),
                *({"instances": [value]} for value in (1, None, ["a"], {"texts": "a"}, {"b64": "?"}, {"b64": 1})),
                {"instances": ["a"], "inputs": ["a"]},
                {"instances": [{"text": "a"}, "b"]},
                {"signature_name": "other", "instances": ["a"]},
                {"signature_name": "n_best", "instances": ["a"]},
                {"signature_name": "score", "inputs": {"text": ["a"]}},
                {"signature_name": "score", "inputs": {"text": ["a"], "target": ["a", "b"]}},
                *(
                    {"signature_name": "n_best", "instances": [{"text": "a", **OPTIONS, "beam_size": value}]}
                    for value in (1.5, "2", True, 2**40)
                ),
            ]
        ),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_wrong_call_gets_its_status_and_a_message(server, path, body, status):
    found, reply = call(server.rest_address, path, body)
    assert (found, list(reply)) == (status, ["error"])


def test_a_body_over_the_limit_is_refused_before_it_is_sent(server):
    with closing(http.client.HTTPConnection(server.rest_address, timeout=30)) as connection:
        connection.request("POST", "/v1/models/news:predict", headers={"Content-Length": MOST_REQUEST_BYTES + 1})
        response = connection.getresponse()
        assert (response.status, "limit" in json.load(response)["error"]) == (413, True)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_example_script(server):
    script = Path(__file__).parents[2] / "serving" / "examples" / "rest.sh"
    url, no_proxy = f"http://{server.rest_address}/v1/models/news", ["env", "no_proxy=127.0.0.1"]
    lines = subprocess.check_output([*no_proxy, "sh", script, url]).splitlines()
    (plain,), (three,) = (json.loads(line)["predictions"] for line in lines)
    assert (plain["status"], three["status"], three["n_best_count"]) == ("ok", "ok", 3)
