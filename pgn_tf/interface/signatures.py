"""The contract between a model and its callers: the names of the tensors, and how Python values map to them.

A Keras model, an export and a server all answer these signatures. Each returns all that the one before it does:

serving_default  summary, status: string[batch]; score, confidence: float[batch]
n_best           n_best_count: int[batch]; n_best_summaries, n_best_scores: [batch, beam limit]
origins          token_count: int[batch]; tokens, copied, p_gen, log_probs: [batch, length limit];
                 spans: int[batch, length limit, 2], -1 where a token was generated
attention        source_count: int[batch]; source_spans: int[batch, source limit, 2];
                 attention: float[batch, length limit, source limit]

`serving_default` takes `text: string[batch]`. The others also take one vector for each option in `UNSET`.

score            takes `text` and `target`, and returns status, token_count, tokens, log_probs and p_gen, with one
                 more place than the length limit for the end token

These inputs are frozen, because a REST caller must send every one: a new option needs a new signature. Outputs may be
added, so a caller ignores those that it does not know, and does without those in `LATER_OUTPUTS`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from pgn_tf.config import DecodingOptions
from pgn_tf.errors import InputError
from pgn_tf.interface.results import Candidate, PairScore, Result, Status, Token

Arrays = dict[str, np.ndarray]
Detail = Literal["summary", "n_best", "origins", "attention"]

DEFAULT_SIGNATURE = "serving_default"
OUTPUTS: dict[str, tuple[str, ...]] = {DEFAULT_SIGNATURE: ("summary", "score", "status", "confidence")}
OUTPUTS["n_best"] = (*OUTPUTS[DEFAULT_SIGNATURE], "n_best_count", "n_best_summaries", "n_best_scores")
OUTPUTS["origins"] = (*OUTPUTS["n_best"], "token_count", "tokens", "copied", "p_gen", "log_probs", "spans")
OUTPUTS["attention"] = (*OUTPUTS["origins"], "source_count", "source_spans", "attention")
SCORE_SIGNATURE = "score"
LATER_OUTPUTS = {"confidence"}  # which the first exports lack
UNCALIBRATED = -1.0  # the confidence of a model that has no calibration

# A row that holds one of these values gets the model's own setting.
UNSET: dict[str, np.ndarray] = {
    **dict.fromkeys(["beam_size", "n_best", "min_length", "max_length", "no_repeat_ngram"], np.array(-1, np.int32)),
    **dict.fromkeys(["length_penalty", "coverage_penalty", "omission_penalty"], np.array(-1, np.float32)),
    **dict.fromkeys(["banned_words", "prefix"], np.array(b"", object)),
}
MAX_OPTION_BYTES = 16_384  # of a prefix, or of the banned words together


class Limits(NamedTuple):
    """The largest options that a model accepts."""

    beam_size: int
    max_length: int


def text_array(texts: Sequence[str]) -> np.ndarray:
    # A lone surrogate becomes "?", which keeps character offsets right.
    return np.array([text.encode(errors="replace") for text in texts], object)


def option_values(options: Mapping[str, Any]) -> Arrays:
    """Checks the options that a caller set, and gives a scalar for every option."""
    given = DecodingOptions.parse({name: value for name, value in options.items() if value is not None})
    for low, high in [("min_length", "max_length"), ("n_best", "beam_size")]:
        if {low, high} <= given.model_fields_set and getattr(given, low) > getattr(given, high):
            raise InputError(f"Option {low} ({getattr(given, low)}) cannot exceed {high} ({getattr(given, high)}).")
    values = dict(UNSET)
    for name, value in given.model_dump(exclude_unset=True).items():
        if isinstance(value, tuple):
            value = "\n".join(value)
        if isinstance(value, str):
            value = value.encode(errors="replace") or b" "  # "" would ask for the model's own setting.
            if len(value) > MAX_OPTION_BYTES:
                raise InputError(f"Option {name} has {len(value):,} bytes; the limit is {MAX_OPTION_BYTES:,}.")
        values[name] = np.array(value, UNSET[name].dtype)
    return values


def request(signature: str, texts: Sequence[str], options: Arrays = UNSET) -> Arrays:
    """The inputs of `signature`, with the same options in each row."""
    inputs = {"text": text_array(texts)}
    if signature != DEFAULT_SIGNATURE:
        inputs |= {name: np.repeat(value, len(texts)) for name, value in options.items()}
    return inputs


def score_request(pairs: Sequence[tuple[str, str]]) -> Arrays:
    return {"text": text_array([pair[0] for pair in pairs]), "target": text_array([pair[1] for pair in pairs])}


def pair_score(outputs: Arrays, row: int) -> PairScore:
    count = outputs["token_count"][row]
    tokens, log_probs, p_gen = (outputs[name][row, :count].tolist() for name in ("tokens", "log_probs", "p_gen"))
    return PairScore([token.decode() for token in tokens], log_probs, p_gen)


def result(source: str, outputs: Arrays, row: int) -> Result:
    """One row of any signature's outputs, without its padding."""

    def first(count: str, *names: str) -> list[tuple[Any, ...]]:
        if count not in outputs:
            return []
        return list(zip(*(outputs[name][row, : outputs[count][row]].tolist() for name in names), strict=True))

    n_best = first("n_best_count", "n_best_summaries", "n_best_scores")
    tokens = first("token_count", "tokens", "copied", "p_gen", "log_probs", "spans")
    spans = first("source_count", "source_spans")
    confidence = float(outputs["confidence"][row]) if "confidence" in outputs else UNCALIBRATED
    return Result(
        source=source,
        summary=outputs["summary"][row].decode(),
        score=float(outputs["score"][row]),
        status=Status(outputs["status"][row].decode()),
        n_best=[Candidate(summary.decode(), score) for summary, score in n_best],
        tokens=[
            Token(text.decode(), copied, p_gen, log_prob, tuple(span) if copied else None)
            for text, copied, p_gen, log_prob, span in tokens
        ],
        source_spans=[tuple(span) for (span,) in spans],
        attention=outputs["attention"][row, : len(tokens), : len(spans)].copy() if "attention" in outputs else None,
        confidence=None if confidence == UNCALIBRATED else confidence,
    )
