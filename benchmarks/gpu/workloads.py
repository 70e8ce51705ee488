"""The sizes that the GPU check runs: the speed comparison's, and the model that `pgn-tf train` makes by default."""

from typing import Any

from benchmarks.common import workloads


class DefaultModel(workloads.Workload):
    def settings(self) -> dict[str, Any]:
        """XLA draws other random numbers than TensorFlow's kernels, so there is no dropout."""
        shared = {"words", "max_source_length", "max_target_length", "batch_size", "min_length", "max_length"}
        settings = {name: value for name, value in super().settings().items() if name in shared}
        return settings | {"generator_size": 2048, "dropout": 0.0}


WORKLOADS = workloads.WORKLOADS | {"default": DefaultModel(vocabulary=13_000, source=128, target=12, batch=32)}
