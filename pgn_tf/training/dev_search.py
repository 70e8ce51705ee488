"""Summarizing dev texts as training ends, to tune, calibrate and compare models by their ROUGE."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pgn_tf.data.corpus import Pairs
from pgn_tf.decoding.confidence import Evidence
from pgn_tf.evaluation.rouge_scores import score_each
from pgn_tf.interface.batches import in_batches, texts_that_fit
from pgn_tf.interface.signatures import text_array
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.training.split import with_alternatives

COMPARED_TEXTS = 300
ROUND_TEXTS = 125  # The clock is read after each round of about this many.

Example = tuple[str, list[str]]  # a source, and its references


class Outcome(NamedTuple):
    scores: np.ndarray  # [texts, kinds of ROUGE]
    length_ratio: float  # the summaries' characters for each one of the references
    evidence: Evidence


def outputs_of(model: PointerGenerator, examples: Sequence[Example], names: Sequence[str]) -> list[tuple[Any, ...]]:
    """Those outputs of the search, with the model's own options, for each example."""

    def run(rows: list[int]) -> list[tuple[Any, ...]]:
        outputs = model.run_search({"text": text_array([examples[row][0] for row in rows])}, use_cache=True)
        return list(zip(*(outputs[name] for name in names), strict=True))

    return in_batches(run, [len(source) for source, _ in examples], texts_that_fit({}, model.decoding))


def search(model: PointerGenerator, examples: Sequence[Example]) -> Outcome:
    encoded, *evidence = zip(*outputs_of(model, examples, ["summary", *Evidence._fields]), strict=True)
    summaries, references = [summary.decode() for summary in encoded], [targets for _, targets in examples]
    ratio = sum(map(len, summaries)) / sum(np.mean([len(target) for target in targets]) for targets in references)
    return Outcome(score_each(summaries, references), float(ratio), Evidence(*map(np.array, evidence)))


def evenly_spaced(examples: Sequence[Example], most: int) -> list[Example]:
    count = min(len(examples), most)
    return [examples[index * len(examples) // count] for index in range(count)]


def to_compare_on(dev: Pairs) -> list[Example]:
    """Enough examples to tell which of two models is better."""
    return evenly_spaced(list(with_alternatives(dev)), COMPARED_TEXTS)


def rounds_until(deadline: float, examples: Sequence[Example]) -> Iterator[Sequence[Example]]:
    """Evenly spaced parts of `examples`, until the work on another would pass the deadline."""
    rounds = -(-len(examples) // ROUND_TEXTS)
    for first in range(rounds):
        began = time.monotonic()
        yield examples[first::rounds]
        if first and 2 * time.monotonic() - began > deadline:  # The first round may include tracing, so it is no guide.
            break


def is_surely_positive(values: np.ndarray) -> bool:
    return bool(values.mean() > values.std() / np.sqrt(len(values)))
