"""Holds a local server under load, and sweeps batch sizes to choose serving/config/batching.config.

usage: python -m benchmarks.serving EXPORT TEXTS [--clients 16] [--seconds 300] [--sweep-seconds 3]

The server is a second process on loopback. Each answer is compared with the export's own, computed beforehand.
Exits 1 on any error or wrong answer.
"""

import argparse
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

import pgn_tf
from benchmarks.serving.server import running_server
from pgn_tf.data.corpus import read_records
from pgn_tf.serving.saved_model import Export

MOST_TEXTS = 1000
BATCH_SIZES = [1, 2, 4, 8, 16, 32, 64, 128]
MEMORY_SAMPLES = 10

Answers = dict[str, str]  # the right summary of each text


@dataclass
class Tally:
    """The calls of one phase. Threads only append to it."""

    latencies: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)

    def row(self, clients: int, batch_size: int, seconds: float) -> str:
        p50, p99 = 1000 * np.percentile(self.latencies or [np.nan], [50, 99])
        calls = len(self.latencies)
        figures = [f"{calls:,}", f"{calls * batch_size / seconds:.0f}", f"{p50:.0f}", f"{p99:.0f}"]
        return f"| {' | '.join(map(str, [clients, batch_size, *figures, len(self.errors), len(self.wrong)]))} |"


def call_until(deadline: float, url: str, answers: Answers, batch_size: int, seed: int, tally: Tally) -> None:
    """Batches hold texts of any length, like those that the server's batching makes of many callers' rows."""
    chance, texts = random.Random(seed), list(answers)
    with pgn_tf.Client.from_url(url, retries=0) as client:
        while (start := time.perf_counter()) < deadline:
            batch = chance.choices(texts, k=batch_size)
            try:
                summaries = client.summarize(batch, batch_size=batch_size)
            except ConnectionError as error:
                tally.errors.append(str(error))
                time.sleep(0.1)
                continue
            tally.latencies.append(time.perf_counter() - start)
            tally.wrong += [text for text, summary in zip(batch, summaries, strict=True) if summary != answers[text]]


def phase(
    url: str, server: psutil.Process, answers: Answers, clients: int, batch_size: int, seconds: float
) -> tuple[Tally, list[int]]:
    """Prints a row of the table. Also returns the server's resident MiB at even intervals."""
    tally, memory, start = Tally(), [], time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        calls = [pool.submit(call_until, start + seconds, url, answers, batch_size, n, tally) for n in range(clients)]
        for _ in range(MEMORY_SAMPLES):
            time.sleep(seconds / MEMORY_SAMPLES)
            memory.append(server.memory_info().rss >> 20)
    for call in calls:
        call.result()
    print(tally.row(clients, batch_size, time.perf_counter() - start), flush=True)
    return tally, memory


def milliseconds(summarize: Callable[[list[str]], list[str]], text: str) -> float:
    start = time.perf_counter()
    summarize([text])
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("export", type=Path, help="a numbered version, or its base folder")
    parser.add_argument("texts", type=Path, help=f"any corpus; its first {MOST_TEXTS} sources are used")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--sweep-seconds", type=float, default=3, help="for each batch size")
    arguments = parser.parse_args()

    export = Export(arguments.export)
    texts = [record.source for record in islice(read_records(arguments.texts), MOST_TEXTS)]
    answers = dict(zip(texts, export.summarize(texts), strict=True))
    with running_server(export.folder.resolve()) as (url, server):
        with pgn_tf.Client.from_url(url) as client:
            added = [
                milliseconds(client.summarize, text) - milliseconds(export.summarize, text) for text in texts[:200]
            ]
        print(f"gRPC adds {np.median(added):.1f} ms to a call with one text (median of {len(added)}).\n")
        print("| clients | texts a call | calls | texts a second | p50 ms | p99 ms | errors | wrong |")
        print("|--:" * 8 + "|")
        # The load comes first: the memory of a large batch is kept, and would hide a leak.
        loaded, memory = phase(url, server, answers, arguments.clients, 1, arguments.seconds)
        swept = [phase(url, server, answers, 1, size, arguments.sweep_seconds)[0] for size in BATCH_SIZES]
    print(f"\nThe server's MiB at each tenth of the load: {', '.join(map(str, memory))}.")
    if faults := [fault for tally in [loaded, *swept] for fault in tally.errors + tally.wrong]:
        sys.exit(f"The first error, or text with a wrong answer: {faults[0]}")


if __name__ == "__main__":
    main()
