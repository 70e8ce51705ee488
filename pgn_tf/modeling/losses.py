"""The pointer-generator's probabilities and losses, in log space."""

import tensorflow as tf

LOG_ZERO = -1e9  # finite, so that gradients are too
TINY = 1e-30


def log_copy_share(gate: tf.Tensor, attention: tf.Tensor, in_source: tf.Tensor) -> tf.Tensor:
    """log((1 - p_gen) * attention), where `attention` is summed over a token's occurrences in the source."""
    return tf.where(in_source, tf.math.log_sigmoid(-gate) + tf.math.log(tf.maximum(attention, TINY)), LOG_ZERO)


def log_generator_share(gate: tf.Tensor, log_p_voc: tf.Tensor, in_generator: tf.Tensor) -> tf.Tensor:
    """log(p_gen * P_voc)."""
    return tf.where(in_generator, tf.math.log_sigmoid(gate) + log_p_voc, LOG_ZERO)


def log_add(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """log(exp(a) + exp(b))."""
    top = tf.stop_gradient(tf.maximum(a, b))
    return top + tf.math.log(tf.exp(a - top) + tf.exp(b - top))


def attention_on(ids: tf.Tensor, source_ids: tf.Tensor, attention: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For `ids` [..., steps]: the attention on each one's occurrences in the source, and whether it has any."""
    occurs = ids[..., None] == source_ids[..., None, :]
    return tf.reduce_sum(attention * tf.cast(occurs, attention.dtype), -1), tf.reduce_any(occurs, -1)


def coverage_loss(attention: tf.Tensor) -> tf.Tensor:
    """sum_i min(a_ti, cov_ti): [batch, steps, source] to [batch, steps]."""
    steps = tf.range(tf.shape(attention)[1])
    coverage = tf.cast(steps[:, None] > steps, attention.dtype) @ attention  # far faster than tf.cumsum
    return tf.reduce_sum(tf.minimum(attention, coverage), 2)


def mean_over_steps(values: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """[batch, steps] to [batch]; zero for a row of padding."""
    steps = tf.reduce_sum(tf.cast(mask, values.dtype), 1)
    return tf.reduce_sum(tf.where(mask, values, 0.0), 1) / tf.maximum(steps, 1.0)


def selection_loss(logits: tf.Tensor, source: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """Cross-entropy of the guess that each source token is in the target (Gehrmann et al., 2018): [batch, source]."""
    in_target = tf.reduce_any(source[..., None] == target[:, None], 2)
    return tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(in_target, logits.dtype), logits)
