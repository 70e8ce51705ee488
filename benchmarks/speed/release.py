"""This code beside an earlier commit's, taking turns on the same weights.

usage: python -m benchmarks.speed.release COMMIT RUN DATA, where COMMIT trained RUN, and its requirements are installed
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import pgn_tf
from benchmarks.common.processes import ROOT
from benchmarks.common.timing import TIMED_TEXTS, print_row, seconds


def command(code: Path, *arguments: object) -> None:
    line, environment = [sys.executable, "-m", "pgn_tf", *map(str, arguments)], os.environ | {"PYTHONPATH": str(code)}
    subprocess.run(line, cwd=code, env=environment, check=True, capture_output=True)


def compare(name: str, turns: list[list[Callable[[], object]]]) -> None:
    """Each turn has the earlier code's call, and then ours."""
    before, now = map(median, zip(*([seconds(call, 1) for call in turn] for turn in turns), strict=True))
    print_row(name, before, now, before / now)


if __name__ == "__main__":
    commit, run = sys.argv[1], Path(sys.argv[2]).resolve()
    texts = [source for source, _ in pgn_tf.read_pairs(sys.argv[3])][:1000]
    with tempfile.TemporaryDirectory() as scratch:
        earlier, one_text = Path(scratch), Path(scratch) / "text.txt"
        subprocess.run(["tar", "-xC", earlier], input=subprocess.check_output(["git", "archive", commit]), check=True)
        one_text.write_text(" ".join(texts[0].split()), "utf-8")
        exports = []
        for code in (earlier, ROOT):
            command(code, "export", run, earlier / "models")
            exports.append(pgn_tf.load(earlier / "models"))
            exports[-1].summarize(texts[-100:])

        print_row("seconds for", commit, "now", "times as fast")
        compare("one text", [[partial(each.summarize, [text]) for each in exports] for text in texts[:TIMED_TEXTS]])
        compare(f"{len(texts):,} texts", [[partial(each.summarize, texts) for each in exports]] * 3)
        compare(
            "`pgn-tf summarize`", [[partial(command, code, "summarize", run, one_text) for code in (earlier, ROOT)]] * 3
        )
