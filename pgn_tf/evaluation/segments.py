"""The sentences and words that evaluation counts. They do not depend on any model's tokenizer."""

import re
import unicodedata

import regex

HAN = "\u3400-\u9fff"
SENTENCE_BREAK = re.compile(r"\n|(?<=[.!?]) +|(?<=[。！？])")
# These scripts put no spaces between words, so each of their characters counts as one.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
LETTER = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]]"
WORD = regex.compile(rf"(?V1){LETTER}[{LETTER}\p{{M}}]*|[\p{{L}}\p{{N}}]\p{{M}}*")
ASCII_WORD = re.compile("[a-z0-9]+")  # the same on ASCII text, and faster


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
    """Case-folded runs of letters and digits in any script, and single characters of the unspaced scripts."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return ASCII_WORD.findall(folded) if folded.isascii() else WORD.findall(folded)
