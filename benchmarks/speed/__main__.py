"""Training and decoding speed beside OpenNMT-py 2.3.0, on the same work, taking turns on one machine."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.common.processes import add_peer_options, measure, peer_python
from benchmarks.common.timing import seconds
from benchmarks.common.workloads import BEAM, DECODER, WORKLOADS, Workload


def floor(workload: Workload, texts: int) -> float:
    """Seconds for the generator's products alone, in NumPy. For one text, that is one read of the matrix a step."""
    rows = {0: workload.batch * workload.target, 1: 1}.get(texts, texts * BEAM)
    inputs, kernel = np.ones((rows, DECODER), np.float32), np.ones((DECODER, workload.vocabulary), np.float32)
    logits = inputs @ kernel
    product = seconds(lambda: np.matmul(inputs, kernel, out=logits), 5)
    return product * (workload.target / texts if texts else 3)  # a gradient takes two more


def row(workload: str, texts: int, peer: Path, scratch: Path, rounds: int) -> dict[str, Any]:
    sides = {"": (sys.executable, "benchmarks.speed.ours"), "peer_": (peer, "benchmarks.speed.peer")}
    runs: dict[str, list[dict[str, Any]]] = {side: [] for side in sides}
    for _ in range(rounds):
        for side, program in sides.items():
            runs[side].append(measure(*program, workload, scratch / f"{side}{workload}", texts))
    job = {0: "a training step", 1: "1 text"}.get(texts, f"a text in {texts}")
    return {
        "name": f"{workload}, {job}",
        **{f"{side}seconds": median(s for run in runs[side] for s in run["seconds"]) for side in sides},
        **{f"{side}peak_mb": round(median(run["peak_mb"] for run in runs[side])) for side in sides},
        "floor_seconds": floor(WORKLOADS[workload], texts),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the six rows here")
    parser.add_argument("--rounds", type=int, default=1, help="turns that each side takes at each row")
    add_peer_options(parser)
    arguments = parser.parse_args()
    peer, rows = peer_python(arguments), []
    jobs = [(name, 0) for name in WORKLOADS] + [(name, n) for name, work in WORKLOADS.items() for n in (1, work.batch)]
    print(f"{'':28}{'seconds':>9}{'peer':>9}{'ratio':>7}{'floor':>7}{'MB':>7}{'peer':>7}")
    with tempfile.TemporaryDirectory() as scratch:
        for workload, texts in jobs:
            rows.append(row(workload, texts, peer, Path(scratch), arguments.rounds))
            name, ours, theirs, our_peak, their_peak, least = rows[-1].values()
            ratios = f"{theirs / ours:7.2f}{least / ours:7.0%}"
            print(f"{name:28}{ours:9.4f}{theirs:9.4f}{ratios}{our_peak:7}{their_peak:7}", flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
