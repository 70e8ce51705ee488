"""What a hypothesis may say next: lengths, a forced prefix, banned phrases and repeated n-grams."""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.decoding.search.step import IMPOSSIBLE, Options, Sizes, Step, by_text
from pgn_tf.text.vocabulary import END, PAD

NEVER = 2**30  # a count of tokens that no hypothesis reaches


class Blocker(NamedTuple):
    """Bans given phrases and repeated n-grams, which are phrases that the hypothesis has written.

    Both fields are [hypotheses, places].

    `watched` is the banned phrases followed by the hypothesis so far. `matched[j]` counts the tokens before place j
    that equal the hypothesis's latest ones. The token at j is banned once that count reaches j's threshold.
    """

    watched: tf.Tensor
    matched: tf.Tensor

    @classmethod
    def start(cls, options: Options, steps: tf.Tensor) -> MaybeBlocker:
        """An empty tuple if the options can ban nothing."""
        if options.no_repeat_ngram is None:
            return ()
        watched = tf.pad(options.banned.tokens, [[0, 0], [0, steps]], constant_values=PAD)
        return cls(watched, tf.zeros_like(watched))


type MaybeBlocker = Blocker | tuple[()]


class Choices(NamedTuple):
    """The ways in which [batch, beams] hypotheses may go on."""

    log_probs: tf.Tensor  # [batch, beams, n]
    tokens: tf.Tensor  # [batch, beams, n]
    end_log_prob: tf.Tensor  # [batch, beams, 1]; IMPOSSIBLE where it is too early to end


class Constraints:
    def __init__(self, options: Options, sizes: Sizes) -> None:
        self.options = options
        self.min_length, self.max_length = by_text(options.min_length), by_text(options.max_length)
        self.by_beam = tf.stack([tf.size(options.min_length), sizes.beams, -1])
        self.ends = tf.fill([tf.size(options.min_length), sizes.beams, 1], END)
        if options.no_repeat_ngram is None:
            return
        # For each of a `Blocker`'s places: how many tokens come before its own in its phrase or n-gram.
        before = options.no_repeat_ngram[:, None] - 1
        repeats = tf.where((before >= 0) & (tf.range(sizes.steps) >= before), before, NEVER)
        thresholds = tf.concat([options.banned.preceding, repeats], 1)
        self.thresholds = tf.gather(thresholds, tf.range(tf.size(self.ends)) // sizes.beams)
        self.written_at = tf.range(-tf.shape(options.banned.tokens)[1], sizes.steps)  # the step that fills each place

    def choices(self, step: Step, count: tf.Tensor | None, blocker: MaybeBlocker, length: tf.Tensor) -> Choices:
        """The allowed tokens after `length` others, the `count` likeliest among them. A forced token overrides bans."""
        forced = self.ends + (PAD - END) if step.forced is None else step.forced
        if (prefix := self.options.prefix) is not None:
            from_prefix = tf.gather(prefix, tf.minimum(length, tf.shape(prefix)[1] - 1), axis=1)
            forced = tf.where(by_text(length < self.options.prefix_length), by_text(from_prefix), forced)
        forced_log_prob, end_log_prob = tf.split(step.distribution.log_prob(tf.concat([forced, self.ends], 2)), 2, 2)
        banned = None
        if blocker:
            banned = tf.reshape(tf.where(blocker.matched >= self.thresholds, blocker.watched, PAD), self.by_beam)
        log_probs, tokens = step.distribution.candidates(count, banned)

        is_free = forced == PAD
        may_go_on, may_end = is_free & (length < self.max_length), length >= self.min_length
        if step.unfinished is not None:  # A hypothesis that has nothing left to copy must be able to end.
            is_stuck = ~may_go_on | (tf.reduce_max(log_probs, 2, keepdims=True) == IMPOSSIBLE)
            may_end = (may_end & ~step.unfinished) | is_stuck
        return Choices(
            log_probs=tf.concat([forced_log_prob + _only(~is_free), log_probs + _only(may_go_on)], 2),
            tokens=tf.concat([forced, tokens], 2),
            end_log_prob=end_log_prob + _only(may_end & is_free),
        )

    def extend(self, blocker: MaybeBlocker, tokens: tf.Tensor, length: tf.Tensor) -> MaybeBlocker:
        """After `tokens`, which follow `length` others."""
        if not blocker:
            return blocker
        tokens = tf.reshape(tokens, [-1, 1])
        watched = tf.where(self.written_at == length, tokens, blocker.watched)
        longer = (blocker.matched + 1) * tf.cast(watched == tokens, tf.int32)
        return Blocker(watched, tf.pad(longer[:, :-1], [[0, 0], [1, 0]]))


def _only(allowed: tf.Tensor) -> tf.Tensor:
    """0 where `allowed`, else IMPOSSIBLE. Adding this is faster than `tf.where`."""
    return tf.math.log(tf.cast(allowed, tf.float32))
