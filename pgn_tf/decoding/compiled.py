"""Running a search under XLA, which compiles for each shape, in so few shapes that a warm-up can hold them all."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from pgn_tf.decoding.search.step import Options, take_rows
from pgn_tf.decoding.stepper import SourceArrays
from pgn_tf.text.vocabulary import PAD

GROUP = 16  # texts that are searched together
FEWEST_FOR_GROUP = 4  # Fewer texts are searched one by one.
NARROWEST = 64


def widths(max_source_length: int) -> list[int]:
    """The widths that sources are padded to, narrowest first."""
    return [max_source_length // part for part in (4, 2) if max_source_length // part >= NARROWEST] + [
        max_source_length
    ]


def in_fixed_shapes(
    search: Callable[[SourceArrays, Options], Any], source: SourceArrays, options: Options, max_source_length: int
) -> Any:
    """`search(source, options)`, with results that may be wider than the source."""
    batch, width = tf.unstack(tf.shape(source.ids))
    allowed = widths(max_source_length)
    columns = tf.gather(allowed, tf.searchsorted(allowed, [width])[0]) - width
    source = tf.nest.map_structure(lambda values: _widened(values, columns), source)
    size = tf.where(batch < FEWEST_FOR_GROUP, 1, GROUP)
    groups = tf.reshape(tf.minimum(tf.range(batch + -batch % size), batch - 1), [-1, size])  # The last text fills in.

    compiled = tf.function(lambda given: search(*given), jit_compile=True, autograph=False).get_concrete_function(
        take_rows((source, options), groups[0])
    )
    results = tf.map_fn(
        tf.autograph.experimental.do_not_convert(lambda rows: compiled(take_rows((source, options), rows))),
        groups,
        fn_output_signature=tf.nest.map_structure(tf.TensorSpec.from_tensor, compiled.structured_outputs),
        parallel_iterations=1,
    )
    return tf.nest.map_structure(lambda values: _ungrouped(values)[:batch], results)


def _widened(values: tf.Tensor | None, columns: tf.Tensor) -> tf.Tensor | None:
    """Only the ids need their filler to be PAD. The other arrays are never read at padding."""
    if values is None:
        return None
    paddings = [[0, 0], [0, columns], [0, 0]][: values.shape.rank]
    return tf.pad(values, paddings, constant_values=tf.cast(PAD, values.dtype))


def _ungrouped(values: tf.Tensor) -> tf.Tensor:
    return tf.reshape(values, [-1, *tf.unstack(tf.shape(values))[2:]])
