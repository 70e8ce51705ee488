"""A dumped program, as both TensorFlow's side and JAX's know it."""

import json
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

Arrays = dict[str, np.ndarray]

SAMPLE_SIZE = 65_521  # a prime, so that a sample does not keep to a few columns of a matrix


class Seeded(NamedTuple):
    """Stands in for a variable that is too large to store."""

    seed: int
    mean: float
    deviation: float
    shape: tuple[int, ...]

    def array(self) -> np.ndarray:
        # Unlike default_rng, RandomState gives the same numbers in every version of NumPy.
        return np.random.RandomState(self.seed).normal(self.mean, self.deviation, self.shape).astype(np.float32)


class Program(NamedTuple):
    text: str  # StableHLO
    inputs: dict[str, np.ndarray | Seeded]  # in the program's order
    outputs: Arrays  # TensorFlow's, in the program's order; an updated variable is a `sample`, named as its input

    def arguments(self) -> Arrays:
        return {name: value.array() if isinstance(value, Seeded) else value for name, value in self.inputs.items()}

    def save(self, path: Path) -> None:
        """Seeds go in as JSON, so that loading needs no pickle."""
        inputs = {name: json.dumps(v) if isinstance(v, Seeded) else v for name, v in self.inputs.items()}
        path.mkdir(parents=True, exist_ok=True)
        (path / "program.mlir").write_text(self.text)
        np.savez_compressed(path / "inputs.npz", **inputs)
        np.savez_compressed(path / "outputs.npz", **self.outputs)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path / "inputs.npz") as stored, np.load(path / "outputs.npz") as outputs:
            inputs = {name: Seeded(*json.loads(v.item())) if v.dtype.kind == "U" else v for name, v in stored.items()}
            return cls((path / "program.mlir").read_text(), inputs, dict(outputs))


def sample(array: np.ndarray) -> np.ndarray:
    """Evenly spaced elements, or all those of a small array."""
    count = min(array.size, SAMPLE_SIZE)
    return array.take(np.arange(count) * array.size // count)
