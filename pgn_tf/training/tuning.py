"""Choosing a trained model's decoding defaults by their ROUGE on dev."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from pgn_tf.config import DecodingOptions
from pgn_tf.errors import InputError
from pgn_tf.evaluation.rouge_scores import KINDS, score_each
from pgn_tf.modeling.pointer_generator import PointerGenerator

LENGTH_QUANTILES = (0.02, 0.1, 0.25, 0.4, 0.55, 0.7)
OMISSION_PENALTIES = (0.0, 1.5, 3.0, 6.0)
LENGTH_PENALTIES = (0.5, 0.75, 1.0)  # above 1, a long summary's fluency hardly counts
BLOCKED_NGRAMS = (2, 3, 4)
FEWEST_TEXTS = 50
TRAINED_PAIRS_PER_TEXT = 200  # a search costs about as much as training on a pair, so tuning adds some 4%

Values = dict[str, Any]


def tuned_decoding(
    model: PointerGenerator,
    dev: Sequence[tuple[str, str]],
    target_lengths: np.ndarray,
    fixed: Collection[str],
    trained_pairs: int,
    deadline: float,
) -> DecodingOptions:
    """`model.decoding`, with the options that are not `fixed` tuned until `time.monotonic()` nears `deadline`.

    `max_length` stays, since a lower one would cut summaries off in mid-sentence.
    """
    count = min(len(dev), trained_pairs // TRAINED_PAIRS_PER_TEXT)
    lengths = np.quantile(target_lengths, LENGTH_QUANTILES, method="lower").clip(1, model.decoding.max_length)
    ladders = {
        "length_penalty": LENGTH_PENALTIES,
        "omission_penalty": OMISSION_PENALTIES if model.config.content_selection else (),
        "min_length": lengths.tolist(),
        "no_repeat_ngram": BLOCKED_NGRAMS,
    }
    ladders = {name: ladder for name, ladder in ladders.items() if name not in fixed}
    if count < FEWEST_TEXTS or not ladders:
        return model.decoding
    sample = [dev[index * len(dev) // count] for index in range(count)]
    sources, references = [source for source, _ in sample], [[target] for _, target in sample]
    latest_seconds, nothing = 0.0, np.zeros((count, len(KINDS)))

    def scores(values: Values) -> np.ndarray:
        nonlocal latest_seconds
        began = time.monotonic()
        if began + latest_seconds > deadline:
            return nothing
        try:
            return score_each(model.summarize(sources, **values), references)
        except InputError:  # these options allow no summary of some text
            return nothing
        finally:
            latest_seconds = time.monotonic() - began

    return model.decoding.replace(**climb(scores, model.decoding.model_dump(include=set(ladders)), ladders))


def climb(scores: Callable[[Values], np.ndarray], start: Values, ladders: Mapping[str, Sequence[Any]]) -> Values:
    """Moves each value in turn up its ladder, else down it, while that improves the scores, [texts, kinds]."""
    best, best_scores = start, scores(start)
    for name, ladder in ladders.items():
        above = sorted({rung for rung in ladder if rung > start[name]})
        below = sorted({rung for rung in ladder if rung < start[name]}, reverse=True)
        for rungs in (above, below):
            for rung in rungs:
                tried = scores(best | {name: rung})
                if not _improves(tried - best_scores):
                    break
                best, best_scores = best | {name: rung}, tried
            if best[name] != start[name]:
                break
    return best


def _improves(gains: np.ndarray) -> bool:
    """The mean rises beyond chance, and no kind falls: a heap of the right words gains ROUGE-1 and loses ROUGE-2."""
    by_text = gains.mean(1)
    return bool(by_text.mean() > by_text.std() / np.sqrt(len(by_text)) and gains.mean(0).min() >= 0)
