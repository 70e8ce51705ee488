"""Tiny models with random weights, and batches for them."""

from contextlib import contextmanager

import numpy as np

from pgn_tf import DecodingOptions, ModelConfig, PointerGenerator, TrainingConfig
from pgn_tf.text.vocabulary import END, PAD, Vocabulary

SIZES = {"embedding_size": 6, "encoder_size": 5, "decoder_size": 7, "attention_size": 4}
# The equations of the model alone, which `tests/reference.py` follows.
PLAIN = dict.fromkeys(["source_features", "follow_copies", "content_selection", "safeguards"], False) | {"dropout": 0}
PLAIN_SEARCH = DecodingOptions(length_penalty=0, omission_penalty=0, no_repeat_ngram=0)
# `train` tunes no option that is given, which saves tracing the search.
UNTUNED = {"length_penalty": 0.75, "min_length": 1, "omission_penalty": 3, "no_repeat_ngram": 3}
QUICK_RUN = {"steps": 1, "optimizer": "adagrad", "xla": False, "quiet": True, "tensorboard": False, **SIZES, **UNTUNED}
SYSTEMS = {
    "attention": {"pointer": False, "coverage": False},
    "pointer": {"coverage": False},
    "coverage": {"coverage_weight": 0.7},
    "see2017": {"wiring": "see2017"},
    "follow": {"follow_copies": True, "content_selection": True},
}


def tiny_model(words="abcdefgh", generator_size=8, **settings):
    """With the default words, ids 4 to 7 can be generated, 8 to 11 only copied, and 12 + position is unknown."""
    config = ModelConfig(generator_size=generator_size, **SIZES | PLAIN | ModelConfig.pick(settings))
    training = TrainingConfig(
        **{"optimizer": "adam", "learning_rate": 0.006, "weight_decay": 0} | TrainingConfig.pick(settings)
    )
    vocabulary = words if isinstance(words, Vocabulary) else Vocabulary.of_words(words)
    model = PointerGenerator(vocabulary, config, training, PLAIN_SEARCH, given=())
    random = np.random.default_rng(0)
    for variable in model.network.weights:
        variable.assign(random.normal(0, 0.6, variable.shape))
    return model


def examples(pointer=True):
    """Uneven lengths, repeated unknown words, a copy-only word, and a target that is unknown."""
    unknown = (lambda position: 12 + position) if pointer else (lambda position: 0)
    return [
        ([4, 13, 9, 13, 5, 17, 4], [unknown(1), 9, 4, unknown(5), unknown(1), END]),
        ([12, 6, 12], [0, unknown(0), 7, END]),
        ([10], [10, END]),
    ]


def batch_of(pairs, spare=0):
    def pad(rows):
        width = max(map(len, rows)) + spare
        return np.array([row + [PAD] * (width - len(row)) for row in [*rows, *[[]] * spare]], np.int32)

    source, target = (pad(rows) for rows in zip(*pairs, strict=True))
    return {"source": source, "features": np.zeros_like(source), "target": target}


def assert_same_weights(model, other):
    for ours, theirs in zip(model.network.get_weights(), other.network.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@contextmanager
def optimized_graphs(enabled=True):
    """Training that is compared bit for bit with another process's needs them, as that process has them."""
    import tensorflow as tf  # Not before pgn_tf, which turns oneDNN on.

    was_off = tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer", False)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not enabled})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": was_off})
