"""JAX's side of the GPU check: runs the dumped programs, checks them against TensorFlow's results, and times them."""

import os
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.backend import get_compile_options

from benchmarks.common.workloads import Workload
from benchmarks.gpu.program import Arrays, Program, sample
from benchmarks.gpu.workloads import DefaultModel

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leaves PyTorch some of the GPU's memory
jax.config.update("jax_enable_x64", True)  # the optimizer counts its steps in int64
DEVICE = jax.devices()[0]
ON_GPU = DEVICE.platform == "gpu"
TIMED_RUNS = 20 if ON_GPU else 3


class Precision(NamedTuple):
    name: str
    tolerance: float  # of the relative error of each result
    same_share: float  # of the summaries; rounding can break a near tie the other way


FLOAT32 = Precision("float32", 1e-3, 0.9)
TF32 = Precision("TF32", 5e-2, 0.5)  # TensorFlow's default on a recent GPU: products keep 10 bits of each factor's 23


def replay(workload: Workload, folder: Path) -> bool:
    """Prints the figures, and tells whether all the results match."""
    training, search, matches = Program.load(folder / "training"), Program.load(folder / "search"), []
    for precision in [FLOAT32, TF32] if ON_GPU else [FLOAT32]:
        print(f"{folder.name} on {DEVICE.device_kind} in {precision.name}")
        results, seconds = run(training, precision)
        print(f"  training: {seconds * 1e3:.1f} ms a step")
        matches.append(check_training(training, results, precision))
        compare_with_torch(workload, training, precision, seconds)
        results, seconds = run(search, precision)
        print(f"  search: {seconds / workload.batch * 1e3:.2f} ms a text in {workload.batch}")
        matches.append(check_search(search, results, precision))
    return all(matches)


def run(program: Program, precision: Precision) -> tuple[Arrays, float]:
    """The results, and the seconds that they take once the inputs are on the device."""
    text = program.text.replace("HIGHEST", "DEFAULT") if precision is TF32 else program.text
    executable = DEVICE.client.compile_and_load(text, [DEVICE], get_compile_options(num_replicas=1, num_partitions=1))
    arguments = [jax.device_put(array, DEVICE) for array in program.arguments().values()]

    def copies() -> list[jax.Array]:  # a program overwrites the variables that it updates
        return jax.block_until_ready([argument.copy() for argument in arguments])

    def execute(*inputs: jax.Array) -> list[jax.Array]:
        return jax.block_until_ready(executable.execute(inputs))

    return dict(zip(program.outputs, map(np.asarray, execute(*copies())), strict=True)), median_seconds(execute, copies)


def median_seconds(call: Callable[..., Any], prepare: Callable[[], list[Any]] = list) -> float:
    """Of `call(*prepare())` after a warm-up, without the time to prepare."""
    seconds = []
    for _ in range(1 + TIMED_RUNS):
        arguments, began = prepare(), time.perf_counter()
        call(*arguments)
        seconds.append(time.perf_counter() - began)
    return median(seconds[1:])


def check_training(program: Program, results: Arrays, precision: Precision) -> bool:
    """A variable's error is relative to its update. Beside the variable itself, even no update would look right."""
    before = program.arguments()
    errors = {
        name: relative_error(sample(results[name]), sample(expected), sample(before[name]) if name in before else 0)
        for name, expected in program.outputs.items()
    }
    return verdict(errors, precision)


def check_search(program: Program, results: Arrays, precision: Precision) -> bool:
    """Enough summaries must be the same, and those must match at each step."""
    expected = program.outputs
    steps = np.s_[:, :, : expected["lengths"].min()]
    same = (results["tokens"] == expected["tokens"])[steps].all(2) & (results["lengths"] == expected["lengths"])
    print(f"    {same.sum()} of {same.size} summaries are the same")
    errors = {"scores": relative_error(results["scores"][same], expected["scores"][same])}
    for name in ("log_probs", "gates", "attention"):
        errors[name] = relative_error(results[name][steps][same], expected[name][steps][same])
    return verdict(errors, precision, also=same.mean() >= precision.same_share)


def relative_error(actual: np.ndarray, expected: np.ndarray, origin: np.ndarray | int = 0) -> float:
    """In the Euclidean norm. The last bit is forgiven, as some updates are hardly larger."""
    excess = np.maximum(np.abs(actual - expected) - np.abs(np.spacing(expected)), 0)
    return float(np.linalg.norm(excess) / (np.linalg.norm(expected - origin) or 1))


def verdict(errors: dict[str, float], precision: Precision, also: bool = True) -> bool:
    worst = list(errors)[np.argmax(list(errors.values()))]  # unlike max, argmax picks a NaN
    matches = also and errors[worst] <= precision.tolerance
    print(f"    {'matches' if matches else 'DIFFERS FROM'} TensorFlow: largest error {errors[worst]:.1e}, in {worst}")
    return matches


def compare_with_torch(workload: Workload, training: Program, precision: Precision, our_seconds: float) -> None:
    if isinstance(workload, DefaultModel) or not find_spec("torch"):
        return
    from benchmarks.gpu import torch_model

    if ON_GPU and not torch_model.torch.cuda.is_available():
        print("    PyTorch is not timed: it sees no GPU")
        return
    source, target = training.inputs["source"], training.inputs["target"]
    seconds = median_seconds(torch_model.training_step(workload.vocabulary, source, target, ON_GPU, precision is TF32))
    print(f"    PyTorch: {seconds * 1e3:.1f} ms a step, {seconds / our_seconds:.2f} times as long")
