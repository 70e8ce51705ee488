"""What training lowers, and the other figures that it logs, for each pair of a batch."""

from functools import partial

import tensorflow as tf

from pgn_tf.config import ModelConfig
from pgn_tf.data.batching import Batch
from pgn_tf.modeling import losses
from pgn_tf.modeling.network import TeacherForced
from pgn_tf.text.vocabulary import PAD

LOSS_TERMS = ("loss", "log_likelihood", "coverage_loss", "selection_loss", "p_gen")
SELECTION_WEIGHT = 3.0


def loss_terms(forced: TeacherForced, batch: Batch, config: ModelConfig) -> dict[str, tf.Tensor]:
    """Each of `LOSS_TERMS`, [batch]. Training lowers the sum of `loss` and `selection_loss`."""
    mean = partial(losses.mean_over_steps, mask=batch["target"] != PAD)
    log_likelihood, coverage_loss = mean(forced.log_probs), mean(losses.coverage_loss(forced.attention))
    weight = config.coverage_weight if config.coverage else 0
    selection_loss = tf.zeros_like(log_likelihood)
    if forced.selection is not None:
        errors = losses.selection_loss(forced.selection, batch["source"], batch["target"])
        selection_loss = SELECTION_WEIGHT * losses.mean_over_steps(errors, batch["source"] != PAD)
    return {
        "loss": weight * coverage_loss - log_likelihood if weight else -log_likelihood,
        "log_likelihood": log_likelihood,
        "coverage_loss": coverage_loss,
        "selection_loss": selection_loss,
        "p_gen": mean(forced.p_gen),
    }
