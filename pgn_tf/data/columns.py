"""Finding the source and the target among a record's fields, and turning their values into text."""

import math
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pgn_tf.data.read_options import Request
from pgn_tf.errors import InputError

SOURCE_NAMES = {
    *("source", "src", "text", "article", "document", "content", "body", "input", "story", "passage"),
    *("description", "dialogue", "dialog", "question", "transcript", "source text", "input text", "full text"),
    *("正文", "内容", "原文", "文章", "文本", "全文", "描述", "对话", "问题", "输入"),
}
TARGET_NAMES = {
    *("target", "tgt", "summary", "highlights", "title", "headline", "output", "synopsis", "subject", "tldr"),
    *("reference", "references", "summaries", "target text", "output text"),
    *("标题", "题目", "总结", "概要", "输出"),
}
# An abstract is the summary of an article and the source of a title.
EITHER_NAMES = {"abstract", "abst", "report", "摘要", "报告"}
USUAL_NAMES = SOURCE_NAMES | TARGET_NAMES | EITHER_NAMES


def plain(name: str) -> str:
    """A column's name without the differences that people do not mean: case, padding and underscores."""
    return " ".join(name.replace("_", " ").casefold().split())


def preview(fields: Mapping[str, Any]) -> str:
    """Columns with the start of their values, for a message."""
    values = {name: str(value) for name, value in fields.items()}
    return ", ".join(f"{name} ({text[:20] + '...' * (len(text) > 20)!r})" for name, text in values.items())


def suggestion(lengths: Mapping[str, int], request: Request, sources: Sequence[str], targets: Sequence[str]) -> str:
    """Flags for a message: the given candidates or else the longest columns, the source first."""
    spare = sorted((name for name in lengths if name not in (*sources, *targets)), key=lambda name: -lengths[name])
    if request.need_source and not sources and spare:
        sources = [spare.pop(0)]
    flags = [f"--source-column {shlex.quote(name)}" for name in sources]
    if request.need_target:
        flags += [f"--target-column {shlex.quote(name)}" for name in (targets or spare)[:1]]
    return " ".join(flags)


class Columns:
    """The source and target columns of one file, chosen from its first record."""

    def __init__(self, first: Mapping[str, Any], where: str, request: Request) -> None:
        self.request = request
        options = request.options
        sources = [_look_up(column, first, where, "--source-column") for column in options.source_column]
        targets = []
        if options.target_column is not None:
            targets = [_look_up(options.target_column, first, where, "--target-column")]
        sources, targets = _add_usual(list(first), sources, targets, request)

        if len(sources) > 1 and not options.source_column:
            problem = f"the source could be {' or '.join(sources)}, or all of them"
        elif request.need_source and not sources:
            problem = "no column has a usual name for a source"
        elif request.need_target and len(targets) > 1:
            problem = f"the target could be {' or '.join(targets)}"
        elif request.need_target and not targets:
            problem = "no column has a usual name for a target"
        else:
            self.source_names = sources
            self.target_name = targets[0] if len(targets) == 1 else None
            return
        flags = suggestion({name: len(str(value)) for name, value in first.items()}, request, sources, targets)
        advice = f"Choose with options such as: {flags}" if len(first) > 1 else "A pair needs two columns."
        raise InputError(f"{where}: {problem}. The columns are {preview(first)}. {advice}")

    def source(self, fields: Mapping[str, Any], where: str) -> str:
        texts = (" ".join(_texts(fields, name, where)) for name in self.source_names)
        return "\n".join(filter(None, texts))

    def targets(self, fields: Mapping[str, Any], where: str) -> tuple[str, ...]:
        if self.request.need_target:
            return self._targets(fields, where)
        with suppress(InputError):  # a fault in a column that nobody asked for must not stop the work
            return self._targets(fields, where)
        return ()

    def _targets(self, fields: Mapping[str, Any], where: str) -> tuple[str, ...]:
        if self.target_name is None:
            return ()
        texts = _texts(fields, self.target_name, where)
        meaning = self.request.options.target_list
        if len(texts) <= 1 or meaning == "sentences":
            return ("\n".join(texts),)
        if meaning == "alternatives":
            return tuple(texts)
        raise InputError(
            f"{where}: {self.target_name} is a list of {len(texts)} texts. Pass --target-list alternatives if each "
            "is a summary, or --target-list sentences if together they make one."
        )


def _look_up(column: str, fields: Mapping[str, Any], where: str, flag: str) -> str:
    """The field that an option means: by its exact name, by its plain name, or by its position."""
    if column in fields:
        return column
    matches = [name for name in fields if plain(name) == plain(column)]
    matches = matches or [name for position, name in enumerate(fields, 1) if str(position) == column]
    if len(matches) != 1:
        raise InputError(f"{where}: {flag} {shlex.quote(column)} is not one of the columns {preview(fields)}.")
    return matches[0]


def _add_usual(
    names: list[str], sources: list[str], targets: list[str], request: Request
) -> tuple[list[str], list[str]]:
    """The candidates for source and target: those that options name, or else those with a usual name."""
    free = [name for name in names if name not in (*sources, *targets)]

    def among(usual: set[str]) -> list[str]:
        return [name for name in free if plain(name) in usual]

    # A file that has both "source" and "target" needs no other names. Alone, "source" may name a newspaper.
    if (sources or among({"source"})) and (targets or among({"target"})):
        return sources or among({"source"}), targets or among({"target"})
    if len(free) == len(names) == 1 and not request.need_target:
        return free, targets
    if sources or among(SOURCE_NAMES) or not (request.need_source or targets or among(TARGET_NAMES)):
        return sources or among(SOURCE_NAMES), targets or among(TARGET_NAMES | EITHER_NAMES)
    return among(EITHER_NAMES), targets or among(TARGET_NAMES)


def _texts(fields: Mapping[str, Any], name: str, where: str) -> list[str]:
    """The text of a field, or of each entry if it is a list."""
    if name not in fields:
        raise InputError(f"{where}: the record has no {name}, only {preview(fields)}.")
    value = fields[name]
    return [_text(entry, name, where) for entry in (value if isinstance(value, list) else [value])]


def _text(value: Any, name: str, where: str) -> str:
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):  # pandas writes NaN for a missing text
        return ""
    if type(value) in (int, float):
        return str(value)
    raise InputError(f"{where}: {name} must be a text or a list of texts, but it holds {str(value)[:60]}.")
