"""ROUGE-1, ROUGE-2 and summary-level ROUGE-L, as the rouge-score package counts them, in any script."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from pgn_tf.data.formats.frames import column_values
from pgn_tf.errors import InputError
from pgn_tf.evaluation.segments import sentences, words
from pgn_tf.evaluation.subsequences import common_words

LABELS = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeLsum": "ROUGE-Lsum"}
KINDS = tuple(LABELS)
RESAMPLES = 1000

Reference = str | Sequence[str]  # a summary, or alternatives of which the best counts
Terms = list[list[str]]  # the stemmed terms of each sentence


def rouge(summaries: Iterable[str], references: Iterable[Reference]) -> dict[str, float]:
    """The mean F1 x 100 for each of `rouge1`, `rouge2` and `rougeLsum`, over the summaries that have a reference."""
    return mean_scores(score_each(*aligned(summaries, references)))


def aligned(summaries: Iterable[str], references: Iterable[Reference]) -> tuple[list[str], list[list[str]]]:
    """The summaries, and for each those of its references that are not blank."""
    texts = column_values(summaries, missing="")
    given = ([each] if isinstance(each, str) else each for each in column_values(references, missing=""))
    alternatives = [[text for text in each if text and text.strip()] for each in given]
    if len(texts) != len(alternatives):
        raise InputError(f"There are {len(texts)} summaries for {len(alternatives)} references.")
    if not texts:
        raise InputError("There are no summaries to evaluate.")
    return texts, alternatives


def score_each(summaries: list[str], references: list[list[str]]) -> np.ndarray:
    """F1 x 100, [summaries, KINDS]. Each kind takes its own best reference, as in rouge-score. With none, it is NaN."""
    scores = []
    for summary, alternatives in zip(map(_terms, summaries), references, strict=True):
        against_each = [_scores(summary, _terms(reference)) for reference in alternatives]
        scores.append([max(kind) for kind in zip(*against_each, strict=True)] or [np.nan] * len(KINDS))
    return 100 * np.array(scores, dtype=float)


def mean_scores(scores: np.ndarray) -> dict[str, float]:
    return dict(zip(KINDS, scores[is_scored(scores)].mean(axis=0).tolist(), strict=True))


def is_scored(scores: np.ndarray) -> np.ndarray:
    """Which rows had a reference. It is an error if none had."""
    if (unscored := np.isnan(scores[:, 0])).all():
        raise InputError("Every reference is empty, so there is nothing to score against.")
    return ~unscored


def interval(scores: np.ndarray) -> dict[str, list[float]]:
    """The ends of each mean's 95% interval, by a seeded bootstrap."""
    generator, count = np.random.default_rng(0), len(scores)
    means = [scores.take(generator.integers(count, size=count), axis=0).mean(axis=0) for _ in range(RESAMPLES)]
    return dict(zip(KINDS, np.percentile(means, [2.5, 97.5], axis=0).T.tolist(), strict=True))


def _scores(summary: Terms, reference: Terms) -> tuple[float, float, float]:
    ngrams = _scorer().score(_text(reference), _text(summary))
    subsequences = 2 * common_words(summary, reference) / max(1, _length(summary) + _length(reference))
    return ngrams["rouge1"].fmeasure, ngrams["rouge2"].fmeasure, subsequences


def _terms(text: str) -> Terms:
    return [list(map(_stem, words(sentence))) for sentence in sentences(text)]


def _text(terms: Terms) -> str:
    return "\n".join(map(" ".join, terms))


def _length(terms: Terms) -> int:
    return sum(map(len, terms))


@lru_cache(maxsize=2**17)
def _stem(term: str) -> str:
    return _stemming_tokenizer().tokenize(term)[0] if term.isascii() else term


# rouge-score loads all of NLTK, so it is imported on first use.
@cache
def _stemming_tokenizer() -> Any:
    from rouge_score.tokenizers import DefaultTokenizer

    return DefaultTokenizer(use_stemmer=True)


@cache
def _scorer() -> Any:
    """A scorer for text that is already made of terms."""
    from rouge_score.rouge_scorer import RougeScorer

    return RougeScorer(KINDS[:2], tokenizer=SimpleNamespace(tokenize=str.split))
