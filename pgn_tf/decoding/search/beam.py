"""Beam search over a batch of texts, each with its own options."""

from typing import Any, NamedTuple

import tensorflow as tf

from pgn_tf.decoding.search.constraints import Blocker, Constraints, MaybeBlocker
from pgn_tf.decoding.search.history import History
from pgn_tf.decoding.search.penalties import Penalties
from pgn_tf.decoding.search.step import (
    IMPOSSIBLE,
    Hypotheses,
    Model,
    Options,
    Sizes,
    by_text,
    run_while_last,
    take_rows,
)
from pgn_tf.text.vocabulary import START

# Leaving the decided texts out takes about as long as a step, so it waits until only this share is undecided.
SHRINK_AT = 0.6
FEWEST_TEXTS_TO_SHRINK = 4
NOT_ENDED = (IMPOSSIBLE, 0.0, 0.0, 0.0)


class Live(NamedTuple):
    """The hypotheses that have not ended: [batch * beams, ...]."""

    blocker: MaybeBlocker
    state: Any


class Progress(NamedTuple):
    length: tf.Tensor
    tokens: tf.Tensor  # [batch, beams, 1]: the latest of each live hypothesis
    scores: tf.Tensor  # [batch, beams, 1]: IMPOSSIBLE for an empty beam, and for every beam of a decided text
    live: Live
    ended: tf.Tensor  # [batch, n, 4], best first: the rank, the score, the length and the beam
    history: History


def beam_search(model: Model, options: Options, sizes: Sizes, exact: bool = False, shrink: bool = True) -> Hypotheses:
    """Searches until no live hypothesis is likely to enter any text's n best; with `exact`, until none can.

    A hypothesis may end where the end token ranks among the beam's continuations, so a beam of 1 is greedy.
    With `shrink`, which XLA cannot compile, the texts that are decided leave the batch.
    """
    batch = tf.size(options.beam_size)
    now = Progress(
        length=tf.constant(0),
        tokens=tf.fill([batch, sizes.beams, 1], START),
        scores=tf.tile(tf.where(tf.range(sizes.beams) == 0, 0.0, IMPOSSIBLE)[None, :, None], [batch, 1, 1]),
        live=take_rows(
            Live(Blocker.start(options, sizes.steps), model.first_state), tf.range(batch * sizes.beams) // sizes.beams
        ),
        ended=tf.tile([[NOT_ENDED]], [batch, sizes.n_best, 1]),
        history=History.start(sizes.steps),
    )

    def search_and_shrink(texts: tf.Tensor, now: Progress, all_ended: tf.Tensor, _: tf.Tensor) -> Any:
        count = tf.size(texts)
        enough = tf.where(count < FEWEST_TEXTS_TO_SHRINK, 0, tf.cast(SHRINK_AT * tf.cast(count, tf.float32), tf.int32))
        now = _search(model, options, sizes, exact, now, texts, enough)
        all_ended = tf.tensor_scatter_nd_update(all_ended, texts[:, None], now.ended)
        kept = tf.cast(tf.where(tf.reduce_max(now.scores, [1, 2]) > IMPOSSIBLE)[:, 0], tf.int32)
        tokens, scores, ended, texts = take_rows((now.tokens, now.scores, now.ended, texts), kept)
        live = take_rows(now.live, tf.reshape(kept[:, None] * sizes.beams + tf.range(sizes.beams), [-1]))
        return texts, now._replace(tokens=tokens, scores=scores, live=live, ended=ended), all_ended, tf.size(kept) > 0

    if shrink:
        _, now, ended, _ = run_while_last(search_and_shrink, (tf.range(batch), now, now.ended, True), sizes.steps)
    else:
        now = _search(model, options, sizes, exact, now)
        ended = now.ended
    ranks, scores, lengths, beams = tf.unstack(ended, len(NOT_ENDED), axis=2)
    found = (ranks > IMPOSSIBLE) & (tf.range(sizes.n_best) < options.n_best[:, None])
    return now.history.trace(found, scores, tf.where(found, tf.cast(lengths, tf.int32), 0), tf.cast(beams, tf.int32))


def _search(
    model: Model,
    options: Options,
    sizes: Sizes,
    exact: bool,
    start: Progress,
    texts: tf.Tensor | None = None,
    enough: tf.Tensor | int = 0,
) -> Progress:
    """Goes on with `texts` until no more than `enough` of them are undecided."""
    history_rows = None
    if texts is not None:  # A text that has left repeats another's entries, which are never traced back to.
        history_rows = tf.scatter_nd(texts[:, None], tf.range(tf.size(texts)), tf.shape(options.beam_size))
        options = take_rows(options, texts)
    step_function = model.stepper(options, sizes.beams, texts)
    constraints, penalties = Constraints(options, sizes), Penalties(options, exact)
    batch, beam = tf.size(options.beam_size), tf.range(sizes.beams)[:, None]
    flat_by_text, zeros = tf.stack([batch, -1]), tf.zeros_like(start.scores)
    beam_numbers = tf.cast(beam, tf.float32) + zeros
    first_beam = by_text(tf.range(batch) * sizes.beams) + tf.zeros_like(start.tokens)
    unused = tf.where(beam < by_text(options.beam_size), 0.0, IMPOSSIBLE)
    last_beam, last_best = by_text(options.beam_size) - 1, by_text(options.n_best) - 1

    def advance(now: Progress, _: tf.Tensor) -> tuple[Progress, tf.Tensor]:
        step = step_function(now.tokens, now.live.state, now.length)
        allowed = constraints.choices(step, sizes.beams, now.live.blocker, now.length)
        length = tf.cast(now.length, tf.float32)
        divisor, cost = penalties.divisor(length), penalties.cost(step, length)

        # All of a text's ranks have one divisor, so they are compared before the division.
        penalized = now.scores - cost * divisor
        best_ranks, best = tf.math.top_k(tf.reshape(penalized + allowed.log_probs, flat_by_text), sizes.beams)
        best = tf.expand_dims(best, 2)
        parents = best // tf.shape(allowed.tokens)[2]
        tokens, log_probs = (
            _take(tf.reshape(each, flat_by_text), best) for each in (allowed.tokens, allowed.log_probs)
        )
        rows = tf.reshape(first_beam + parents, [-1])
        scores = _take(tf.squeeze(now.scores, 2), parents) + log_probs + unused

        end_ranks = penalized + allowed.end_log_prob
        is_in_beam = end_ranks >= _take(best_ranks, last_beam)
        end_ranks = tf.where(is_in_beam, end_ranks / divisor - penalties.end_cost(step), IMPOSSIBLE)
        ends = [end_ranks, now.scores + allowed.end_log_prob, length + zeros, beam_numbers]
        ended = tf.concat([now.ended, tf.concat(ends, 2)], 1)
        ended_ranks, order = tf.math.top_k(ended[:, :, 0], sizes.n_best)

        # Scores only fall, so no continuation ranks above this unless it outdoes the hope.
        largest_divisor, least_cost = penalties.hope(step, length, cost)
        hopes = scores / largest_divisor - _take(tf.squeeze(least_cost, 2), parents)
        undecided = tf.reduce_max(hopes, 1, keepdims=True) > _take(ended_ranks, last_best)
        live = take_rows(Live(now.live.blocker, step.state), rows)
        return Progress(
            now.length + 1,
            tokens,
            tf.where(undecided, scores, IMPOSSIBLE),
            live._replace(blocker=constraints.extend(live.blocker, tokens, now.length)),
            _take(ended, order),
            now.history.write(now.length, parents, tokens, log_probs, step, history_rows),
        ), tf.reduce_sum(tf.cast(undecided, tf.int32), [0, 1, 2]) > enough

    return run_while_last(advance, (start, True), sizes.steps)[0]


def _take(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """From each text's own row."""
    return tf.gather(values, places, batch_dims=1)
