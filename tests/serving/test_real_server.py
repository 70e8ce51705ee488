"""TensorFlow Serving itself, started with the files in serving/, must answer as the export does in this process.

The same checks run against `pgn-tf serve`, so that they are exercised where the real server is not installed.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from pgn_tf import Client
from tests.serving.rest import call

pytestmark = pytest.mark.slow

SERVING = Path(__file__).parents[2] / "serving"
CLIENTS = 16
START_SECONDS = 180


def has_docker():
    checks = (["docker", "info"], ["docker", "compose", "version"])
    return shutil.which("docker") and not any(subprocess.run(check, capture_output=True).returncode for check in checks)


def binary_command(models, grpc_port, rest_port):
    """The flags of compose.yaml, with this machine's paths and ports in place of the container's."""
    config = shutil.copytree(SERVING / "config", models.parent / "config")
    (config / "models.config").write_text((config / "models.config").read_text().replace('"/models', f'"{models}'))
    flags = yaml.safe_load((SERVING / "compose.yaml").read_text())["services"]["serving"]["command"]
    changes = {"=/config": f"={config}", "=8500": f"={grpc_port}", "=8501": f"={rest_port}"}
    return ["tensorflow_model_server", *(re.sub("|".join(changes), lambda m: changes[m[0]], flag) for flag in flags)]


@pytest.fixture(scope="module", params=["tensorflow-serving", "pgn-tf-serve"])
def addresses(request, tmp_path_factory):
    is_real = request.param == "tensorflow-serving"
    if is_real and not shutil.which("tensorflow_model_server") and not has_docker():
        pytest.skip("needs tensorflow_model_server on PATH, or a running Docker engine with Compose")
    models = tmp_path_factory.mktemp("server") / "models"
    shutil.copytree(request.getfixturevalue("folder"), models / "pgn" / "1")
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        grpc_port, rest_port = (str(each.getsockname()[1]) for each in (first, second))

    with ExitStack() as stack:
        if is_real and not shutil.which("tensorflow_model_server"):
            compose = [
                "docker",
                "compose",
                f"--file={SERVING / 'compose.yaml'}",
                f"--project-name=pgn-test-{grpc_port}",
            ]
            settings = os.environ | {"MODELS": str(models), "GRPC_PORT": grpc_port, "REST_PORT": rest_port}
            stack.callback(subprocess.run, [*compose, "down"], env=settings)
            subprocess.run([*compose, "up", "--detach"], env=settings, check=True)
        else:
            ours = [
                sys.executable,
                "-m",
                "pgn_tf",
                "serve",
                models / "pgn",
                "--port",
                grpc_port,
                "--rest-port",
                rest_port,
            ]
            process = stack.enter_context(
                subprocess.Popen(binary_command(models, grpc_port, rest_port) if is_real else ours)
            )
            stack.callback(process.terminate)
        with Client(f"127.0.0.1:{grpc_port}", "pgn") as client:
            client.wait_until_ready(START_SECONDS)
            client.summarize(["The REST port opens a moment after this one."])
        yield f"127.0.0.1:{grpc_port}", f"127.0.0.1:{rest_port}"


def test_sixteen_clients_get_the_local_answers_over_grpc_and_rest(addresses, export, texts):
    texts = [*texts[:20], "", "ＴＯＲＶＥＸ opened a ﬁne Straße in Orléans for $1,200.50.", "本文不讨论GPU的价格。"]
    expected = export.decode(texts)

    def over_grpc(options):
        with Client(addresses[0], "pgn") as client:
            return [(r.summary, r.status, r.confidence) for r in client.decode(texts, batch_size=3, **options)]

    def over_rest():
        rows = [call(addresses[1], "pgn:predict", {"instances": [text]})[1]["predictions"][0] for text in texts]
        return [(row["summary"], row["status"], row["confidence"]) for row in rows]

    # One client asks for other options, and its rows share the server's batches with everyone's.
    with ThreadPoolExecutor(CLIENTS) as pool:
        short = pool.submit(over_grpc, {"max_length": 2})
        usual = [pool.submit(over_rest) if number % 2 else pool.submit(over_grpc, {}) for number in range(CLIENTS - 1)]
    for answer, results in [(short, export.decode(texts, max_length=2)), *((each, expected) for each in usual)]:
        assert answer.result() == [(r.summary, r.status, pytest.approx(r.confidence, abs=1e-3)) for r in results]


def test_rest_gives_columns_status_metadata_and_errors(addresses, export, texts):
    _, reply = call(addresses[1], "pgn:predict", {"inputs": {"text": texts[:3]}})
    assert reply["outputs"]["summary"] == export.summarize(texts[:3])
    assert call(addresses[1], "pgn")[1]["model_version_status"][0]["state"] == "AVAILABLE"
    assert set(export.signatures) <= set(
        call(addresses[1], "pgn/metadata")[1]["metadata"]["signature_def"]["signature_def"]
    )
    for path, body, status in [("other:predict", {"instances": ["a"]}, 404), ("pgn:predict", {"instances": [1]}, 400)]:
        found, reply = call(addresses[1], path, body)
        assert (found, list(reply)) == (status, ["error"])
