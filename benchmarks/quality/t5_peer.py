"""t5-small's side of the quality comparison: fine-tuned with PyTorch, decoded in int8 by CTranslate2.

usage: python -m benchmarks.quality.t5_peer FOLDER SEED MINUTES

It runs in the peers' environment, and its clock starts at its first step. It writes its test summaries to FOLDER,
and prints the median seconds for one text.
"""

import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import ctranslate2
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from benchmarks.common.timing import TIMED_TEXTS, seconds

NAME, PREFIX = "google-t5/t5-small", "summarize: "
LONGEST_SOURCE, LONGEST_TARGET = 256, 64
BATCH, POOL, RATE, WARM_UP_STEPS = 16, 512, 1e-3, 20

Pairs = list[tuple[str, str]]


def read(path: Path) -> Pairs:
    with path.open(encoding="utf-8", newline="\n") as file:
        return [(PREFIX + row["source"], row["target"]) for row in map(json.loads, file)]


def batches(pairs: Pairs) -> Iterator[Pairs]:
    """Endless, and sorted by length within each shuffled pool."""
    while True:
        random.shuffle(pairs)
        for start in range(0, len(pairs), POOL):
            pool = sorted(pairs[start : start + POOL], key=lambda pair: len(pair[0]))
            parts = [pool[first : first + BATCH] for first in range(0, len(pool), BATCH)]
            yield from random.sample(parts, len(parts))


def fine_tune(tokenizer: Any, pairs: Pairs, budget: float) -> Any:
    model = AutoModelForSeq2SeqLM.from_pretrained(NAME).train()
    optimizer, began = torch.optim.AdamW(model.parameters(), RATE), time.monotonic()
    for step, batch in enumerate(batches(pairs), 1):
        if (left := 1 - (time.monotonic() - began) / budget) <= 0:
            break
        optimizer.param_groups[0]["lr"] = RATE * min(1, step / WARM_UP_STEPS) * left
        sources, targets = (
            tokenizer(list(texts), max_length=most, truncation=True, padding=True, return_tensors="pt")
            for texts, most in zip(zip(*batch, strict=True), (LONGEST_SOURCE, LONGEST_TARGET), strict=True)
        )
        model(**sources, labels=targets.input_ids.masked_fill(targets.attention_mask == 0, -100)).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return model


def summarize(translator: Any, tokenizer: Any, sources: list[str]) -> list[str]:
    ids = tokenizer(sources, max_length=LONGEST_SOURCE, truncation=True).input_ids
    results = translator.translate_batch(
        [tokenizer.convert_ids_to_tokens(row) for row in ids],
        beam_size=4,
        no_repeat_ngram_size=3,
        max_decoding_length=LONGEST_TARGET,
        max_batch_size=32,
    )
    return [" ".join(tokenizer.convert_tokens_to_string(result.hypotheses[0]).split()) for result in results]


if __name__ == "__main__":
    folder, seed, minutes = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    random.seed(seed)
    torch.manual_seed(seed)
    torch.set_num_threads(cores)
    tokenizer, sources = AutoTokenizer.from_pretrained(NAME), [source for source, _ in read(folder / "test.jsonl")]
    with tempfile.TemporaryDirectory() as scratch:
        fine_tune(tokenizer, read(folder / "train.jsonl"), 60 * float(minutes)).save_pretrained(scratch)
        tokenizer.save_pretrained(scratch)
        converted = ctranslate2.converters.TransformersConverter(scratch).convert(
            f"{scratch}/int8", quantization="int8"
        )
        translator = ctranslate2.Translator(converted, compute_type="int8", intra_threads=cores)
        lines = "".join(f"{summary}\n" for summary in summarize(translator, tokenizer, sources))
        (folder / f"t5-{seed}-{minutes}.txt").write_text(lines, encoding="utf-8")
        times = [seconds(lambda s=source: summarize(translator, tokenizer, [s]), 1) for source in sources[:TIMED_TEXTS]]
    print(median(times))
