"""What a hypothesis may say next: lengths, a forced prefix, banned phrases and repeated n-grams."""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.decoding.search.step import IMPOSSIBLE, Options, Step
from pgn_tf.text.vocabulary import END, PAD, START, UNKNOWN

NEVER = 2**30  # a count of tokens that no hypothesis reaches
NOT_WORDS = (UNKNOWN, PAD, START, END)


class Blocker(NamedTuple):
    """Bans given phrases and repeated n-grams, which are phrases that the hypothesis has written.

    Both fields are [batch, beams, places].

    `watched` is the banned phrases followed by the hypothesis so far. `matched[j]` counts the tokens before place j
    that equal the hypothesis's latest ones. The token at j is banned once that count reaches j's threshold.
    """

    watched: tf.Tensor
    matched: tf.Tensor

    @classmethod
    def start(cls, options: Options, beams: tf.Tensor, steps: tf.Tensor) -> Blocker:
        row = tf.pad(options.banned.tokens, [[0, 0], [0, steps]], constant_values=PAD)
        watched = tf.tile(row[:, None], [1, beams, 1])
        return cls(watched, tf.zeros_like(watched))

    @staticmethod
    def thresholds(options: Options, steps: tf.Tensor) -> tf.Tensor:
        """[batch, 1, places]: how many tokens come before each place's own in its phrase or n-gram."""
        before = options.no_repeat_ngram[:, None] - 1
        repeats = tf.where((before >= 0) & (tf.range(steps) >= before), before, NEVER)
        return tf.concat([options.banned.preceding, repeats], 1)[:, None]

    def banned(self, thresholds: tf.Tensor) -> tf.Tensor:
        """The tokens that cannot come next; PAD in the other places."""
        return tf.where(self.matched >= thresholds, self.watched, PAD)

    def extend(self, tokens: tf.Tensor, steps_left: tf.Tensor) -> Blocker:
        """After `tokens`, [batch, beams]. `steps_left` counts this step too."""
        places = tf.shape(self.watched)[2]
        watched = tf.where(tf.range(places) == places - steps_left, tokens[..., None], self.watched)
        longer = tf.where(watched == tokens[..., None], self.matched + 1, 0)
        return Blocker(watched, tf.pad(longer[:, :, :-1], [[0, 0], [0, 0], [1, 0]]))


class Choices(NamedTuple):
    """The ways in which [batch, beams] hypotheses may go on."""

    log_probs: tf.Tensor  # [batch, beams, n]
    tokens: tf.Tensor  # [batch, beams, n]
    end_log_prob: tf.Tensor  # [batch, beams]; IMPOSSIBLE where it is too early to end


def choices(step: Step, count: tf.Tensor | None, banned: tf.Tensor, options: Options, length: tf.Tensor) -> Choices:
    """The allowed tokens after `length` others, the `count` likeliest among them. A forced token overrides any ban."""
    zeros = tf.zeros_like(banned[:, :, :1])
    log_probs, tokens = step.distribution.candidates(count, tf.concat([zeros + NOT_WORDS, banned], 2))

    forced = zeros + PAD if step.forced is None else tf.expand_dims(step.forced, 2)
    if options.prefix is not None:
        from_prefix = tf.gather(options.prefix, tf.minimum(length, tf.shape(options.prefix)[1] - 1), axis=1)
        forced = tf.where(_by_text(length < options.prefix_length), _by_text(from_prefix), forced)
    forced_log_prob, end_log_prob = tf.split(step.distribution.log_prob(tf.concat([forced, zeros + END], 2)), 2, 2)

    is_free = forced == PAD
    may_go_on, may_end = is_free & _by_text(length < options.max_length), _by_text(length >= options.min_length)
    if step.unfinished is not None:  # A hypothesis that has nothing left to copy must be able to end.
        is_stuck = ~may_go_on | (tf.reduce_max(log_probs, 2, keepdims=True) == IMPOSSIBLE)
        may_end = (may_end & ~tf.expand_dims(step.unfinished, 2)) | is_stuck
    may_end &= is_free
    return Choices(
        log_probs=tf.concat(
            [tf.where(is_free, IMPOSSIBLE, forced_log_prob), tf.where(may_go_on, log_probs, IMPOSSIBLE)], 2
        ),
        tokens=tf.concat([forced, tokens], 2),
        end_log_prob=tf.squeeze(tf.where(may_end, end_log_prob, IMPOSSIBLE), 2),
    )


def _by_text(values: tf.Tensor) -> tf.Tensor:
    return tf.reshape(values, [-1, 1, 1])
