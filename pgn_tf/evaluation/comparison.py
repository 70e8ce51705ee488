"""Whether one system's summaries beat another's on the same texts."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from rich.table import Column, Table

from pgn_tf.evaluation.report import counted, rounded, shown
from pgn_tf.evaluation.rouge_scores import LABELS, Reference, aligned, interval, is_scored, mean_scores, score_each

MOVED = 5  # examples are kept in each direction


@dataclass(frozen=True)
class Move:
    """One example on which the two differ."""

    number: int  # its place in the data, from 1
    difference: float  # of ROUGE-1
    reference: str
    a: str
    b: str


@dataclass(frozen=True)
class Comparison:
    """Scores are F1 x 100, and a difference is B's minus A's."""

    count: int
    skipped: int  # examples that have no reference
    a: dict[str, float]
    b: dict[str, float]
    difference: dict[str, float]
    intervals: dict[str, list[float]]  # the ends of each difference's 95% paired bootstrap interval
    better: int  # examples on which B has the higher ROUGE-1
    worse: int
    gains: list[Move]  # the largest first
    losses: list[Move]

    def as_dict(self) -> dict[str, Any]:
        return rounded(asdict(self))

    def verdict(self) -> str:
        low, high = self.intervals["rouge1"]
        finding = "B is better" if low > 0 else "A is better" if high < 0 else "There is no clear difference"
        if not self.better + self.worse:
            return "There is no difference in ROUGE-1 on any example."
        return f"{finding} in ROUGE-1. B wins {self.better:,} examples, and A wins {self.worse:,}."

    def table(self) -> Table:
        headings = (Column(heading, justify="right") for heading in ["A", "B", "B - A", "95% interval"])
        table = Table("", *headings, title=counted(self.count, self.skipped))
        for kind, label in LABELS.items():
            low, high = self.intervals[kind]
            figures = f"{self.a[kind]:.2f}", f"{self.b[kind]:.2f}", f"{self.difference[kind]:+.2f}"
            table.add_row(label, *figures, f"{low:+.2f} to {high:+.2f}")
        return table

    def moves_table(self) -> Table:
        table = Table("example", "B - A", "reference", "A", "B", title="What moved most", show_lines=True)
        for move in self.gains + self.losses:
            table.add_row(str(move.number), f"{move.difference:+.1f}", *map(shown, (move.reference, move.a, move.b)))
        return table


def compare(a: Iterable[str], b: Iterable[str], references: Iterable[Reference]) -> Comparison:
    """Compares two lists of summaries of the same texts. Each resample takes the same texts from both."""
    a, alternatives = aligned(a, references)
    b, _ = aligned(b, alternatives)
    of_a, of_b = score_each(a, alternatives), score_each(b, alternatives)
    kept, differences = is_scored(of_a), of_b - of_a
    first = np.where(kept, differences[:, 0], 0)

    def most_moved(sign: int) -> list[Move]:
        order = np.argsort(-sign * first, kind="stable")[:MOVED].tolist()
        return [Move(i + 1, float(first[i]), alternatives[i][0], a[i], b[i]) for i in order if sign * first[i] > 0]

    return Comparison(
        count=int(kept.sum()),
        skipped=int((~kept).sum()),
        a=mean_scores(of_a),
        b=mean_scores(of_b),
        difference=mean_scores(differences),
        intervals=interval(differences[kept]),
        better=int((first > 0).sum()),
        worse=int((first < 0).sum()),
        gains=most_moved(1),
        losses=most_moved(-1),
    )
