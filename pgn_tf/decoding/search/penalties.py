"""How hypotheses are ranked. Penalties never change a reported score."""

import tensorflow as tf

from pgn_tf.decoding.search.step import Options, Overlap, Step, by_text

TOKENS_PER_SELECTED_WORD = 1.5  # A reference also has repeats, and words that its source lacks.
UNMATCHED_F1 = 0.25  # An unmatched bracket costs as much as this much F1.
UNFINISHED_COST = 1e3  # A summary that `max_length` breaks off ranks below every other.
# The quick stop supposes that a hypothesis may yet grow by this share, with no loss of score, and gain this much F1.
LIKELY_GROWTH, LIKELY_F1_GAIN = 0.125, 0.05


class Penalties:
    """A hypothesis's rank is its score over `divisor`, less `cost`. Results broadcast to [batch, beams, 1]."""

    def __init__(self, options: Options, exact: bool) -> None:
        self.exact = exact
        self.length, self.omission = by_text(options.length_penalty), by_text(options.omission_penalty)
        self.coverage = None if options.coverage_penalty is None else by_text(options.coverage_penalty)
        self.likely_gain = LIKELY_F1_GAIN * self.omission
        self.max_length = by_text(tf.cast(options.max_length, tf.float32))

    def divisor(self, length: tf.Tensor) -> tf.Tensor:
        """For `length` tokens and the end token. A penalty of 1 gives their mean."""
        return (length + 1) ** self.length

    def cost(self, step: Step, length: tf.Tensor) -> tf.Tensor:
        """The omission penalty times (1 - the F1 that a hypothesis can expect), and the cost of its coverage."""
        cost = tf.zeros_like(step.gate)
        if overlap := step.overlap:
            both_lengths = length + TOKENS_PER_SELECTED_WORD * overlap.most
            cost = self.omission * (1 - overlap.hits * tf.math.divide_no_nan(2.0, both_lengths))
        if self.coverage is not None:  # Attention beyond 1 on a position is penalized (Gehrmann et al., 2018).
            excess = tf.reduce_sum(tf.nn.relu(step.coverage - 1.0), 1)
            cost += self.coverage * tf.reshape(excess, tf.shape(step.gate))
        return cost

    def end_cost(self, step: Step) -> tf.Tensor | float:
        """Taken off only at the end, since until then a bracket may yet be closed and a sentence finished."""
        cost = 0.0
        if step.unmatched is not None:
            cost = self.omission * (UNMATCHED_F1 * tf.cast(step.unmatched, tf.float32))
        if step.unfinished is not None:
            cost += UNFINISHED_COST * tf.cast(step.unfinished, tf.float32)
        return cost

    def hope(self, step: Step, length: tf.Tensor, cost: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The largest divisor and the least cost that a continuation of `step` is likely to reach, or can reach."""
        if not self.exact:
            longest = tf.minimum((1 + LIKELY_GROWTH) * length + (2 + LIKELY_GROWTH), self.max_length)
            return self.divisor(longest), cost - self.likely_gain
        if overlap := step.overlap:
            perfect = Overlap(overlap.most + tf.zeros_like(overlap.hits), overlap.most)
            cost = self.cost(step._replace(overlap=perfect), tf.maximum(length + 1, overlap.most))
        return self.divisor(self.max_length), cost
