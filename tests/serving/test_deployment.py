"""The files in serving/, checked by the tools that read them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from pgn_tf.interface.batches import BATCH_SIZE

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


def test_the_guides_labels_never_point_at_a_version_that_is_not_loaded_yet():
    loaded = {1}
    for snippet in re.findall("```textproto\n(.*?)```", (ROOT / "docs/serving.md").read_text(), re.DOTALL):
        model = text_format.Parse(snippet, ModelServerConfig().model_config_list.config.add())
        versions = set(model.model_version_policy.specific.versions)
        assert set(model.version_labels.values()) <= loaded & versions
        loaded = versions
    assert dict(model.version_labels) == {"stable": 1, "canary": 2}


def test_the_servers_have_xla_and_threads_enough_to_fill_their_batches():
    batching = parsed("batching.config", "BatchingParameters")
    (container,) = yaml.safe_load((SERVING / "kubernetes/cpu/deployment.yaml").read_text())["spec"]["template"]["spec"][
        "containers"
    ]
    for flags in (
        container["args"],
        yaml.safe_load((SERVING / "compose.yaml").read_text())["services"]["serving"]["command"],
    ):
        values = dict(flag.partition("=")[::2] for flag in flags)
        assert "--xla_cpu_compilation_enabled" in values
        assert (
            min(int(values["--grpc_max_threads"]), int(values["--rest_api_num_threads"]))
            >= 2 * batching.max_batch_size.value
        )


@pytest.mark.skipif(sys.platform != "linux", reason="the pod's commands are those of Linux")
def test_the_upload_script_gives_a_version_its_number_only_when_it_is_whole(tmp_path):
    """A stand-in for kubectl runs the pod's commands in a local folder."""
    (tmp_path / "kubectl").write_text(f"""#!/bin/bash
set -- "${{@//\\/models/{tmp_path}/volume}}"
case $1 in
  exec) "${{@:4}}" ;;
  cp) cp -r "$2" "${{3#*:}}" && test ! -e {tmp_path}/volume/pgn/7 ;;
esac""")
    (tmp_path / "kubectl").chmod(0o755)
    (tmp_path / "7").mkdir()
    (tmp_path / "7" / "saved_model.pb").write_text("graph")
    command = ["env", f"PATH={tmp_path}:{os.environ['PATH']}", SERVING / "kubernetes" / "upload.sh", tmp_path / "7"]
    subprocess.run(command, check=True)
    assert [path.name for path in (tmp_path / "volume" / "pgn").rglob("*")] == ["7", "saved_model.pb"]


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


@pytest.mark.parametrize("name", ["cpu/volume", "cpu/deployment", "cpu/service", "cpu/autoscaler", "upload-pod"])
def test_a_manifest_fits_the_kubernetes_schema(name):
    manifest = yaml.safe_load((SERVING / "kubernetes" / f"{name}.yaml").read_text())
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
    if device == "gpu":
        assert manifests["Deployment"]["spec"]["strategy"]["rollingUpdate"] == {"maxSurge": 0, "maxUnavailable": 1}
    assert manifests["Service"]["spec"]["type"] == "ClusterIP"
