"""Drawing summaries at random, under the same constraints as beam search."""

from typing import Any

import numpy as np
import tensorflow as tf

from pgn_tf.decoding.search.constraints import Blocker, Constraints, MaybeBlocker
from pgn_tf.decoding.search.history import History
from pgn_tf.decoding.search.step import IMPOSSIBLE, Hypotheses, Model, Options, Sizes, run_while_last
from pgn_tf.text.vocabulary import END, START


def keep_top_k(weights: tf.Tensor, k: tf.Tensor) -> tf.Tensor:
    """Zeroes all but the k largest weights of each row. Ties at the edge are kept."""
    least = tf.math.top_k(weights, tf.minimum(k, tf.shape(weights)[1])).values[:, -1:]
    return tf.where(weights >= least, weights, 0.0)


def draw(weights: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
    """An index for each row, in proportion to its weights, from `uniform` in [0, 1)."""
    edges = tf.cumsum(tf.cast(weights, tf.float64), 1)
    index = tf.searchsorted(edges, edges[:, -1:] * uniform[:, None], side="right")
    return tf.minimum(index, tf.shape(weights)[1] - 1)


def draw_top_p(weights: tf.Tensor, p: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
    """As `draw`, among the fewest largest weights that hold the share p of each row.

    Sorting the weights would take longer than the model's step. So we draw from all of them and, if the draw
    falls outside that share, draw again among the weights that are larger than it.
    """
    needed = tf.maximum(p * tf.reduce_sum(weights, 1), np.finfo(np.float32).tiny)

    def attempt(weights: tf.Tensor, uniform: tf.Tensor, *_: tf.Tensor) -> tuple[tf.Tensor, ...]:
        index = draw(weights, uniform)
        larger = weights * tf.cast(weights > tf.gather(weights, index, batch_dims=1), weights.dtype)
        outside = tf.reduce_sum(larger, 1) >= needed
        hashed = tf.cast(tf.bitcast(tf.fingerprint(uniform)[:, :4], tf.uint32), tf.float64) / 2**32
        weights, uniform = tf.where(outside[:, None], larger, weights), tf.where(outside, hashed, uniform)
        return weights, uniform, index, tf.reduce_any(outside)

    start = (weights, uniform, tf.zeros_like(weights[:, :1], tf.int32), True)
    return run_while_last(attempt, start, tf.shape(weights)[1])[2]


def sample(
    model: Model,
    options: Options,
    sizes: Sizes,
    *,
    uniforms: tf.Tensor,  # [batch, steps], float64: all the randomness, so that a row does not depend on its batch
    temperature: tf.Tensor,
    top_k: tf.Tensor,
    top_p: tf.Tensor,
) -> Hypotheses:
    """One summary for each text. Scores are the model's own, before temperature and truncation."""
    zeros = tf.zeros_like(options.max_length)[:, None]
    step_function, constraints = model.stepper(options, sizes.beams), Constraints(options, sizes)

    def advance(t: tf.Tensor, tokens: tf.Tensor, state: Any, blocker: MaybeBlocker, *rest: Any) -> Any:
        scores, lengths, history, _ = rest
        step = step_function(tokens[..., None], state, t)
        allowed = constraints.choices(step, None, blocker, t)
        log_probs = tf.concat([allowed.end_log_prob, allowed.log_probs], 2)[:, 0]
        top = tf.maximum(tf.reduce_max(log_probs, 1, keepdims=True), tf.float32.min)
        weights = tf.exp((log_probs - top) / temperature)
        weights = tf.cond(top_k > 0, lambda: keep_top_k(weights, top_k), lambda: weights)
        uniform = uniforms[:, t]
        index = tf.cond(top_p < 1, lambda: draw_top_p(weights, top_p, uniform), lambda: draw(weights, uniform))

        going = tokens != END
        log_prob = tf.where(going, tf.gather(log_probs, index, batch_dims=1), 0.0)
        drawn = tf.gather(tf.concat([zeros + END, allowed.tokens[:, 0]], 1), index, batch_dims=1)
        tokens = tf.where(going & (log_prob > IMPOSSIBLE), drawn, END)
        going = tokens != END
        history = history.write(t, zeros[..., None], tokens[..., None], log_prob[..., None], step)
        rest = (scores + log_prob, lengths + tf.cast(going, tf.int32), history)
        return t + 1, tokens, step.state, constraints.extend(blocker, tokens, t), *rest, tf.reduce_any(going)

    blocker, history = Blocker.start(options, sizes.steps), History.start(sizes.steps)
    start = (0, zeros + START, model.first_state, blocker, tf.zeros_like(zeros, tf.float32), zeros, history, True)
    *_, scores, lengths, history, _ = run_while_last(advance, start, sizes.steps)
    found = scores > IMPOSSIBLE
    return history.trace(found, scores, tf.where(found, lengths, 0), zeros)
