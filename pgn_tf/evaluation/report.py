"""The whole evaluation of a set of summaries, as JSON or as a table."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from functools import cache
from itertools import compress
from statistics import median_low
from typing import Any

import numpy as np
from rich.table import Column, Table
from rich.text import Text

from pgn_tf.data.formats.frames import column_values
from pgn_tf.errors import InputError
from pgn_tf.evaluation.rouge_scores import (
    KINDS,
    LABELS,
    Reference,
    aligned,
    interval,
    is_scored,
    mean_scores,
    score_each,
)
from pgn_tf.evaluation.segments import count_sentences, lead, words
from pgn_tf.evaluation.support import Unsupported, find_unsupported
from pgn_tf.evaluation.wording import NGRAM_SIZES, Wording, WordingTally, percent, words_to_copy

THRESHOLDS = np.arange(10) / 10


@dataclass(frozen=True)
class Evaluation:
    """Scores are F1 x 100 and shares are percentages. A figure is None if what it needs was not given."""

    count: int
    skipped: int  # summaries that have no reference, and count in no figure
    rouge: dict[str, float]
    intervals: dict[str, list[float]]  # the ends of each score's 95% bootstrap interval
    lead_sentences: int | None
    lead: dict[str, float] | None  # the scores of each source's first sentences
    summaries: Wording
    references: Wording
    oov_words: int | None  # words of the references that are in the source and not in the vocabulary
    oov_recovered: float | None  # the share of those that the summaries have
    unsupported: dict[str, int] | None  # summaries with "numbers", "addresses", "names" or "any" not in the source
    thresholds: list[dict[str, float]] | None  # for each "min_confidence", the share "kept" and its ROUGE
    groups: list[dict[str, Any]] | None  # for each "group", worst first, its "count" and its ROUGE
    scores: np.ndarray = field(compare=False, repr=False)  # [summaries, ROUGE kinds]; NaN for a skipped one

    def as_dict(self) -> dict[str, Any]:
        """One JSON object with the ROUGE scores at its top level, to two decimals."""
        figures = asdict(self)
        del figures["scores"]
        return rounded(figures.pop("rouge") | figures)

    def table(self) -> Table:
        table = Table(title=counted(self.count, self.skipped))
        table.add_column()
        for heading in ["summaries", "95% interval", "references", *[f"lead-{self.lead_sentences}"] * bool(self.lead)]:
            table.add_column(heading, justify="right")

        for kind, label in LABELS.items():
            low, high = self.intervals[kind]
            baseline = [f"{self.lead[kind]:.2f}"] if self.lead else []
            table.add_row(label, f"{self.rouge[kind]:.2f}", f"{low:.2f} to {high:.2f}", "", *baseline)
        table.add_section()

        ours, theirs = self.summaries, self.references
        rows: list[tuple[str, float | None, float | None]] = [("length in words", ours.length, theirs.length)]
        rows += [(f"novel {size}-grams, %", ours.novel[size], theirs.novel[size]) for size in NGRAM_SIZES]
        rows += [(f"repeated {size}-grams, %", ours.repeated[size], theirs.repeated[size]) for size in NGRAM_SIZES]
        rows += [("unknown words copied, %", self.oov_recovered, None)]
        for label, *figures in rows:
            summaries, references = ("" if figure is None else f"{figure:.1f}" for figure in figures)
            if summaries or references:
                table.add_row(label, summaries, "", references)
        table.add_section()
        for kind in Unsupported._fields if self.unsupported else ():
            table.add_row(f"unsupported {kind}", f"{(self.unsupported or {})[kind]:,}")
        return table

    def threshold_table(self) -> Table:
        table = Table()
        for heading in ["--min-confidence", "kept, %", *LABELS.values()]:
            table.add_column(heading, justify="right")
        for row in self.thresholds or ():
            table.add_row(f"{row['min_confidence']:.1f}", f"{row['kept']:.1f}", *(f"{row[kind]:.2f}" for kind in KINDS))
        return table

    def group_table(self, name: str) -> Table:
        table = Table(Column(Text(name)), *(Column(title, justify="right") for title in ["count", *LABELS.values()]))
        for row in self.groups or ():
            table.add_row(shown(row["group"] or "(none)"), f"{row['count']:,}", *(f"{row[kind]:.2f}" for kind in KINDS))
        return table


def counted(count: int, skipped: int) -> str:
    return f"{count:,} {'summary' if count == 1 else 'summaries'}" + f"; {skipped:,} more have no reference" * bool(
        skipped
    )


def shown(text: str) -> Text:
    """A user's text for a terminal, where it must act neither as markup nor as a control sequence."""
    return Text("".join(character if character.isprintable() else " " for character in text))


def evaluate(
    summaries: Iterable[str],
    references: Iterable[Reference],
    sources: Iterable[str] | None = None,
    *,
    is_known: Callable[[str], bool] | None = None,
    confidences: Iterable[float | None] | None = None,
    groups: Iterable[Any] | None = None,
) -> Evaluation:
    """Compares summaries with their references and, where they are given and not all empty, with their sources.

    A reference is a text or a sequence of alternatives. `is_known` tells whether a case-folded word is in the
    model's vocabulary. `confidences`, one for each summary, add the scores of what each threshold would keep.
    `groups`, a label for each summary, add the scores of each group.
    """
    summaries, alternatives = aligned(summaries, references)
    every_score = score_each(summaries, alternatives)
    kept = is_scored(every_score)

    def those_scored(values: Iterable[Any], name: str, missing: Any = "") -> list[Any]:
        if len(given := column_values(values, missing)) != len(kept):
            raise InputError(f"There are {len(kept)} summaries for {len(given)} {name}.")
        return list(compress(given, kept))

    scores, summaries, alternatives = (
        every_score[kept],
        list(compress(summaries, kept)),
        list(compress(alternatives, kept)),
    )
    sources = [""] * len(summaries) if sources is None else those_scored(sources, "sources")
    has_sources = any(sources)
    is_known = cache(is_known) if is_known and has_sources else None

    of_summaries, of_references = WordingTally(), WordingTally()
    oov_words = oov_copied = 0
    for summary, texts, source in zip(map(words, summaries), alternatives, map(words, sources), strict=True):
        reference_words = [words(text) for text in texts]
        of_summaries.add(summary, source)
        for reference in reference_words:
            of_references.add(reference, source)
        if is_known:
            wanted = words_to_copy(source, reference_words, is_known)
            oov_words += len(wanted)
            oov_copied += len(wanted.intersection(summary))

    lead_sentences, lead_scores = _lead_baseline(sources, alternatives) if has_sources else (None, None)
    return Evaluation(
        count=len(summaries),
        skipped=len(kept) - len(summaries),
        rouge=mean_scores(scores),
        intervals=interval(scores),
        lead_sentences=lead_sentences,
        lead=lead_scores,
        summaries=of_summaries.result(has_sources),
        references=of_references.result(has_sources),
        oov_words=oov_words if is_known else None,
        oov_recovered=percent(oov_copied, oov_words),
        unsupported=_count_unsupported(summaries, sources) if has_sources else None,
        thresholds=None
        if confidences is None
        else _by_threshold(scores, those_scored(confidences, "confidences", None)),
        groups=None if groups is None else _by_group(scores, those_scored(groups, "groups")),
        scores=every_score,
    )


def _count_unsupported(summaries: list[str], sources: list[str]) -> dict[str, int]:
    found = find_unsupported(summaries, sources)
    counts = {kind: sum(bool(getattr(each, kind)) for each in found) for kind in Unsupported._fields}
    return counts | {"any": sum(map(any, found))}


def _by_group(scores: np.ndarray, labels: list[Any]) -> list[dict[str, Any]]:
    members = defaultdict(list)
    for index, label in enumerate(labels):
        members["" if label is None else str(label)].append(index)
    rows: list[dict[str, Any]] = [
        {"group": label, "count": len(indices), **mean_scores(scores[indices])} for label, indices in members.items()
    ]
    return sorted(rows, key=lambda row: row["rouge1"])


def _by_threshold(scores: np.ndarray, given: list[float | None]) -> list[dict[str, float]] | None:
    confidences = np.array(given, float)  # None becomes NaN, which no threshold keeps.
    rows = [
        {"min_confidence": least, "kept": 100 * float(kept.mean()), **mean_scores(scores[kept])}
        for least in THRESHOLDS.tolist()
        if (kept := confidences >= least).any()
    ]
    return rows or None


def _lead_baseline(sources: list[str], references: list[list[str]]) -> tuple[int, dict[str, float]]:
    """The number of sentences in a typical reference, and the scores of that many from the start of each source."""
    count = max(1, median_low(count_sentences(text) for alternatives in references for text in alternatives))
    return count, mean_scores(score_each([lead(source, count) for source in sources], references))


def rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): rounded(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [rounded(entry) for entry in value]
    return round(value, 2) if isinstance(value, float) else value
