"""What a search needs from a model, and what it gives back.

For one text, a step's time goes on the number of its ops and not on their size. So a value for each hypothesis keeps a
last axis of 1, ready to broadcast, and whatever does not change from step to step is made before the loop.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

IMPOSSIBLE = float("-inf")


class Distribution(Protocol):
    """The next token's probabilities for [batch, beams] hypotheses."""

    def log_prob(self, tokens: tf.Tensor) -> tf.Tensor:
        """Of `tokens`, [batch, beams, n]."""

    def candidates(self, count: tf.Tensor | None, banned: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """Log-probabilities and tokens, [batch, beams, n], in any order. Unused places are IMPOSSIBLE.

        They include the `count` likeliest tokens (all, for None) that are not in `banned`, [batch, beams, m].
        No token comes twice, and none is banned or special.
        """


class Overlap(NamedTuple):
    """Expected numbers of source words that are in the reference."""

    hits: tf.Tensor  # [batch, beams, 1]: among a hypothesis's tokens, each word counted once
    most: tf.Tensor  # [batch, 1, 1]: among all the source's words


class Step(NamedTuple):
    distribution: Distribution
    state: Any  # a nest of [batch * beams, ...]
    coverage: tf.Tensor  # [batch * beams, source], this step's attention included
    attention: tf.Tensor  # [batch, beams, source]
    gate: tf.Tensor  # [batch, beams, 1]
    overlap: Overlap | None = None  # of the tokens before this step's, where the model can tell
    unmatched: tf.Tensor | None = None  # [batch, beams, 1]: those tokens have a bracket without its partner
    forced: tf.Tensor | None = None  # [batch, beams, 1]: the only token that may come now, or PAD for a free choice
    position: tf.Tensor | None = None  # [batch, beams, 1]: where in the source the previous token was taken from
    unfinished: tf.Tensor | None = None  # [batch, beams, 1]: ending now would break a sentence off


# It takes the latest tokens, [batch, beams, 1], the state, and how many tokens have been written.
StepFunction = Callable[[tf.Tensor, Any, tf.Tensor], Step]


class Model(Protocol):
    first_state: Any  # a nest of [batch, ...]

    def stepper(self, options: Options, beams: tf.Tensor, texts: tf.Tensor | None = None) -> StepFunction:
        """For all the batch's texts, or for those at the indices `texts`. `options` has a row for each of them."""


class Phrases(NamedTuple):
    """Token sequences that must not appear, end to end in each row. Both are [batch, n]."""

    tokens: tf.Tensor
    preceding: tf.Tensor  # for a phrase's last token, how many come before it; NEVER for the others


class Options(NamedTuple):
    """Each text's own options: [batch], unless noted. One that is None is off, and adds nothing to the graph."""

    beam_size: tf.Tensor
    n_best: tf.Tensor
    min_length: tf.Tensor
    max_length: tf.Tensor
    length_penalty: tf.Tensor
    omission_penalty: tf.Tensor
    banned: Phrases
    no_repeat_ngram: tf.Tensor | None = None  # None only if `banned` is empty too
    coverage_penalty: tf.Tensor | None = None
    prefix: tf.Tensor | None = None  # [batch, n]
    prefix_length: tf.Tensor | None = None


class Sizes(NamedTuple):
    """The largest options in a batch. They set the shapes, so XLA must know them when it compiles."""

    beams: tf.Tensor
    n_best: tf.Tensor
    steps: tf.Tensor  # the end token included

    @classmethod
    def of(cls, options: Options) -> Sizes:
        return cls(*(tf.reduce_max(size) for size in (options.beam_size, options.n_best, options.max_length + 1)))


class Hypotheses(NamedTuple):
    """The best summaries of each text, best first. Past a summary's length, steps hold nothing of meaning."""

    found: tf.Tensor  # [batch, n]
    scores: tf.Tensor  # [batch, n]: the sum of log-probabilities, the end token included
    lengths: tf.Tensor  # [batch, n], without the end token
    tokens: tf.Tensor  # [batch, n, steps]
    log_probs: tf.Tensor  # [batch, n, steps]
    gates: tf.Tensor  # [batch, n, steps]
    attention: tf.Tensor  # [batch, n, steps, source]
    positions: tf.Tensor  # [batch, n, steps]: each token's `Step.position`, or -1


def by_text(values: tf.Tensor) -> tf.Tensor:
    """From [batch] to [batch, 1, 1]."""
    return tf.reshape(values, [-1, 1, 1])


def take_rows[T](arrays: T, rows: tf.Tensor) -> T:
    """Of each tensor in a nest."""
    return tf.nest.map_structure(lambda values: None if values is None else tf.gather(values, rows), arrays)


def run_while_last(body: Callable[..., Any], start: tuple[Any, ...], most: tf.Tensor) -> tuple[Any, ...]:
    """Repeats `values = body(*values)` while the last value is true. Only a tensor's first axis may change its size."""
    start = tf.nest.map_structure(lambda v: v if isinstance(v, tf.TensorArray) else tf.convert_to_tensor(v), start)

    def invariant(value: Any) -> tf.TensorShape:
        if isinstance(value, tf.TensorArray):
            return tf.TensorShape(None)
        return tf.TensorShape([None, *value.shape[1:]][: value.shape.rank])

    def keeping_shapes(*values: Any) -> Any:
        values = body(*values)
        for value, shape in zip(tf.nest.flatten(values), tf.nest.flatten(invariants), strict=True):
            if isinstance(value, tf.Tensor):
                value.set_shape(shape)
        return values

    invariants = tf.nest.map_structure(invariant, start)
    return tf.while_loop(
        lambda *values: values[-1], keeping_shapes, start, invariants, maximum_iterations=most, parallel_iterations=1
    )
