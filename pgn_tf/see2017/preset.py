"""The settings of See, Liu and Manning (2017), "Get To The Point"."""

from typing import Any

PRESET: dict[str, Any] = {
    "wiring": "see2017",
    "max_source_length": 400,
    "max_target_length": 100,
    "vocabulary_size": 50_000,
    "generator_size": 50_000,
    "embedding_size": 128,
    "encoder_size": 256,
    "decoder_size": 256,
    "attention_size": 512,
    "coverage": True,
    "source_features": False,
    "follow_copies": False,
    "content_selection": False,
    "safeguards": False,
    "rank_passages": False,
    "exact_search": True,
    "dropout": 0.0,
    "batch_size": 16,
    "optimizer": "adagrad",
    "learning_rate": 0.15,
    "schedule": "constant",
    "clip_norm": 2.0,
    "beam_size": 4,
    "min_length": 35,
    "max_length": 100,
    "length_penalty": 1.0,
    "no_repeat_ngram": 0,
}
