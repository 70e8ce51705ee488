"""What ROUGE does not show: how long summaries are, how much they copy or repeat, and which rare words they keep."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

NGRAM_SIZES = (1, 2, 3)

Words = list[str]


@dataclass(frozen=True)
class Wording:
    """Figures for a set of summaries. Shares are percentages by n-gram size, and None where nothing was counted."""

    length: float  # mean words
    novel: dict[int, float | None]  # n-grams that the source does not have
    repeated: dict[int, float | None]  # n-grams that came earlier in the same summary


class WordingTally:
    """Counts words and n-grams, one summary at a time."""

    def __init__(self) -> None:
        self.summaries = 0
        self.total: Counter[int] = Counter()
        self.novel: Counter[int] = Counter()
        self.repeated: Counter[int] = Counter()

    def add(self, summary: Words, source: Words) -> None:
        self.summaries += 1
        for size in NGRAM_SIZES:
            ngrams = list(_ngrams(summary, size))
            distinct = set(ngrams)
            self.total[size] += len(ngrams)
            self.repeated[size] += len(ngrams) - len(distinct)
            distinct.difference_update(_ngrams(source, size))
            self.novel[size] += sum(map(distinct.__contains__, ngrams))

    def result(self, has_sources: bool) -> Wording:
        return Wording(
            length=self.total[1] / self.summaries,
            novel={size: percent(self.novel[size], self.total[size]) if has_sources else None for size in NGRAM_SIZES},
            repeated={size: percent(self.repeated[size], self.total[size]) for size in NGRAM_SIZES},
        )


def words_to_copy(source: Words, references: list[Words], is_known: Callable[[str], bool]) -> set[str]:
    """The words of the references that a model can get only from the source."""
    return {word for word in set().union(*references).intersection(source) if not is_known(word)}


def percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None


def _ngrams(words: Words, size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(size)), strict=False)
