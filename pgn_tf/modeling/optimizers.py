"""The optimizer that a `TrainingConfig` describes."""

import keras

from pgn_tf.config import TrainingConfig
from pgn_tf.runtime.private_names import StandardWeightDecay

# Muon suits the hidden layers' matrices. These weights are updated by Adam, as the embeddings are.
ADAM_WEIGHTS = ["generator/kernel", "table", "gate/", "follow/", "selector/"]
# The fields of `TrainingConfig` that take effect only through `make_optimizer`.
OPTIMIZER_SETTINGS = {"optimizer", "learning_rate", "weight_decay", "clip_norm", "gradient_accumulation_steps"}


@keras.saving.register_keras_serializable("pgn_tf")
class Muon(StandardWeightDecay, keras.optimizers.Muon):
    """Keras's Muon, with the other optimizers' weight decay, since its own fails on several devices."""


def make_optimizer(training: TrainingConfig) -> keras.optimizers.Optimizer:
    accumulation = training.gradient_accumulation_steps
    shared = {
        "learning_rate": training.learning_rate,
        "weight_decay": training.weight_decay or None,
        "global_clipnorm": training.clip_norm,
        "gradient_accumulation_steps": accumulation if accumulation > 1 else None,
    }
    if training.optimizer == "muon":
        return Muon(momentum=0.9, ns_steps=3, adam_beta_2=0.99, exclude_layers=ADAM_WEIGHTS, **shared)
    if training.optimizer == "adagrad":
        return keras.optimizers.Adagrad(initial_accumulator_value=0.1, **shared)
    return keras.optimizers.Adam(beta_2=0.99, **shared)
