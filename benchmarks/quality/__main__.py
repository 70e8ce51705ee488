"""ROUGE against minutes of training, beside a tuned OpenNMT-py 2.3.0, for equal wall time on one machine.

Each run leaves its test summaries in the output folder and is not made again, so a comparison can be added to.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure

import pgn_tf
from benchmarks.common.processes import add_peer_options, measure, peer_python

SIDES = {"ours": "pgn_tf", "peer": "OpenNMT-py, tuned"}
KINDS = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeLsum": "ROUGE-Lsum"}


def command(*arguments: object) -> bytes:
    return subprocess.check_output([sys.executable, "-m", "pgn_tf", *map(str, arguments)])


def run_ours(out: Path, seed: int, minutes: str) -> None:
    """Our clock starts with the command, so it includes start-up, tracing and tuning."""
    run, began = out / f"run-{seed}-{minutes}", time.monotonic()
    command(
        "train", out / "train.jsonl", "--dev", out / "dev.jsonl", "--out", run, "--minutes", minutes, "--seed", seed
    )
    print(f"{run.name} took {time.monotonic() - began:.0f} s.", file=sys.stderr)
    (out / f"ours-{seed}-{minutes}.txt").write_bytes(command("summarize", run, out / "test.jsonl"))


def scored(out: Path) -> list[dict[str, Any]]:
    references, rows = [target for _, target in pgn_tf.read_pairs(out / "test.jsonl")], []
    for file in sorted(out.glob("*-*-*.txt")):
        side, seed, minutes = file.stem.split("-")
        summaries = file.read_text(encoding="utf-8").removesuffix("\n").split("\n")
        rouge = pgn_tf.evaluate(summaries, references).rouge
        rows.append({"side": side, "seed": int(seed), "minutes": float(minutes), **rouge})
    return rows


def draw(rows: list[dict[str, Any]], title: str, path: Path) -> None:
    figure = Figure(figsize=(10, 3), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for axes, (kind, label) in zip(figure.subplots(1, len(KINDS)), KINDS.items(), strict=True):
        for side, name in SIDES.items():
            own = [row for row in rows if row["side"] == side]
            minutes = sorted({row["minutes"] for row in own})
            means = [fmean(row[kind] for row in own if row["minutes"] == budget) for budget in minutes]
            axes.plot(minutes, means, "o-", label=name)
        axes.set(xlabel="minutes of training", ylabel=label, xlim=(0, None))
    axes.legend()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with train.*, dev.* and test.*")
    parser.add_argument("--out", type=Path, required=True, help="gets the runs, quality.json and quality.png")
    parser.add_argument("--minutes", nargs="+", default=["2", "10"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    add_peer_options(parser)
    parser.add_argument("--peer-min-length", type=int, default=0, help="45 suits news highlights")
    arguments = parser.parse_args()
    out = arguments.out.resolve()
    for split in ("train", "dev", "test"):
        if not (out / f"{split}.jsonl").exists():
            files = sorted(arguments.corpus.glob(f"{split}.*")) or sys.exit(f"{arguments.corpus} has no {split}.*")
            command("convert", files[0], "--out", out / f"{split}.jsonl")

    for seed in arguments.seeds:
        for side in arguments.sides:
            missing = [minutes for minutes in arguments.minutes if not (out / f"{side}-{seed}-{minutes}.txt").exists()]
            if side == "ours":
                for minutes in missing:
                    run_ours(out, seed, minutes)
            elif missing:
                measure(
                    peer_python(arguments), "benchmarks.quality.peer", out, seed, arguments.peer_min_length, *missing
                )

    rows = scored(out)
    for row in rows:
        figures = " / ".join(f"{row[kind]:.2f}" for kind in KINDS)
        print(f"{SIDES[row['side']]:20}seed {row['seed']}{row['minutes']:6g} minutes  {figures}")
    (out / "quality.json").write_text(json.dumps(rows, indent=2) + "\n")
    draw(rows, arguments.corpus.resolve().name, out / "quality.png")


if __name__ == "__main__":
    main()
