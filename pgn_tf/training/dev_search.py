"""Summarizing dev texts as training ends, to tune, calibrate and compare models by their ROUGE."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgn_tf.decoding.confidence import Evidence
from pgn_tf.evaluation.rouge_scores import score_each
from pgn_tf.interface.batches import in_batches, texts_that_fit
from pgn_tf.interface.signatures import text_array
from pgn_tf.modeling.pointer_generator import PointerGenerator

Example = tuple[str, list[str]]  # a source, and its references


class Outcome(NamedTuple):
    scores: np.ndarray  # [texts, kinds of ROUGE]
    length_ratio: float  # the summaries' characters for each one of the references
    evidence: Evidence


def search(model: PointerGenerator, examples: Sequence[Example]) -> Outcome:
    """With the model's own options."""

    def run(rows: list[int]) -> list[tuple[np.ndarray, ...]]:
        outputs = model.run_search({"text": text_array([examples[row][0] for row in rows])}, use_cache=True)
        return list(zip(*(outputs[name] for name in ("summary", *Evidence._fields)), strict=True))

    rows = in_batches(run, [len(source) for source, _ in examples], texts_that_fit({}, model.decoding))
    encoded, *evidence = zip(*rows, strict=True)
    summaries, references = [summary.decode() for summary in encoded], [targets for _, targets in examples]
    ratio = sum(map(len, summaries)) / sum(np.mean([len(target) for target in targets]) for targets in references)
    return Outcome(score_each(summaries, references), float(ratio), Evidence(*map(np.array, evidence)))


def evenly_spaced(examples: Sequence[Example], most: int) -> list[Example]:
    count = min(len(examples), most)
    return [examples[index * len(examples) // count] for index in range(count)]
