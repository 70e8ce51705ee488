"""ROUGE against minutes of training, beside OpenNMT-py 2.3.0 and t5-small, for equal wall time on one machine.

Each run leaves its test summaries in the output folder and is not made again, so a comparison can be added to.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean, median
from typing import Any

from matplotlib.figure import Figure

import pgn_tf
from benchmarks.common.processes import add_peer_options, measure, peer_python
from benchmarks.common.timing import TIMED_TEXTS, seconds

SIDES = {"ours": "pgn_tf", "pretrained": "pgn_tf --pretrained", "peer": "OpenNMT-py, tuned", "t5": "t5-small"}
KINDS = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeLsum": "ROUGE-Lsum"}


def command(*arguments: object) -> bytes:
    return subprocess.check_output([sys.executable, "-m", "pgn_tf", *map(str, arguments)])


def run_ours(out: Path, name: str, minutes: str, *flags: object) -> float:
    """Our clock starts with the command, so it includes start-up, tracing and tuning. Returns the time for a text."""
    run, began = out / name, time.monotonic()
    command("train", out / "train.jsonl", "--dev", out / "dev.jsonl", "--out", run, "--minutes", minutes, *flags)
    print(f"{name} took {time.monotonic() - began:.0f} s.", file=sys.stderr)
    model, sources = pgn_tf.load(run), [source for source, _ in pgn_tf.read_pairs(out / "test.jsonl")]
    lines = "".join(f"{result.summary}\n" for result in model.decode(sources, detail="summary"))
    (out / f"{name}.txt").write_text(lines, encoding="utf-8")
    return median(seconds(lambda s=source: model.decode([s], detail="summary"), 1) for source in sources[:TIMED_TEXTS])


def run_side(arguments: argparse.Namespace, out: Path, side: str, seed: int) -> None:
    missing = [minutes for minutes in arguments.minutes if not (out / f"{side}-{seed}-{minutes}.txt").exists()]
    if side == "peer":
        if missing:
            measure(peer_python(arguments), "benchmarks.quality.peer", out, seed, arguments.peer_min_length, *missing)
        return
    for minutes in missing:
        name = f"{side}-{seed}-{minutes}"
        if side == "t5":
            one_text = measure(peer_python(arguments), "benchmarks.quality.t5_peer", out, seed, minutes)
        else:
            encoder = ["--pretrained", arguments.pretrained] if side == "pretrained" else []
            one_text = run_ours(out, name, minutes, "--seed", seed, *encoder)
        (out / f"{name}.ms").write_text(f"{1000 * one_text:.1f}")


def scored(out: Path) -> list[dict[str, Any]]:
    (sources, references), rows = zip(*pgn_tf.read_pairs(out / "test.jsonl"), strict=True), []
    for file in sorted(out.glob("*-*-*.txt")):
        side, seed, minutes = file.stem.split("-")
        summaries = file.read_text(encoding="utf-8").removesuffix("\n").split("\n")
        evaluation, timing = pgn_tf.evaluate(summaries, references, sources=sources), file.with_suffix(".ms")
        others = {"unsupported": evaluation.unsupported["any"], "ms": timing.read_text() if timing.exists() else "?"}
        rows.append({"side": side, "seed": int(seed), "minutes": float(minutes), **evaluation.rouge, **others})
    return rows


def draw(rows: list[dict[str, Any]], title: str, path: Path) -> None:
    figure = Figure(figsize=(10, 3), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for axes, (kind, label) in zip(figure.subplots(1, len(KINDS)), KINDS.items(), strict=True):
        for side, name in SIDES.items():
            own = [row for row in rows if row["side"] == side]
            minutes = sorted({row["minutes"] for row in own})
            means = [fmean(row[kind] for row in own if row["minutes"] == budget) for budget in minutes]
            if own:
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
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=["ours", "peer"])
    parser.add_argument(
        "--pretrained", default="sentence-transformers/all-MiniLM-L6-v2", help="for the side of that name"
    )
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
            run_side(arguments, out, side, seed)

    rows = scored(out)
    for row in rows:
        figures = " / ".join(f"{row[kind]:.2f}" for kind in KINDS)
        figures += f"  {row['unsupported']:3} with a name or number not in the source  {row['ms']} ms for one text"
        print(f"{SIDES[row['side']]:20}seed {row['seed']}{row['minutes']:6g} minutes  {figures}")
    (out / "quality.json").write_text(json.dumps(rows, indent=2) + "\n")
    draw(rows, arguments.corpus.resolve().name, out / "quality.png")


if __name__ == "__main__":
    main()
