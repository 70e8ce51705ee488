"""The files in serving/, checked by the tools that read them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from pgn_tf.interface.summarizer import BATCH_SIZE

ROOT = Path(__file__).parents[2]
SERVING = ROOT / "serving"
KUBERNETES = "1.33"

# tensorflow-serving-api lacks these messages. These are the fields that we use, as the server's .proto files have them.
INT64 = {"type_name": ".google.protobuf.Int64Value"}
MESSAGES = {
    "BatchingParameters": dict.fromkeys(
        ["max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads"], INT64
    ),
    "PrometheusConfig": {"enable": {"type": "TYPE_BOOL"}, "path": {"type": "TYPE_STRING"}},
    "MonitoringConfig": {"prometheus_config": {"type_name": ".PrometheusConfig"}},
}


def parsed(config, message):
    file = descriptor_pb2.FileDescriptorProto(name="server.proto", dependency=[wrappers_pb2.DESCRIPTOR.name])
    for name, fields in MESSAGES.items():
        numbered = enumerate(fields.items(), 1)
        file.message_type.add(name=name, field=[{"name": key, "number": n, **kind} for n, (key, kind) in numbered])
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(message))
    return text_format.Parse((SERVING / "config" / config).read_text(), kind())


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def assert_starts_the_server(image, arguments, gpu):
    assert re.fullmatch(r"tensorflow/serving:\d+\.\d+\.\d+" + "-gpu" * gpu, image)
    named = {path for argument in arguments for path in re.findall("=/config/(.+)", argument)}
    assert named == {path.name for path in SERVING.glob("config/*.config")}


def test_the_server_configs_parse():
    (model,) = text_format.Parse(
        (SERVING / "config/models.config").read_text(), ModelServerConfig()
    ).model_config_list.config
    assert (model.name, model.base_path) == ("pgn", "/models/pgn")
    assert parsed("batching.config", "BatchingParameters").max_batch_size.value >= BATCH_SIZE
    assert parsed("monitoring.config", "MonitoringConfig").prometheus_config.enable


def test_the_guides_version_policy_parses():
    (snippet,) = re.findall("```textproto\n(.*?)```", (ROOT / "docs/serving.md").read_text(), re.DOTALL)
    model = text_format.Parse(snippet, ModelServerConfig().model_config_list.config.add())
    assert set(model.version_labels.values()) <= set(model.model_version_policy.specific.versions)


def test_the_rest_example_sends_every_input(export):
    bodies = [json.loads(body) for body in re.findall("--data '([^']*)'", (SERVING / "examples/rest.sh").read_text())]
    assert len(bodies) == 2
    for body in bodies:
        name, (row,) = body.get("signature_name", "serving_default"), body["instances"]
        assert set(row) == set(export.signatures[name].inputs)
        assert export.run_signature(name, {key: [value] for key, value in row.items()})["status"] == [b"ok"]


@pytest.mark.parametrize("gpu", [False, True])
def test_compose_accepts_its_files(gpu):
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(compose[0]) or subprocess.run([*compose, "version"], capture_output=True).returncode:
        pytest.skip("needs Docker Compose, though no Docker engine")
    files = ["compose.yaml", "compose.gpu.yaml"][: 1 + gpu]
    config = yaml.safe_load(output_of(*compose, *(f"--file={SERVING / name}" for name in files), "config"))
    (service,) = config["services"].values()
    assert_starts_the_server(service["image"], service["command"], gpu)
    assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}


@pytest.mark.parametrize("name", ["volume", "deployment", "service", "autoscaler"])
def test_a_manifest_fits_the_kubernetes_schema(name):
    manifest = yaml.safe_load((SERVING / "kubernetes" / "cpu" / f"{name}.yaml").read_text())
    kubernetes_validate.validate(manifest, KUBERNETES, strict=True)


@pytest.mark.skipif(not shutil.which("kubectl"), reason="needs kubectl, though no cluster")
@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_kustomize_builds_valid_manifests(device):
    built = yaml.safe_load_all(output_of("kubectl", "kustomize", SERVING / "kubernetes" / device))
    manifests = {manifest["kind"]: manifest for manifest in built}
    for manifest in manifests.values():
        kubernetes_validate.validate(manifest, KUBERNETES, strict=True)
    pod = manifests["Deployment"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert_starts_the_server(container["image"], container["args"], device == "gpu")
    assert {"name": manifests["ConfigMap"]["metadata"]["name"]} in [v.get("configMap") for v in pod["volumes"]]
    assert manifests["Service"]["spec"]["type"] == "ClusterIP"
