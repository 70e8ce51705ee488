"""The pairs that a run trains on, and those that it is judged on."""

import hashlib
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import NamedTuple

from pgn_tf.data.corpus import Pairs, rereadable
from pgn_tf.data.read_options import UNTRAINED, TrainedColumns
from pgn_tf.errors import InputError
from pgn_tf.storage.run_folder import RunConfig

MOST_DEV_PAIRS = 1000
HELD_OUT_SHARE = 0.05
LARGEST_HELD_OUT_SHARE = 0.2
FEWEST_TO_SPLIT = 100
MOST_ALTERNATIVES = 10


class Split(NamedTuple):
    train: Pairs
    dev: list[tuple[str, str]]
    digest: str  # of the pairs themselves, so a file may be moved or saved in another format
    description: str
    is_unseen: bool = True  # Training does not use the dev pairs.
    columns: TrainedColumns = UNTRAINED  # that the pairs were read from


@dataclass(frozen=True)
class _Side:
    """The held-out pairs, or the rest. A hash of the source decides, so pairs that share one stay together."""

    pairs: Pairs
    share: float
    held_out: bool

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return (pair for pair in self.pairs if (zlib.crc32(_bytes(pair[0])) < self.share * 2**32) == self.held_out)


def split(pairs: Pairs, dev: Pairs | None, fewest_held_out: int = RunConfig().fewest_held_out) -> Split:
    """With no `dev`, holds some of `pairs` out. Both are read more than once."""
    pairs, dev = rereadable(pairs), None if dev is None else rereadable(dev)
    count, digest = _count_and_digest(pairs)
    if dev is not None:
        _, dev_digest = _count_and_digest(dev)
        if not (sample := dev_sample(dev)):
            raise InputError("The dev data has no pair with both a source and a target.")
        return Split(pairs, sample, f"{digest}+{dev_digest}", f"{len(sample):,} of the given pairs")

    wanted = min(max(HELD_OUT_SHARE * count, fewest_held_out), MOST_DEV_PAIRS)
    share = min(wanted / max(count, 1), LARGEST_HELD_OUT_SHARE)
    held_out = list(_filled(_Side(pairs, share, True))) if count >= FEWEST_TO_SPLIT else []
    if 0 < len(held_out) < count / 2:
        return Split(_Side(pairs, share, False), held_out, digest, f"{len(held_out):,} pairs held out of training")
    sample = list(islice(_filled(pairs), MOST_DEV_PAIRS))
    return Split(pairs, sample, digest, "the training pairs themselves, since there are too few to hold any out", False)


def dev_sample(dev: Pairs, most: int = MOST_DEV_PAIRS) -> list[tuple[str, str]]:
    """Evenly spaced pairs that have both sides. A source's alternative targets stay together, and count as one."""
    dev = rereadable(dev)
    stride = -(-sum(1 for _ in with_alternatives(dev)) // most) or 1
    chosen = islice(with_alternatives(_filled(dev)), 0, None, stride)
    return [(source, target) for source, targets in chosen for target in targets[:MOST_ALTERNATIVES]]


def with_alternatives(pairs: Pairs) -> Iterator[tuple[str, list[str]]]:
    """Each source with its targets. Neighbouring pairs that share a source are one example, as in `evaluate`."""
    for source, group in groupby(pairs, key=lambda pair: pair[0]):
        yield source, [target for _, target in group]


def _filled(pairs: Pairs) -> Iterator[tuple[str, str]]:
    return (pair for pair in pairs if pair[0].strip() and pair[1].strip())


def _count_and_digest(pairs: Pairs) -> tuple[int, str]:
    count, digest = 0, hashlib.sha256()
    for source, target in pairs:
        digest.update(b"%s\xff%s\xff" % (_bytes(source), _bytes(target)))
        count += 1
    return count, digest.hexdigest()[:32]


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
