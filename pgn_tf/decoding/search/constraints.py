"""What a hypothesis may say next: lengths, a forced prefix, banned phrases and repeated n-grams."""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.decoding.search.step import IMPOSSIBLE, Distribution, Options
from pgn_tf.text.vocabulary import END, PAD, START, UNKNOWN

NEVER = 2**30  # a lead that no hypothesis can match
NOT_WORDS = (UNKNOWN, PAD, START, END)


class Blocker(NamedTuple):
    """Bans phrases and repeats by one mechanism. Both fields are [batch, beams, places].

    `watched` is the banned phrases followed by the hypothesis so far. `matched[j]` counts the tokens before place j
    that equal the hypothesis's latest ones. The token at j is banned once that count reaches the place's lead.
    """

    watched: tf.Tensor
    matched: tf.Tensor

    @classmethod
    def start(cls, options: Options, beams: tf.Tensor, steps: tf.Tensor) -> Blocker:
        row = tf.pad(options.banned.tokens, [[0, 0], [0, steps]], constant_values=PAD)
        watched = tf.tile(row[:, None], [1, beams, 1])
        return cls(watched, tf.zeros_like(watched))

    @staticmethod
    def leads(options: Options, steps: tf.Tensor) -> tf.Tensor:
        """[batch, 1, places]. An n-gram cannot start before the hypothesis does."""
        lead = options.no_repeat_ngram[:, None] - 1
        repeats = tf.where((lead >= 0) & (tf.range(steps) >= lead), lead, NEVER)
        return tf.concat([options.banned.lead, repeats], 1)[:, None]

    def banned(self, leads: tf.Tensor) -> tf.Tensor:
        """The tokens that cannot come next; PAD in the other places."""
        return tf.where(self.matched >= leads, self.watched, PAD)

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


def may_end(options: Options, length: tf.Tensor) -> tf.Tensor:
    return length >= tf.maximum(options.min_length, options.prefix_length)


def forced_token(options: Options, length: tf.Tensor) -> tf.Tensor:
    return tf.gather(options.prefix, tf.minimum(length, tf.shape(options.prefix)[1] - 1), axis=1)


def choices(
    distribution: Distribution, count: tf.Tensor | None, banned: tf.Tensor, options: Options, length: tf.Tensor
) -> Choices:
    """The allowed tokens after `length` others, the `count` likeliest among them. A prefix overrides any ban."""
    everywhere = tf.zeros_like(banned[:, :, :1])
    log_probs, tokens = distribution.candidates(count, tf.concat([everywhere + NOT_WORDS, banned], 2))
    forced = everywhere + forced_token(options, length)[:, None, None]
    forced_log_prob, end_log_prob = tf.split(distribution.log_prob(tf.concat([forced, everywhere + END], 2)), 2, 2)

    def only_if(allowed: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        return tf.where(allowed[:, None, None], values, IMPOSSIBLE)

    in_prefix = length < options.prefix_length
    free = ~in_prefix & (length < options.max_length)
    return Choices(
        log_probs=tf.concat([only_if(in_prefix, forced_log_prob), only_if(free, log_probs)], 2),
        tokens=tf.concat([forced, tokens], 2),
        end_log_prob=tf.squeeze(only_if(may_end(options, length), end_log_prob), 2),
    )
