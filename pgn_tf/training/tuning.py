"""The callback that chooses a trained model's search options by their ROUGE on dev."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from pgn_tf.config import DecodingOptions, Sentences
from pgn_tf.evaluation.rouge_scores import KINDS
from pgn_tf.interface.signatures import text_array
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.training.dev_search import Example, Outcome, evenly_spaced, is_surely_positive, search
from pgn_tf.training.schedule import WARM_UP_STEPS, Schedule
from pgn_tf.training.split import dev_sample, with_alternatives

LENGTH_QUANTILES = (0.02, 0.1, 0.25, 0.4, 0.55, 0.7)
OMISSION_PENALTIES = (0.0, 1.5, 3.0, 6.0)
LENGTH_PENALTIES = (0.5, 0.75, 1.0, 1.1, 1.2, 1.35, 1.5, 2.0)
# A length penalty above 1 can make summaries ramble, so it may only bring them up to about the references' length.
MOST_LENGTH_RATIO = 1.2
LEAST_LENGTH_RATIO = 0.85
LEAST_GROWTH = 1.05  # A higher penalty that hardly lengthens summaries only makes them worse.
BLOCKED_NGRAMS = (2, 3, 4)
FEWEST_TEXTS = 60
STRICTEST_FIRST: tuple[Sentences, ...] = ("verbatim", "in_order")
MOST_COST_OF_SENTENCE_RULE = 1.0  # ROUGE-1
FEWEST_TEXTS_FOR_SENTENCE_RULE = 30
TRAINED_PAIRS_PER_TEXT = 200  # A search costs about as much as training on a pair, so tuning adds some 4%.

Values = dict[str, Any]


class Tuned(NamedTuple):
    options: DecodingOptions
    texts: int  # how many it was tuned on
    is_complete: bool  # The time did not run out.


class TuneSearch(keras.callbacks.Callback):
    """When training ends, tunes the rule for sentences, the penalties, the minimum length and n-gram blocking.

    Args:
        schedule: The `Schedule` of the same `fit`. Tuning keeps within its minutes.
        dev: Pairs that the model was not trained on. At most 1,000 are used.

    Options that were given to `from_pairs` stay as they are.
    """

    def __init__(self, schedule: Schedule, dev: Iterable[tuple[str, str]]) -> None:
        super().__init__()
        self.schedule, self.dev = schedule, dev_sample(dev)
        self.tuned: Tuned | None = None

    def on_train_end(self, logs: Any = None) -> None:
        model, schedule, progress = self.model, self.schedule, self.schedule.progress
        best_step = progress.best_step or progress.step
        if schedule.is_chief and progress.tuned_step != best_step:
            worth = progress.step * model.training_config.batch_size // TRAINED_PAIRS_PER_TEXT
            count = len(self.dev) if schedule.has_time_to_spare else max(worth, FEWEST_TEXTS)
            sample = evenly_spaced(list(with_alternatives(self.dev)), count)
            deadline = schedule.deadline - schedule.calibration_seconds
            if model.config.sentences != "free" and "sentences" not in model.given and progress.step >= WARM_UP_STEPS:
                choose_sentence_rule(model, sample, deadline)
            self.tuned = tune(model, sample, model.given, deadline)
            model.decoding = self.tuned.options
        progress.tuned_step = best_step


def tune(model: PointerGenerator, sample: Sequence[Example], fixed: Collection[str], deadline: float) -> Tuned:
    """`model.decoding`, with the options that are not `fixed` tuned until `time.monotonic()` nears `deadline`.

    `max_length` stays, since a lower one would cut summaries off in mid-sentence.
    """
    untuned, nothing = model.decoding, np.zeros((len(sample), len(KINDS)))
    candidates = {name: values for name, values in _candidates(model, sample).items() if name not in fixed}
    if not candidates or not sample:
        return Tuned(untuned, 0, True)
    quickest, is_complete = math.inf, True  # The first search may include tracing, so the quickest is the guide.

    outcomes: dict[DecodingOptions, Outcome] = {}

    def outcome_of(values: Values) -> Outcome | None:
        """None once there is no time, or if the summaries ramble."""
        nonlocal quickest, is_complete
        began, options = time.monotonic(), untuned.replace(**values)
        if options not in outcomes:
            if began + (quickest if quickest < math.inf else 0) > deadline:
                is_complete = False
                return None
            try:
                model.decoding = options  # As a default, min_length gives way on a short source.
                outcomes[options] = search(model, sample)
            finally:
                model.decoding, quickest = untuned, min(quickest, time.monotonic() - began)
        is_raised = options.length_penalty > max(1, untuned.length_penalty)
        return None if is_raised and outcomes[options].length_ratio > MOST_LENGTH_RATIO else outcomes[options]

    start = untuned.model_dump(include=set(candidates))
    if "length_penalty" in start:
        start = lengthened(outcome_of, start)
    best = climb(lambda values: outcome.scores if (outcome := outcome_of(values)) else nothing, start, candidates)
    return Tuned(untuned.replace(**best), len(sample), is_complete)


def lengthened(outcome_of: Callable[[Values], Outcome | None], values: Values) -> Values:
    """Raises the length penalty until summaries are nearly as long as their references, unless that surely does harm.

    A model of few pairs writes too little. Its few dev texts show that plainly, though not the ROUGE that it costs.
    """
    if not (first := outcome_of(values)) or first.length_ratio >= LEAST_LENGTH_RATIO:
        return values
    for penalty in [each for each in LENGTH_PENALTIES if each > values["length_penalty"]]:
        tried = outcome_of(values | {"length_penalty": penalty})
        if not tried or is_surely_positive((first.scores - tried.scores).mean(1)):
            break
        if tried.length_ratio >= LEAST_GROWTH * first.length_ratio:
            values = values | {"length_penalty": penalty}
        if tried.length_ratio >= LEAST_LENGTH_RATIO:
            break
    return values


def _candidates(model: PointerGenerator, sample: Sequence[Example]) -> dict[str, Sequence[Any]]:
    """The values to try for each option, in the order in which the options are tuned."""
    references = text_array([target for _, targets in sample for target in targets] or [""])
    lengths = model.reader.tokenizer(references, model.config.max_target_length).words.row_lengths()
    return {
        "length_penalty": LENGTH_PENALTIES,
        "min_length": np.quantile(lengths, LENGTH_QUANTILES, method="lower")
        .clip(1, model.decoding.max_length)
        .tolist(),
        "omission_penalty": OMISSION_PENALTIES if model.config.content_selection else (),
        "no_repeat_ngram": BLOCKED_NGRAMS,
    }


def choose_sentence_rule(model: PointerGenerator, sample: Sequence[Example], deadline: float) -> None:
    """Takes the strictest rule that costs little, since a stricter one leaves less room for a false sentence."""
    if len(sample) < FEWEST_TEXTS_FOR_SENTENCE_RULE or time.monotonic() > deadline:
        return

    def rouge1(rule: Sentences) -> float:
        model.set_sentences(rule)
        return search(model, sample).scores[:, 0].mean()

    least = rouge1("free") - MOST_COST_OF_SENTENCE_RULE
    model.set_sentences(next((rule for rule in STRICTEST_FIRST if rouge1(rule) > least), "free"))


def climb(scores: Callable[[Values], np.ndarray], start: Values, candidates: Mapping[str, Sequence[Any]]) -> Values:
    """Raises each value in turn, or lowers it, until the scores, [texts, kinds], fall. It keeps only sure gains."""
    best, best_scores = start, scores(start)
    for name, values_to_try in candidates.items():
        above = sorted({value for value in values_to_try if value > start[name]})
        below = sorted({value for value in values_to_try if value < start[name]}, reverse=True)
        for direction in (above, below):
            for value in direction:
                tried = scores(best | {name: value})
                if _improves(tried - best_scores):
                    best, best_scores = best | {name: value}, tried
                elif tried.mean() <= best_scores.mean():
                    break
            if best[name] != start[name]:
                break
    return best


def _improves(gains: np.ndarray) -> bool:
    """The mean must rise by more than chance, and no kind may fall, since a jumble of the right words gains ROUGE-1."""
    return is_surely_positive(gains.mean(1)) and bool(gains.mean(0).min() >= 0)
