"""The backpointers of a search and what each step saw, from which the best hypotheses are traced back."""

from typing import NamedTuple

import tensorflow as tf

from pgn_tf.decoding.search.step import Hypotheses, Step, take_rows


class History(NamedTuple):
    """One entry a step. Nothing here is reordered with the beams, so a step's cost does not grow with its number."""

    # [batch, beams, 3]: the beam that each new beam continues, its token, and the position of the token before
    integers: tf.TensorArray
    # [batch, beams, 2 + source]: each new beam's log-probability; then, by parent, the gate and the attention
    floats: tf.TensorArray

    @classmethod
    def start(cls, steps: tf.Tensor) -> History:
        return cls(tf.TensorArray(tf.int32, steps), tf.TensorArray(tf.float32, steps))

    def write(
        self,
        t: tf.Tensor,
        parents: tf.Tensor,
        tokens: tf.Tensor,
        log_probs: tf.Tensor,
        step: Step,
        rows: tf.Tensor | None = None,
    ) -> History:
        """`rows` says where each of the first step's texts is now, if some have left the batch."""
        position = tf.zeros_like(tokens) - 1 if step.position is None else step.position
        entries = tf.concat([parents, tokens, position], 2), tf.concat([log_probs, step.gate, step.attention], 2)
        if rows is not None:
            entries = take_rows(entries, rows)
        return History(*(array.write(t, entry) for array, entry in zip(self, entries, strict=True)))

    def trace(self, found: tf.Tensor, scores: tf.Tensor, lengths: tf.Tensor, beams: tf.Tensor) -> Hypotheses:
        """The hypotheses that ended in `beams` after `lengths` tokens. All four are [batch, n]."""
        (parents, tokens, positions), floats = tf.unstack(self.integers.stack(), 3, axis=3), self.floats.stack()
        steps, batch, width = tf.unstack(tf.shape(parents), 3)

        def back(t: tf.Tensor, beam: tf.Tensor, path: tf.TensorArray) -> tuple[tf.Tensor, tf.Tensor, tf.TensorArray]:
            parent = tf.where(t < lengths, tf.gather(parents[t], beam, batch_dims=1), beam)
            return t - 1, tf.ensure_shape(parent, beams.shape), path.write(t, beam)

        start = (tf.maximum(tf.reduce_max(lengths) - 1, 0), beams, tf.TensorArray(tf.int32, steps))
        path = tf.while_loop(lambda t, *_: t >= 0, back, start, maximum_iterations=steps)[2].stack()

        first_beam = (tf.range(steps) * batch + tf.range(batch)[:, None, None]) * width  # in the flattened arrays
        own = first_beam + tf.transpose(path, [1, 2, 0])
        parent = first_beam + tf.gather(tf.reshape(parents, [-1]), own)
        by_parent = tf.gather(tf.reshape(floats, [steps * batch * width, -1]), parent)
        return Hypotheses(
            found,
            scores,
            lengths,
            tokens=tf.gather(tf.reshape(tokens, [-1]), own),
            log_probs=tf.gather(tf.reshape(floats[..., 0], [-1]), own),
            gates=by_parent[..., 1],
            attention=by_parent[..., 2:],
            positions=tf.gather(tf.reshape(positions, [-1]), (own + batch * width) % tf.size(positions)),
        )
