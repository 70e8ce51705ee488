"""OpenNMT-py's side of the quality comparison. It runs in the peer's environment.

usage: python -m benchmarks.quality.peer FOLDER SEED MIN_LENGTH MINUTES...

FOLDER holds train.jsonl, dev.jsonl and test.jsonl, and gets a file of summaries for each number of minutes.
The peer's learning rate is constant, so one run serves every budget: each takes the checkpoint with the best
dev perplexity so far. Its clock starts at its first step.
"""

import contextlib
import json
import os
import re
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import onmt.bin.train
import onmt.bin.translate
import torch

from benchmarks.common.opennmt import MODEL, run, write_lines

TOKEN = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+|\S")
VOCABULARY, LONGEST_SOURCE, STEPS_BETWEEN_CHECKS = 5000, 200, 100


class Check(NamedTuple):
    perplexity: float
    seconds: float
    step: int


def tokenized(split: str, field: str) -> list[str]:
    with Path(f"{split}.jsonl").open(encoding="utf-8", newline="\n") as file:
        return [" ".join(TOKEN.findall(json.loads(line)[field].lower())[:LONGEST_SOURCE]) for line in file]


def corpus(split: str) -> dict[str, str]:
    return {
        f"path_{side}": write_lines(f"{split}.{side}", tokenized(split, field))
        for side, field in (("src", "source"), ("tgt", "target"))
    }


def train(seconds: float, seed: int) -> list[Check]:
    data = {"corpus": corpus("train"), "valid": corpus("dev")}
    counts = Counter(word for path in data["corpus"].values() for word in Path(path).read_text().split())
    options = MODEL | {
        "data": data,
        "src_vocab": write_lines("vocab", [word for word, _ in counts.most_common(VOCABULARY)]),
        "rnn_size": 128,
        "optim": "adam",
        "learning_rate": 0.003,
        "batch_size": 32,
        "valid_steps": STEPS_BETWEEN_CHECKS,
        "save_checkpoint_steps": STEPS_BETWEEN_CHECKS,
        "train_steps": 10**9,
        "seed": seed,
    }
    checks: list[Check] = []
    original_train, original_validate = onmt.Trainer.train, onmt.Trainer.validate

    def timed_train(trainer: Any, *arguments: Any, **keywords: Any) -> Any:
        trainer.began = time.monotonic()
        trainer.n_gpu = 1  # with none, it never validates
        return original_train(trainer, *arguments, **keywords)

    def validate(trainer: Any, *arguments: Any, **keywords: Any) -> Any:
        spent = time.monotonic() - trainer.began
        if spent > seconds:
            raise TimeoutError
        statistics = original_validate(trainer, *arguments, **keywords)
        checks.append(Check(statistics.ppl(), spent, STEPS_BETWEEN_CHECKS * (len(checks) + 1)))
        return statistics

    onmt.Trainer.train, onmt.Trainer.validate = timed_train, validate
    with contextlib.suppress(TimeoutError):
        run(onmt.bin.train.main, options)
    return checks


def summarize(step: int, min_length: int, output: str) -> None:
    options = {
        "model": f"model_step_{step}.pt",
        "src": write_lines("test.src", tokenized("test", "source")),
        "output": output,
        "beam_size": 4,
        "length_penalty": "avg",
        "block_ngram_repeat": 3,
        "replace_unk": True,
        "min_length": min_length,
        "gpu": 0 if torch.cuda.is_available() else -1,
    }
    run(onmt.bin.translate.main, options)


if __name__ == "__main__":
    folder, seed, min_length, *budgets = sys.argv[1:]
    os.chdir(folder)
    checks = train(60 * max(map(float, budgets)), int(seed))
    for minutes in budgets:
        best = min((check for check in checks if check.seconds <= 60 * float(minutes)), default=None)
        if best:
            summarize(best.step, int(min_length), f"peer-{seed}-{minutes}.txt")
    print(json.dumps(checks))
