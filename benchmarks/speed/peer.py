"""OpenNMT-py's side of one speed row, timed inside its own entry points. It runs in the peer's environment.

usage: python -m benchmarks.speed.peer WORKLOAD FOLDER TEXTS, where 0 texts trains and leaves a checkpoint
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onmt.bin.train
import onmt.bin.translate
import onmt.translate
import torch

from benchmarks.common import workloads
from benchmarks.common.opennmt import MODEL, run, write_lines


def run_timed(main: Callable[[], None], options: dict[str, Any], owner: type, method: str) -> list[float]:
    seconds, original = [], getattr(owner, method)

    def timed(*arguments: Any, **keywords: Any) -> Any:
        began = time.perf_counter()
        result = original(*arguments, **keywords)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
        return result

    setattr(owner, method, timed)
    run(main, options)
    return seconds


def train(name: str) -> list[float]:
    workload, steps = workloads.WORKLOADS[name], workloads.TRAINING_STEPS[name]
    sources, targets = map(list, zip(*workload.pairs(workload.batch * steps), strict=True))
    options = MODEL | {
        "data": {"corpus": {"path_src": write_lines("src", sources), "path_tgt": write_lines("tgt", targets)}},
        "src_vocab": write_lines("vocab", workload.words()),
        "rnn_size": workloads.DECODER,
        "dropout": 0,
        "optim": "adagrad",
        "learning_rate": workloads.LEARNING_RATE,
        "adagrad_accumulator_init": 0.1,
        "batch_size": workload.batch,
        "bucket_size": workload.batch * steps,
        "train_steps": steps,
        "seed": 1,
    }
    return run_timed(onmt.bin.train.main, options, onmt.Trainer, "_gradient_accumulation")


def decode(name: str, count: int) -> list[float]:
    workload = workloads.WORKLOADS[name]
    options = {
        "model": f"model_step_{workloads.TRAINING_STEPS[name]}.pt",
        "src": write_lines("texts", [s for s, _ in workload.pairs(count * workloads.DECODING_CALLS[name, count])]),
        "batch_size": count,
        "beam_size": workloads.BEAM,
        "min_length": workload.target,
        "max_length": workload.target,
        "gpu": 0 if torch.cuda.is_available() else -1,
    }
    seconds = run_timed(onmt.bin.translate.main, options, onmt.translate.Translator, "translate_batch")
    return [call / count for call in seconds]


if __name__ == "__main__":
    name, folder, count = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    workloads.report(decode(name, count) if count else train(name))
