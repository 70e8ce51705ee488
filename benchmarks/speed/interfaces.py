"""Times a trained model through each interface: the command, Python, its export, gRPC and REST.

usage: python -m benchmarks.speed.interfaces MODEL DATA
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pgn_tf
from benchmarks.common.timing import print_row, seconds

COUNTS = (1, 100, 10_000)

Pairs = list[tuple[str, str]]


def command(model: str, pairs: Pairs, scratch: Path) -> str:
    file = scratch / "texts.jsonl"
    file.write_text("".join(json.dumps({"source": source}) + "\n" for source, _ in pairs))
    began, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-m", "pgn_tf", "summarize", model, file], **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{time.perf_counter() - began:.1f} ({usage.ru_maxrss / 1024:,.0f} MB)"


def by_count(name: str, job: Callable[[Pairs], object], pairs: Pairs, counts: tuple[int, ...] = COUNTS) -> None:
    print_row(name, *(seconds(partial(job, pairs[:count]), 5 if count <= 100 else 1) for count in counts))


def sources(pairs: Pairs) -> list[str]:
    return [source for source, _ in pairs]


def post(url: str, pairs: Pairs) -> object:
    with urllib.request.urlopen(url, json.dumps({"instances": sources(pairs)}).encode()) as reply:
        return json.load(reply)["predictions"]


def main(where: str, data: str, scratch: Path) -> None:
    pairs = list(itertools.islice(itertools.cycle(pgn_tf.read_pairs(data)), max(COUNTS)))
    print("Seconds for 1, 100 and 10,000 texts")
    # First, or the child process would count this one's TensorFlow as its own memory.
    print_row("pgn-tf summarize", *(command(where, pairs[:count], scratch) for count in COUNTS))

    model, page, first = pgn_tf.load(where), scratch / "page.html", sources(pairs[:1])
    once = {
        "model.export": seconds(partial(model.export, scratch / "pgn" / "1"), 1),
        "pgn_tf.load of the export": seconds(partial(pgn_tf.load, scratch / "pgn"), 1),
    }
    export = pgn_tf.load(scratch / "pgn")
    once["the export's first call"] = seconds(partial(export.summarize, first), 1)
    with (
        pgn_tf.LocalServer(scratch / "pgn", rest_port=0) as server,
        pgn_tf.Client(server.address, server.name) as client,
    ):
        for name, summarizer in {"model": model, "export": export, "client": client}.items():
            by_count(f"{name}.summarize", lambda some, it=summarizer: it.summarize(sources(some)), pairs)
        by_count("REST", partial(post, f"http://{server.rest_address}/v1/models/pgn:predict"), pairs)
        once["a text of 50 MB over gRPC"] = seconds(partial(client.summarize, ["word " * 10**7]), 3)
        largest = {"n_best": 16, "min_length": 256, "no_repeat_ngram": 0}
        once["16 summaries of 256 tokens over gRPC"] = seconds(
            partial(client.summarize, [" ".join(sources(pairs[:20]))], **largest), 3
        )

    by_count("model.score", model.score, pairs)
    distinct = list(set(sources(pairs)))
    summary_of = dict(zip(distinct, model.summarize(distinct), strict=True))

    def evaluate(some: Pairs) -> object:
        return pgn_tf.evaluate([summary_of[source] for source, _ in some], [t for _, t in some], sources(some))

    by_count("evaluate", evaluate, pairs)
    by_count("explain", lambda some: pgn_tf.explain(model, sources(some)).save(page), pairs, COUNTS[:2])
    print(f"The page for 100 texts is {page.stat().st_size / 1e6:.1f} MB. Seconds for")
    for name, spent in once.items():
        print_row(name, spent)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], sys.argv[2], Path(folder))
