"""The callback that chooses a trained model's search options by their ROUGE on dev."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import keras
import numpy as np

from pgn_tf.config import DecodingOptions, Sentences
from pgn_tf.errors import InputError
from pgn_tf.evaluation.rouge_scores import KINDS, score_each
from pgn_tf.interface.signatures import text_array
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.training.schedule import WARM_UP_STEPS, Schedule
from pgn_tf.training.split import dev_sample

LENGTH_QUANTILES = (0.02, 0.1, 0.25, 0.4, 0.55, 0.7)
OMISSION_PENALTIES = (0.0, 1.5, 3.0, 6.0)
LENGTH_PENALTIES = (0.5, 0.75, 1.0)  # Above 1, summaries become long and disjointed.
BLOCKED_NGRAMS = (2, 3, 4)
FEWEST_TEXTS = 50
STRICTEST_FIRST: tuple[Sentences, ...] = ("verbatim", "in_order")
MOST_COST_OF_SENTENCE_RULE = 1.0  # ROUGE-1
TRAINED_PAIRS_PER_TEXT = 200  # A search costs about as much as training on a pair, so tuning adds some 4%.

Values = dict[str, Any]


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

    def on_train_end(self, logs: Any = None) -> None:
        model, schedule, progress = self.model, self.schedule, self.schedule.progress
        best_step = progress.best_step or progress.step
        if schedule.is_chief and progress.tuned_step != best_step:
            trained_pairs = progress.step * model.training_config.batch_size
            deadline = schedule.deadline - schedule.calibration_seconds
            if model.config.sentences != "free" and "sentences" not in model.given and progress.step >= WARM_UP_STEPS:
                sample = _sample(self.dev, max(trained_pairs, FEWEST_TEXTS * TRAINED_PAIRS_PER_TEXT))
                choose_sentence_rule(model, sample, deadline)
            model.decoding = tuned_decoding(model, self.dev, model.given, trained_pairs, deadline)
        progress.tuned_step = best_step


def tuned_decoding(
    model: PointerGenerator,
    dev: Sequence[tuple[str, str]],
    fixed: Collection[str],
    trained_pairs: int,
    deadline: float,
) -> DecodingOptions:
    """`model.decoding`, with the options that are not `fixed` tuned until `time.monotonic()` nears `deadline`.

    `max_length` stays, since a lower one would cut summaries off in mid-sentence.
    """
    if not (sample := _sample(dev, trained_pairs)):
        return model.decoding
    targets = model.reader.tokenizer(text_array([target for _, target in dev]), model.config.max_target_length)
    lengths = np.quantile(targets.words.row_lengths(), LENGTH_QUANTILES, method="lower").clip(
        1, model.decoding.max_length
    )
    candidates = {
        "length_penalty": LENGTH_PENALTIES,
        "omission_penalty": OMISSION_PENALTIES if model.config.content_selection else (),
        "min_length": lengths.tolist(),
        "no_repeat_ngram": BLOCKED_NGRAMS,
    }
    candidates = {name: values_to_try for name, values_to_try in candidates.items() if name not in fixed}
    if not candidates:
        return model.decoding
    untuned, latest_seconds, nothing = model.decoding, 0.0, np.zeros((len(sample), len(KINDS)))

    def scores(values: Values) -> np.ndarray:
        nonlocal latest_seconds
        began = time.monotonic()
        if began + latest_seconds > deadline:
            return nothing
        try:
            model.decoding = untuned.replace(**values)  # As a default, min_length gives way on a short source.
            return _scores(model, sample)
        except InputError:  # These options allow no summary of some text.
            return nothing
        finally:
            model.decoding, latest_seconds = untuned, time.monotonic() - began

    return model.decoding.replace(**climb(scores, model.decoding.model_dump(include=set(candidates)), candidates))


def choose_sentence_rule(model: PointerGenerator, sample: Sequence[tuple[str, str]], deadline: float) -> None:
    """Takes the strictest rule that costs little, since a stricter one leaves less room for a false sentence."""
    if not sample or time.monotonic() > deadline:
        return

    def rouge1(rule: Sentences) -> float:
        model.set_sentences(rule)
        return _scores(model, sample)[:, 0].mean()

    least = rouge1("free") - MOST_COST_OF_SENTENCE_RULE
    model.set_sentences(next((rule for rule in STRICTEST_FIRST if rouge1(rule) > least), "free"))


def _sample(dev: Sequence[tuple[str, str]], trained_pairs: int) -> list[tuple[str, str]]:
    """As many pairs as the training was worth, or none if they are too few to tell anything."""
    count = min(len(dev), trained_pairs // TRAINED_PAIRS_PER_TEXT)
    return [dev[index * len(dev) // count] for index in range(count)] if count >= FEWEST_TEXTS else []


def _scores(model: PointerGenerator, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    results = model.decode([source for source, _ in pairs], detail="n_best")
    return score_each([result.summary for result in results], [[target] for _, target in pairs])


def climb(scores: Callable[[Values], np.ndarray], start: Values, candidates: Mapping[str, Sequence[Any]]) -> Values:
    """Raises each value in turn, or else lowers it, while that improves the scores, [texts, kinds]."""
    best, best_scores = start, scores(start)
    for name, values_to_try in candidates.items():
        above = sorted({value for value in values_to_try if value > start[name]})
        below = sorted({value for value in values_to_try if value < start[name]}, reverse=True)
        for direction in (above, below):
            for value in direction:
                tried = scores(best | {name: value})
                if not _improves(tried - best_scores):
                    break
                best, best_scores = best | {name: value}, tried
            if best[name] != start[name]:
                break
    return best


def _improves(gains: np.ndarray) -> bool:
    """The mean must rise by more than chance, and no kind may fall, since a jumble of the right words gains ROUGE-1."""
    by_text = gains.mean(1)
    return bool(by_text.mean() > by_text.std() / np.sqrt(len(by_text)) and gains.mean(0).min() >= 0)
