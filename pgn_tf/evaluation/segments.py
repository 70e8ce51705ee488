"""The sentences and words that evaluation counts. They do not depend on any model's tokenizer."""

import re
import unicodedata

HAN = "\u3400-\u9fff"
SENTENCE_BREAK = re.compile(r"\n|(?<=[.!?]) +|(?<=[。！？])")
WORD = re.compile(f"[^\\W_{HAN}]+|[{HAN}]")


def sentences(text: str) -> list[str]:
    """The sentences of a summary, where a line break ends one too."""
    return [sentence for sentence in SENTENCE_BREAK.split(text) if sentence.strip()]


def count_sentences(summary: str) -> int:
    """A summary of several lines has a sentence a line. That is surer than full stops, which also end abbreviations."""
    lines = [line for line in summary.split("\n") if line.strip()]
    return len(lines) if len(lines) > 1 else len(sentences(summary))


def lead(source: str, sentence_count: int) -> str:
    """The first sentences of a source. Its line breaks end none, since many sources are wrapped."""
    return "\n".join(SENTENCE_BREAK.split(" ".join(source.split()), sentence_count)[:sentence_count])


def words(text: str) -> list[str]:
    """Case-folded runs of letters and digits in any script, and single Han characters."""
    return WORD.findall(unicodedata.normalize("NFKC", text).casefold())
