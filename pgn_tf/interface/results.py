"""What a search returns."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

Span = tuple[int, int]  # characters of the caller's own text: `source[start:end]`


class Status(StrEnum):
    OK = "ok"
    EMPTY = "empty"  # the text has no tokens, so the summary is empty
    SOURCE_CUT = "source_cut"  # only the start of the text was read
    INVALID_OPTION = "invalid_option"  # the options are out of range or allow no summary, so it is empty
    WITHHELD = "withheld"  # the confidence is below the caller's `min_confidence`, so the summary is empty


class Candidate(NamedTuple):
    summary: str
    score: float


class Token(NamedTuple):
    """One token of a summary, and where it came from."""

    text: str
    copied: bool
    p_gen: float
    log_prob: float
    span: Span | None  # for a copy, the occurrence that was attended to most


@dataclass(frozen=True)
class Result:
    """The summary of one text. The lists and the attention are filled only if the call's `detail` asks for them."""

    source: str
    summary: str
    score: float  # the sum of the tokens' log-probabilities, the end token included
    status: Status
    n_best: list[Candidate] = field(default_factory=list)  # best first, starting with `summary`
    tokens: list[Token] = field(default_factory=list)  # without the end token
    source_spans: list[Span] = field(default_factory=list)  # the source tokens that the model read
    attention: np.ndarray | None = field(default=None, compare=False)  # [len(tokens), len(source_spans)]
    confidence: float | None = None  # the expected ROUGE-1, from 0 to 1; None if the model is not calibrated


class PairScore(NamedTuple):
    """A given summary under teacher forcing. Each list has an entry for a token, the end token included."""

    tokens: list[str]
    log_probs: list[float]
    p_gen: list[float]
