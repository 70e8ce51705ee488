"""Finding the names, numbers and addresses that a summary states and its source does not.

This reads only text, so it judges any system's summaries alike. It cannot see a name that has no capital.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pgn_tf.evaluation.segments import HAN
from pgn_tf.text import patterns

NUMBER, ADDRESS = (re.compile(pattern, re.ASCII) for pattern in (patterns.DIGITS, patterns.ADDRESS))
WORD = re.compile(rf"[^\W\d_{HAN}]{{2,}}")
MID_SENTENCE_WORD = re.compile(rf"(?<=[^\W\d_] ){WORD.pattern}")
CAPITALIZED_SHARE = 0.9


class Unsupported(NamedTuple):
    """What one summary states that its source does not."""

    numbers: list[str]
    addresses: list[str]
    names: list[str]


def find_unsupported(summaries: Sequence[str], sources: Sequence[str]) -> list[Unsupported]:
    summaries, sources = ([unicodedata.normalize("NFKC", text) for text in texts] for texts in (summaries, sources))
    names = _names(summaries, sources)

    def added(pattern: re.Pattern[str], summary: str, source: str) -> list[str]:
        stated = dict.fromkeys(pattern.findall(summary))
        present = {found.casefold() for found in pattern.findall(source)} if stated else set()
        return [found for found in stated if found.casefold() not in present]

    return [
        Unsupported(
            added(NUMBER, *pair),
            added(ADDRESS, *pair),
            [word for word in added(WORD, *pair) if word.casefold() in names],
        )
        for pair in zip(summaries, sources, strict=True)
    ]


def _names(summaries: Sequence[str], sources: Sequence[str]) -> set[str]:
    """The words that nearly always have a capital inside a sentence."""
    capitalized, seen = _mid_sentence_counts(sources)
    names = {word for word, count in capitalized.items() if count >= CAPITALIZED_SHARE * seen[word]}
    # A made-up name may be in no source at all. The summaries' own capitals tell, unless they are in title case.
    in_summaries, all_in_summaries = _mid_sentence_counts(summaries)
    ordinary = all_in_summaries.keys() & seen.keys() - names
    if 3 * sum(in_summaries[word] for word in ordinary) <= sum(all_in_summaries[word] for word in ordinary):
        names |= in_summaries.keys() - seen.keys()
    return names


def _mid_sentence_counts(texts: Sequence[str]) -> tuple[Counter[str], Counter[str]]:
    words = Counter(word for text in texts for word in MID_SENTENCE_WORD.findall(text))
    capitalized: Counter[str] = Counter()
    seen: Counter[str] = Counter()
    for word, count in words.items():
        seen[word.casefold()] += count
        if word[0].isupper():
            capitalized[word.casefold()] += count
    return capitalized, seen
