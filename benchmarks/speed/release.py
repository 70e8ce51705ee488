"""This code beside an earlier commit's, taking turns on the same weights.

usage: python -m benchmarks.speed.release COMMIT RUN DATA, where COMMIT trained RUN, and its requirements are installed
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, PIPE

import pgn_tf
from benchmarks.common.processes import ROOT
from benchmarks.common.timing import TIMED_TEXTS, print_row, seconds

# Each side's own code opens its export, and then summarizes each list of texts that it is sent.
SUMMARIZER = """
import json, sys, pgn_tf
export = pgn_tf.load(sys.argv[1])
for line in sys.stdin:
    print(len(export.summarize(json.loads(line))), flush=True)
"""


def python(code: Path, *arguments: object) -> subprocess.Popen[str]:
    line, environment = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": str(code)}
    return subprocess.Popen(line, cwd=code, env=environment, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True)


def command(code: Path, *arguments: object) -> None:
    with python(code, "-m", "pgn_tf", *arguments) as process:
        process.communicate()
    assert process.returncode == 0


def summarize(side: subprocess.Popen[str], texts: list[str]) -> None:
    print(json.dumps(texts), file=side.stdin, flush=True)
    assert int(side.stdout.readline()) == len(texts)


def compare(name: str, turns: list[list[Callable[[], object]]]) -> None:
    """Each turn has the earlier code's call, and then ours."""
    before, now = map(median, zip(*([seconds(call, 1) for call in turn] for turn in turns), strict=True))
    print_row(name, before, now, before / now)


if __name__ == "__main__":
    commit, run = sys.argv[1], Path(sys.argv[2]).resolve()
    texts = [source for source, _ in pgn_tf.read_pairs(sys.argv[3])][:1000]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        earlier, one_text = Path(scratch), Path(scratch) / "text.txt"
        subprocess.run(["tar", "-xC", earlier], input=subprocess.check_output(["git", "archive", commit]), check=True)
        one_text.write_text(" ".join(texts[0].split()), "utf-8")
        sides = []
        for code in (earlier, ROOT):
            command(code, "export", run, earlier / "models")
            sides.append(stack.enter_context(python(code, "-c", SUMMARIZER, earlier / "models")))
            summarize(sides[-1], texts[-100:])

        print_row("seconds for", commit, "now", "times as fast")
        compare("one text", [[partial(summarize, side, [text]) for side in sides] for text in texts[:TIMED_TEXTS]])
        compare(f"{len(texts):,} texts", [[partial(summarize, side, texts) for side in sides]] * 3)
        compare(
            "`pgn-tf summarize`", [[partial(command, code, "summarize", run, one_text) for code in (earlier, ROOT)]] * 3
        )
