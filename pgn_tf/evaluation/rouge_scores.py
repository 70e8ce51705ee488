"""ROUGE-1, ROUGE-2 and summary-level ROUGE-L, by the rouge-score package, for English and Chinese."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain, groupby
from types import SimpleNamespace
from typing import Any

import numpy as np

from pgn_tf.errors import InputError
from pgn_tf.evaluation.segments import HAN, sentences

KINDS = ("rouge1", "rouge2", "rougeLsum")
TERM = re.compile(f"[a-z0-9]+|[{HAN}]")  # ROUGE's own words, and the Han characters that it would drop
GAP = "-"  # a placeholder that equals no term

Reference = str | Sequence[str]  # a summary, or alternatives of which the best counts
Terms = list[list[str]]  # the stemmed terms of each sentence


def rouge(summaries: Iterable[str], references: Iterable[Reference]) -> dict[str, float]:
    """The mean F1 x 100 for each of `rouge1`, `rouge2` and `rougeLsum`."""
    return mean_scores(score_each(*aligned(summaries, references)))


def aligned(summaries: Iterable[str], references: Iterable[Reference]) -> tuple[list[str], list[list[str]]]:
    """The summaries, and for each its one or more references."""
    texts = list(summaries)
    alternatives = [[each] if isinstance(each, str) else list(each) or [""] for each in references]
    if len(texts) != len(alternatives):
        raise InputError(f"There are {len(texts)} summaries for {len(alternatives)} references.")
    if not texts:
        raise InputError("There are no summaries to evaluate.")
    return texts, alternatives


def score_each(summaries: list[str], references: list[list[str]]) -> np.ndarray:
    """F1 x 100, [summaries, KINDS]. Each kind takes its own best reference, as in rouge-score."""
    scores = []
    for summary, alternatives in zip(map(_terms, summaries), references, strict=True):
        against_each = [_scores(summary, _terms(reference)) for reference in alternatives]
        scores.append([max(kind) for kind in zip(*against_each, strict=True)])
    return 100 * np.array(scores, dtype=float)


def mean_scores(scores: np.ndarray) -> dict[str, float]:
    return dict(zip(KINDS, scores.mean(axis=0).tolist(), strict=True))


def _scores(summary: Terms, reference: Terms) -> tuple[float, float, float]:
    ngrams = _scorer("rouge1", "rouge2").score(_text(reference), _text(summary))
    return ngrams["rouge1"].fmeasure, ngrams["rouge2"].fmeasure, _summary_level_lcs(summary, reference)


def _summary_level_lcs(summary: Terms, reference: Terms) -> float:
    """ROUGE-L costs the product of the two lengths, so rouge-score is shown only the terms that can match.

    A run of other terms in the summary leaves one gap, because it decides ties between equally long subsequences.
    """
    shared = set(chain(*summary)).intersection(chain(*reference))
    if not shared:
        return 0.0
    short_reference = [[term for term in sentence if term in shared] for sentence in reference]
    short_summary = [
        [term for matches, run in groupby(sentence, shared.__contains__) for term in (run if matches else [GAP])]
        for sentence in summary
    ]
    recall = _scorer("rougeLsum").score(_text(short_reference), _text(short_summary))["rougeLsum"].recall
    hits = round(recall * _length(short_reference))
    return 2 * hits / (_length(summary) + _length(reference))


def _terms(text: str) -> Terms:
    folded = (unicodedata.normalize("NFKC", sentence).lower() for sentence in sentences(text))
    return [list(map(_stem, TERM.findall(sentence))) for sentence in folded]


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
def _scorer(*kinds: str) -> Any:
    """A scorer for text that is already made of terms."""
    from rouge_score.rouge_scorer import RougeScorer

    return RougeScorer(kinds, tokenizer=SimpleNamespace(tokenize=str.split))
