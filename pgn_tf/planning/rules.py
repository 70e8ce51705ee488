"""The defaults, as rules about what a corpus is like and how long there is to train on it."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from pgn_tf.config import ModelConfig, RunOptions, TrainingConfig
from pgn_tf.planning.profile import Profile, quantile
from pgn_tf.text.vocabulary import SPECIAL_TOKENS

LONGEST = {"max_source_length": 400, "max_target_length": 256}  # that the rules choose
WIDTHS = {"embedding_size", "encoder_size", "decoder_size", "attention_size"}
RATES = {"muon": 0.015, "adam": TrainingConfig().learning_rate, "adagrad": 0.15}

# What training costs on two CPU cores. No clock is read, so the same command always chooses alike.
START_UP_SECONDS = 20
SOURCE_TOKEN_SECONDS, TARGET_TOKEN_SECONDS, ATTENTION_SECONDS = 22e-6, 100e-6, 0.3e-6
COST_OF_DOUBLE_WIDTH = 3


def choose(profile: Profile, given: Mapping[str, Any], budget: RunOptions) -> dict[str, Any]:
    """The rules' settings, which follow those that are `given` and give way to them."""
    start, epochs = ModelConfig.parse(ModelConfig.pick(given)), affordable_epochs(profile, given, budget)
    small_corpus, long_summaries = profile.pairs < 10_000, quantile(profile.target_lengths, 0.5) >= 30
    wide = profile.pairs >= 50_000 and budget.minutes and epochs >= 4 * COST_OF_DOUBLE_WIDTH
    widths = {name: 2 * size if wide else size for name, size in ModelConfig().model_dump(include=WIDTHS).items()}
    epochs /= COST_OF_DOUBLE_WIDTH if wide else 1

    copies = Counter({position: count for position, count in profile.copy_positions.items() if position >= 0})
    last_useful = quantile(copies, 0.9 if epochs < 2 else 0.98) + 1 if copies else 0
    optimizer, selects = given.get("optimizer", "muon"), given.get("content_selection", start.pointer)
    narrowness = min(1, ModelConfig().decoder_size / given.get("decoder_size", widths["decoder_size"]))
    return widths | {
        # Reading on costs time and adds little once nearly every word that summaries copy has appeared.
        "max_source_length": min(_round_up(max(last_useful, 128), 16), LONGEST["max_source_length"]),
        "max_target_length": min(quantile(profile.target_lengths, 0.995) + 2, LONGEST["max_target_length"]),
        # Rarer words stay unknown, which is how the model learns to copy words that it has never seen.
        "vocabulary_size": min(_words_seen(profile.pairs_with, 5), 30_000),
        "generator_size": min(_words_seen(profile.targets_with, 10), 2048),
        # A one-sentence summary hardly repeats itself, and there the coverage loss costs ROUGE.
        "coverage": long_summaries or "coverage_weight" in given,
        "source_features": True,
        "follow_copies": start.pointer,
        "content_selection": selects,
        # Only a pair that is seen often can be learned by heart.
        "dropout": 0.0 if epochs < 2 else 0.1 if epochs < 5 else 0.3 if small_corpus else 0.2,
        "word_dropout": 0.15 if small_corpus and epochs >= 5 and "dropout" not in given else 0.0,
        "optimizer": optimizer,
        "learning_rate": RATES[optimizer] * (1 if optimizer == "adagrad" else narrowness),
        "weight_decay": 0.0 if optimizer != "muon" else 0.2 if small_corpus and epochs >= 5 else 0.1,
        "batch_size": 64 if epochs >= 5 and not small_corpus and not budget.steps else TrainingConfig().batch_size,
        "min_length": quantile(profile.target_lengths, 0.4 if long_summaries else 0.1),
        "length_penalty": 1.0 if long_summaries else 0.75,
        "omission_penalty": 3.0 if selects else 0.0,
        "no_repeat_ngram": 3,
    }


def affordable_epochs(profile: Profile, given: Mapping[str, Any], budget: RunOptions) -> float:
    """Roughly how often the budget lets the model see each pair. Minutes on a GPU count as plenty."""
    if budget.steps:
        return budget.steps * given.get("batch_size", TrainingConfig().batch_size) / profile.pairs
    if not budget.minutes or tf.config.list_physical_devices("GPU"):
        return math.inf
    source, target = (
        sum(length * count for length, count in lengths.items()) / profile.pairs
        for lengths in (profile.source_lengths, profile.target_lengths)
    )
    pair_seconds = source * SOURCE_TOKEN_SECONDS + (target + 1) * (TARGET_TOKEN_SECONDS + source * ATTENTION_SECONDS)
    return (60 * budget.minutes - START_UP_SECONDS) / (profile.pairs * pair_seconds)


def _words_seen(counts: Counter[bytes], times: int) -> int:
    return _round_up(len(SPECIAL_TOKENS) + max(1, sum(count >= times for count in counts.values())), 32)


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step
