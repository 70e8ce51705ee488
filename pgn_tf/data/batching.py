"""Turning pairs into ids, and grouping those of similar length into batches of a few fixed shapes."""

import itertools
import math
from array import array
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import tensorflow as tf

from pgn_tf.data.chunks import map_chunks
from pgn_tf.data.corpus import Pairs
from pgn_tf.errors import InputError
from pgn_tf.pretrained.cache import StateCache
from pgn_tf.text.features import GROUP_SIZES
from pgn_tf.text.reader import Reader
from pgn_tf.text.vocabulary import END, PAD

# "source" and its "features", [batch, source], and "target", [batch, steps], padded with PAD.
# A model with a pretrained encoder also gets that encoder's states as "pretrained", [batch, source, width].
Batch = dict[str, Any]

BUCKETS = 3  # Sources are padded to this many widths, and XLA compiles once for each.
POOL_BATCHES, GROUP_BATCHES = 48, 4

do_not_convert = tf.autograph.experimental.do_not_convert


class Sequences:
    """Rows of ids, end to end in one buffer."""

    def __init__(self, largest_id: int) -> None:
        self._ids = array(np.min_scalar_type(largest_id).char)
        self._ends = array("q", [0])

    def extend(self, ids: np.ndarray, lengths: np.ndarray, kept: np.ndarray) -> None:
        """Adds those rows that are `kept`."""
        self._ends.extend((len(self._ids) + np.cumsum(lengths[kept])).tolist())
        self._ids.frombytes(ids[np.repeat(kept, lengths)].astype(self._ids.typecode).tobytes())

    def lengths(self) -> np.ndarray:
        return np.diff(self._ends)

    def __getitem__(self, row: int) -> np.ndarray:
        return np.asarray(self._ids[self._ends[row] : self._ends[row + 1]])

    def padded(self, rows: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        ends = np.asarray(self._ends)
        places = ends[rows, None] + np.arange(shape[1])
        block = np.full(shape, PAD, np.int32)
        block[: len(rows)] = np.where(
            places < ends[rows + 1, None], np.asarray(self._ids).take(places, mode="clip"), PAD
        )
        return block


class Examples:
    """A corpus as ids. Pairs with an empty side are left out. A target that is cut has no end token."""

    def __init__(self, pairs: Pairs, reader: Reader, cache: StateCache | None = None) -> None:
        """A model with a pretrained encoder needs its `cache`."""
        config, self._cache = reader.config, cache

        def encode(sources: tf.Tensor, targets: tf.Tensor) -> Any:
            source = reader.read(sources)
            words = reader.tokenizer(targets, config.max_target_length).words
            target = reader.summary_ids(words, source, config.copies_names)
            ids, features = (tf.boolean_mask(values, source.ids != PAD) for values in (source.ids, source.features))
            pieces = reader.splitter(source.tokens) if reader.splitter else None
            return (
                (ids, source.tokens.words.row_lengths()),
                (target.values, target.row_lengths()),
                features,
                source.tokens.cut,
                () if pieces is None else (pieces.values, pieces.row_lengths()),
            )

        self.sources, self.targets = (Sequences(len(reader.vocabulary) + config.max_source_length) for _ in range(2))
        self.features, self.pieces = Sequences(math.prod(GROUP_SIZES)), Sequences(2**31)
        self.skipped = self.cut = 0
        for (source, source_lengths), (target, target_lengths), features, cut, pieces in map_chunks(encode, pairs):
            usable = (source_lengths > 0) & (target_lengths > 0)
            whole = target_lengths < config.max_target_length
            target, target_lengths = np.insert(target, np.cumsum(target_lengths)[whole], END), target_lengths + whole
            self.sources.extend(source, source_lengths, usable)
            self.features.extend(features, source_lengths, usable)
            self.targets.extend(target, target_lengths, usable)
            if pieces:
                self.pieces.extend(pieces[0], pieces[1], usable)
            self.skipped += int(np.sum(~usable))
            self.cut += int(np.sum(cut & usable))

        self.source_lengths, self.target_lengths = self.sources.lengths(), self.targets.lengths()
        if not len(self):
            raise InputError("There is no pair with both a source and a target.")
        self._widths = np.quantile(self.source_lengths, np.arange(1, BUCKETS + 1) / BUCKETS, method="higher")
        self._steps = int(self.target_lengths.max())

    def __len__(self) -> int:
        return len(self.source_lengths)

    def steps_per_epoch(self, batch_size: int) -> int:
        return -(-len(self) // batch_size)

    def fill_cache(self) -> None:
        """Has a pretrained encoder read every source now, and not when its batch comes."""
        if self._cache:
            for row in range(len(self)):
                self._cache.states(self.pieces[row])

    def epochs(self, batch_size: int, seed: int) -> tf.data.Dataset:
        """Each pass over this dataset is an epoch in a new order."""
        count = self.steps_per_epoch(batch_size)
        firsts = itertools.count(0, count)

        @do_not_convert
        def next_epoch(_: tf.Tensor) -> tf.data.Dataset:
            first = tf.ensure_shape(tf.numpy_function(lambda: np.int64(next(firsts)), [], tf.int64), [])
            return tf.data.Dataset.range(first, first + count)

        steps = tf.data.Dataset.range(1).flat_map(next_epoch).apply(tf.data.experimental.assert_cardinality(count))
        return self._batches(steps, batch_size, seed)

    def stream(self, batch_size: int, seed: int, first_step: int) -> tf.data.Dataset:
        """An endless dataset that starts at `first_step`."""
        return self._batches(tf.data.Dataset.counter(first_step), batch_size, seed)

    def _order(self, batch_size: int, seed: int, epoch: int) -> list[np.ndarray]:
        """Shuffled pools are sorted by source length, then in groups by target length, to save padding."""

        def sorted_parts(rows: np.ndarray, lengths: np.ndarray, batches: int) -> Iterable[np.ndarray]:
            rows = rows[np.argsort(lengths[rows], kind="stable")]
            return _parts(rows, batches * batch_size)

        random = np.random.default_rng([seed, epoch])
        batches = [
            batch
            for pool in _parts(random.permutation(len(self)), POOL_BATCHES * batch_size)
            for group in sorted_parts(pool, self.source_lengths, GROUP_BATCHES)
            for batch in sorted_parts(group, self.target_lengths, 1)
        ]
        return [batches[index] for index in random.permutation(len(batches))]

    def _batches(self, steps: tf.data.Dataset, batch_size: int, seed: int) -> tf.data.Dataset:
        """A step's batch depends on the seed and the step's number alone.

        `from_generator` would do, but prints a traceback when its unfinished iterator is collected.
        """
        order = lru_cache(1)(partial(self._order, batch_size, seed))

        def arrays(step: np.int64) -> list[np.ndarray]:
            epoch, index = divmod(int(step), self.steps_per_epoch(batch_size))
            rows = order(epoch)[index]
            width = self._widths[np.searchsorted(self._widths, self.source_lengths[rows].max())]
            sides = [(self.sources, width), (self.features, width), (self.targets, self._steps)]
            blocks = [side.padded(rows, (batch_size, columns)) for side, columns in sides]
            if self._cache:
                blocks.append(self._cache.padded([self.pieces[row] for row in rows], (batch_size, width)))
            return blocks

        specs = dict.fromkeys(("source", "features", "target"), tf.TensorSpec([batch_size, None], tf.int32))
        if self._cache:
            specs["pretrained"] = tf.TensorSpec([batch_size, None, self._cache.width], tf.float16)

        @do_not_convert
        def batch(step: tf.Tensor) -> Batch:
            blocks = tf.numpy_function(arrays, [step], [spec.dtype for spec in specs.values()])
            return {name: tf.ensure_shape(block, specs[name].shape) for name, block in zip(specs, blocks, strict=True)}

        options = tf.data.Options()
        options.autotune.enabled = False
        if self._cache:  # It runs a graph, which must not wait for the thread that is making the batch.
            options.threading.private_threadpool_size = 1
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
        return steps.map(batch).prefetch(2).with_options(options)


def _parts(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def trimmed(batch: Batch) -> Batch:
    """Without the rows and columns that hold only padding, which only XLA needs."""
    source, target = (tf.math.count_nonzero(batch[side] != PAD, 1, dtype=tf.int32) for side in ("source", "target"))
    rows, width, steps = (
        tf.maximum(size, 1)
        for size in (tf.math.count_nonzero(target, dtype=tf.int32), tf.reduce_max(source), tf.reduce_max(target))
    )
    return {name: ids[:rows, : steps if name == "target" else width] for name, ids in batch.items()}
