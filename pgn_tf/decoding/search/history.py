"""The backpointers of a search and what each step saw, from which the best hypotheses are traced back."""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.decoding.search.step import Hypotheses, Step


class History(NamedTuple):
    """One entry a step. Nothing here is reordered with the beams, so a step's cost does not grow with its number."""

    parents: tf.TensorArray  # [batch, beams]: the beam that each new beam continues
    tokens: tf.TensorArray  # [batch, beams]
    log_probs: tf.TensorArray  # [batch, beams]
    gates: tf.TensorArray  # [batch * beams], by parent
    attention: tf.TensorArray  # [batch * beams, source], by parent
    positions: tf.TensorArray  # [batch, beams]: of the tokens of the step before

    @classmethod
    def start(cls, steps: tf.Tensor) -> History:
        return cls(*(tf.TensorArray(dtype, steps) for dtype in (tf.int32, tf.int32, *[tf.float32] * 3, tf.int32)))

    def write(self, t: tf.Tensor, parents: tf.Tensor, tokens: tf.Tensor, log_probs: tf.Tensor, step: Step) -> History:
        position = tf.zeros_like(tokens) - 1 if step.position is None else step.position
        values = (parents, tokens, log_probs, step.gate, step.attention, position)
        return History(*(array.write(t, value) for array, value in zip(self, values, strict=True)))

    def trace(self, found: tf.Tensor, scores: tf.Tensor, lengths: tf.Tensor, beams: tf.Tensor) -> Hypotheses:
        """The hypotheses that ended in `beams` after `lengths` tokens. All four are [batch, n]."""
        parents, tokens, log_probs, gates, attention, positions = (array.stack() for array in self)
        steps, batch, width = tf.unstack(tf.shape(parents), 3)

        def back(t: tf.Tensor, beam: tf.Tensor, path: tf.TensorArray) -> tuple[tf.Tensor, tf.Tensor, tf.TensorArray]:
            parent = tf.where(t < lengths, tf.gather(parents[t], beam, batch_dims=1), beam)
            return t - 1, tf.ensure_shape(parent, beams.shape), path.write(t, beam)

        start = (tf.maximum(tf.reduce_max(lengths) - 1, 0), beams, tf.TensorArray(tf.int32, steps))
        path = tf.while_loop(lambda t, *_: t >= 0, back, start, maximum_iterations=steps)[2].stack()

        first_beam = (tf.range(steps) * batch + tf.range(batch)[:, None, None]) * width  # in the flattened arrays
        own = first_beam + tf.transpose(path, [1, 2, 0])
        parent = first_beam + tf.gather(tf.reshape(parents, [-1]), own)
        return Hypotheses(
            found,
            scores,
            lengths,
            tokens=tf.gather(tf.reshape(tokens, [-1]), own),
            log_probs=tf.gather(tf.reshape(log_probs, [-1]), own),
            gates=tf.gather(tf.reshape(gates, [-1]), parent),
            attention=tf.gather(tf.reshape(attention, [steps * batch * width, -1]), parent),
            positions=tf.gather(tf.reshape(positions, [-1]), (own + batch * width) % tf.size(positions)),
        )
