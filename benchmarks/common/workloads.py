"""The work that both sides of the speed comparison are given."""

import json
import resource
import sys
from typing import Any, NamedTuple

import numpy as np

EMBEDDING, ENCODER, DECODER, BEAM = 128, 128, 256, 4
LEARNING_RATE, CLIP_NORM = 0.15, 2.0
UNKNOWN_SHARE, COPIED_SHARE = 0.03, 0.7
SPECIAL_TOKENS = 4


class Workload(NamedTuple):
    vocabulary: int
    source: int
    target: int  # decoder steps, the end token included
    batch: int

    def words(self) -> list[str]:
        return [f"w{_letters(rank)}" for rank in range(self.vocabulary - SPECIAL_TOKENS)]

    def settings(self) -> dict[str, Any]:
        """For `from_pairs`: the peer's model, with copying and coverage and none of what it lacks."""
        return {
            "words": self.words(),
            "generator_size": self.vocabulary,
            "max_source_length": self.source,
            "max_target_length": self.target,
            "embedding_size": EMBEDDING,
            "encoder_size": ENCODER,
            "decoder_size": DECODER,
            "attention_size": DECODER,
            "batch_size": self.batch,
            "optimizer": "adagrad",
            "learning_rate": LEARNING_RATE,
            "clip_norm": CLIP_NORM,
            "beam_size": BEAM,
            "min_length": self.target - 1,
            "max_length": self.target - 1,
            "coverage": True,
            "dropout": 0.0,
            "follow_copies": False,
            "source_features": False,
            "content_selection": False,
            "sentences": "free",
            "length_penalty": 0.0,
            "no_repeat_ngram": 0,
        }

    def pairs(self, count: int) -> list[tuple[str, str]]:
        """Seeded Zipf tokens at full length."""
        random, words = np.random.default_rng(0), np.array(self.words())
        zipf = 1 / np.arange(1, len(words) + 1)

        def draw(length: int) -> np.ndarray:
            return random.choice(words, (count, length), p=zipf / zipf.sum())

        sources, targets = draw(self.source), draw(self.target - 1)
        unknown = np.char.add("u", np.vectorize(_letters)(random.integers(0, 10**6, sources.shape)))
        sources = np.where(random.random(sources.shape) < UNKNOWN_SHARE, unknown, sources)
        copies = np.take_along_axis(sources, random.integers(0, self.source, targets.shape), 1)
        targets = np.where(random.random(targets.shape) < COPIED_SHARE, copies, targets)
        return [(" ".join(source), " ".join(target)) for source, target in zip(sources, targets, strict=True)]


def _letters(number: int) -> str:
    """A word with digits would count as a number, which the generator may not write."""
    return str(number).translate(str.maketrans("0123456789", "bcdfghjklm"))


WORKLOADS = {"paper": Workload(50_000, 400, 100, 16), "headline": Workload(20_000, 100, 16, 32)}
TRAINING_STEPS = {"paper": 4, "headline": 12}  # the first of each is the warm-up
DECODING_CALLS = {("paper", 1): 6, ("paper", 16): 3, ("headline", 1): 30, ("headline", 32): 8}


def report(seconds: list[float]) -> None:
    """What a side's process prints last: its timings without the warm-up, and its peak memory."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps({"seconds": seconds[1:], "peak_mb": peak}))
