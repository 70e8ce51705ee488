"""Small operations on rows of tokens.

Several call one raw op where TensorFlow's own function adds dozens. They are used so often that this halves the graph,
and with it the time to start.
"""

import tensorflow as tf


def count_up_to(ordered: tf.Tensor, values: tf.Tensor, dtype: tf.DType = tf.int32) -> tf.Tensor:
    """For each of `values`, how many of `ordered` are no larger. Both are vectors."""
    counts = tf.raw_ops.UpperBound(
        sorted_inputs=tf.expand_dims(ordered, 0), values=tf.expand_dims(values, 0), out_type=dtype
    )
    return tf.squeeze(counts, 0)


def ranges(starts: tf.Tensor, limits: tf.Tensor) -> tf.RaggedTensor:
    """A row of consecutive numbers for each start."""
    splits, values = tf.raw_ops.RaggedRange(starts=starts, limits=limits, deltas=tf.ones([], starts.dtype))
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False)


def first_indices(ragged: tf.RaggedTensor, count: int) -> tf.RaggedTensor:
    """Where each row's first `count` values are among all the values."""
    starts = ragged.row_starts()
    return ranges(starts, tf.minimum(ragged.row_limits(), starts + count))


def positions(ragged: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The row and the column of each value."""
    places = tf.range(tf.size(ragged.values, tf.int64))
    rows = count_up_to(ragged.row_splits, places, tf.int64) - 1
    return rows, places - tf.gather(ragged.row_splits, rows)


def first_positions(source: tf.RaggedTensor, words: tf.RaggedTensor) -> tf.RaggedTensor:
    """Where each of `words` first stands in its row of `source`, or -1."""
    source_rows, source_columns = positions(source)
    distinct, kinds = tf.unique(tf.concat([source.values, words.values], 0), tf.int64)
    rows = tf.concat([source_rows, positions(words)[0]], 0)
    groups, group = tf.unique(rows * tf.size(distinct, tf.int64) + kinds)
    count = tf.size(source_rows)
    first = tf.math.unsorted_segment_min(tf.cast(source_columns, tf.int32), group[:count], tf.size(groups))
    first = tf.gather(first, group[count:])
    return words.with_values(tf.where(first == tf.int32.max, -1, first))


def padded(ragged: tf.RaggedTensor, filler: object = None) -> tf.Tensor:
    """[batch, longest row], and never of width zero."""
    lengths = ragged.row_lengths()
    shape = tf.stack([tf.size(lengths, tf.int64), tf.maximum(tf.reduce_max(lengths), 1)])
    dense = tf.raw_ops.RaggedTensorToTensor(
        shape=shape,
        values=ragged.values,
        default_value=tf.zeros([], ragged.dtype) if filler is None else tf.constant(filler, ragged.dtype),
        row_partition_tensors=[ragged.row_splits],
        row_partition_types=["ROW_SPLITS"],
    )
    dense.set_shape([None, None])
    return dense


def from_previous(values: tf.Tensor) -> tf.Tensor:
    """Shifts the last axis one place on, and starts it with a zero."""
    return tf.pad(values, [[0, 0]] * (values.shape.rank - 1) + [[1, 0]])[..., :-1]


def from_next(values: tf.Tensor) -> tf.Tensor:
    """Shifts the last axis one place back, and ends it with a zero."""
    return tf.pad(values, [[0, 0]] * (values.shape.rank - 1) + [[0, 1]])[..., 1:]


def latest(marked: tf.Tensor) -> tf.Tensor:
    """For each place in [rows, width] or in a vector, the nearest marked place at or before it, or -1."""
    if marked.shape.rank == 1:
        return tf.squeeze(latest(tf.expand_dims(marked, 0)), 0)
    count = tf.cumsum(tf.cast(marked, tf.int32), 1)
    return tf.where(count > 0, tf.raw_ops.LowerBound(sorted_inputs=count, values=count), -1)


def last_of_run(starts: tf.Tensor) -> tf.Tensor:
    """For each place along the last axis, the last place before the next of `starts`."""
    return tf.shape(starts)[-1] - 1 - tf.reverse(latest(tf.reverse(~from_next(~starts), [-1])), [-1])
