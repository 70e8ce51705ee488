"""Where a corpus, or the time to train on it, calls for other settings than the defaults in `config.py`."""

import math
import os
from collections import Counter
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from pgn_tf.config import DecodingOptions, ModelConfig, RunOptions, TrainingConfig
from pgn_tf.layers.bert import BertSizes
from pgn_tf.planning.profile import Profile, quantile
from pgn_tf.planning.words import public_words
from pgn_tf.text.vocabulary import SPECIAL_TOKENS

MODEL, TRAINING, DECODING = ModelConfig(), TrainingConfig(), DecodingOptions()
WIDTHS = {"embedding_size", "encoder_size", "decoder_size", "attention_size"}
RATES = {"muon": TRAINING.learning_rate, "adam": 0.006, "adagrad": 0.15}

# What training costs on two CPU cores. No clock is read, so the same command always chooses alike.
START_UP_SECONDS = 20
SOURCE_TOKEN_SECONDS, TARGET_TOKEN_SECONDS, ATTENTION_SECONDS = 22e-6, 100e-6, 0.3e-6
COST_OF_DOUBLE_WIDTH = 3
# One core's time for one weight of a pretrained layer and one token. Unlike training, this divides among the cores.
PRETRAINED_WEIGHT_SECONDS, MOST_USEFUL_CORES = 6e-11, 8
# Higher layers suit the task that the encoder was trained for more than ours, and each one slows every summary.
MOST_PRETRAINED_LAYERS = 6
PRETRAINED_SHARE = 0.5  # of the minutes, for reading each source once
USUAL_DEV_PAIRS = 250


def choose(profile: Profile, given: Mapping[str, Any], budget: RunOptions) -> dict[str, Any]:
    """The rules' settings, chosen to suit those that are `given`. The caller lets `given` override them."""
    pointer, epochs = given.get("pointer", MODEL.pointer), affordable_epochs(profile, given, budget)
    small_corpus, long_summaries = profile.pairs < 10_000, quantile(profile.target_lengths, 0.5) >= 30
    wide = profile.pairs >= 50_000 and budget.minutes and epochs >= 4 * COST_OF_DOUBLE_WIDTH
    widths = {name: 2 * size if wide else size for name, size in MODEL.model_dump(include=WIDTHS).items()}
    epochs /= COST_OF_DOUBLE_WIDTH if wide else 1
    may_memorize = small_corpus and epochs >= 5

    copies = Counter({position: count for position, count in profile.copy_positions.items() if position >= 0})
    last_useful = quantile(copies, 0.9 if epochs < 2 else 0.98) + 1 if copies else 0
    if given.get("rank_passages"):
        last_useful = MODEL.max_source_length
    optimizer, selects = given.get("optimizer", TRAINING.optimizer), given.get("content_selection", pointer)
    narrowness = min(1, MODEL.decoder_size / given.get("decoder_size", widths["decoder_size"]))
    caution = 0.5 if may_memorize and given.get("pretrained") else 1  # Its states make memorizing easy.
    words = public_words(profile)
    return widths | {
        "rank_passages": given.get("rank_passages", MODEL.rank_passages),
        # Summaries of several sentences are where a model splices two facts into a false one.
        "sentences": "in_order" if long_summaries and pointer and given.get("safeguards", True) else MODEL.sentences,
        # Reading on costs time and adds little once nearly every word that summaries copy has appeared.
        "max_source_length": min(_round_up(max(last_useful, 128), 16), MODEL.max_source_length),
        "max_target_length": min(quantile(profile.target_lengths, 0.995) + 2, MODEL.max_target_length),
        # Rarer words stay unknown, which is how the model learns to copy words that it has never seen.
        "vocabulary_size": min(_words_seen(words, profile.pairs_with, 5), MODEL.vocabulary_size),
        "generator_size": min(_words_seen(words, profile.targets_with, 10), MODEL.generator_size),
        # A one-sentence summary hardly repeats itself, and there the coverage loss costs ROUGE.
        "coverage": long_summaries or "coverage_weight" in given,
        "follow_copies": pointer,
        "content_selection": selects,
        # Dropout guards against memorizing, which needs several passes over a pair.
        "dropout": 0.0 if epochs < 2 else 0.1 if epochs < 5 else 0.3 if may_memorize else MODEL.dropout,
        "word_dropout": 0.15 if may_memorize and "dropout" not in given else MODEL.word_dropout,
        "learning_rate": RATES[optimizer] * (1 if optimizer == "adagrad" else narrowness * caution),
        "weight_decay": 0.0 if optimizer != "muon" else 0.2 if may_memorize else TRAINING.weight_decay,
        "batch_size": 64 if epochs >= 5 and not small_corpus and not budget.steps else TRAINING.batch_size,
        "min_length": quantile(profile.target_lengths, 0.4 if long_summaries else 0.1),
        "length_penalty": 1.0 if long_summaries else DECODING.length_penalty,
        # From very few pairs a model learns which words matter better than it learns to write.
        "omission_penalty": 0.0 if not selects else 5.0 if profile.pairs < 2500 else DECODING.omission_penalty,
    }


def affordable_epochs(profile: Profile, given: Mapping[str, Any], budget: RunOptions) -> float:
    """Roughly how often the budget lets the model see each pair. Minutes on a GPU count as plenty."""
    if budget.steps:
        return budget.steps * given.get("batch_size", TRAINING.batch_size) / profile.pairs
    if not budget.minutes or tf.config.list_physical_devices("GPU"):
        return math.inf
    source, target = (
        sum(length * count for length, count in lengths.items()) / profile.pairs
        for lengths in (profile.source_lengths, profile.target_lengths)
    )
    pair_seconds = source * SOURCE_TOKEN_SECONDS + (target + 1) * (TARGET_TOKEN_SECONDS + source * ATTENTION_SECONDS)
    return (60 * budget.minutes - START_UP_SECONDS) / (profile.pairs * pair_seconds)


def affordable_layers(profile: Profile, sizes: BertSizes, window: int, budget: RunOptions) -> int:
    most = min(sizes.num_hidden_layers, MOST_PRETRAINED_LAYERS)
    if not budget.minutes or tf.config.list_physical_devices("GPU"):
        return most
    tokens = sum(min(length, window) * count for length, count in profile.source_lengths.items())
    weights = sizes.hidden_size * (4 * sizes.hidden_size + 2 * sizes.intermediate_size)
    layer_seconds = tokens * (1 + USUAL_DEV_PAIRS / profile.pairs) * weights * PRETRAINED_WEIGHT_SECONDS
    layer_seconds /= min(os.process_cpu_count() or 1, MOST_USEFUL_CORES)
    return max(1, min(most, int(PRETRAINED_SHARE * 60 * budget.minutes / layer_seconds)))


def _words_seen(words: set[bytes], counts: Counter[bytes], times: int) -> int:
    return _round_up(len(SPECIAL_TOKENS) + max(1, sum(counts[word] >= times for word in words)), 32)


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step
