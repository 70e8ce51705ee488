"""Finding the source and the target among a record's fields."""

import shlex
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pgn_tf.data.fields import ABSENT, leaves, preview, reach, texts_at
from pgn_tf.data.read_options import Request, TrainedColumns
from pgn_tf.errors import InputError, InputWarning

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


def known_names(request: Request) -> set[str]:
    """The plain names that show a row to be a header."""
    chosen = (*request.options.named_columns, *request.trained.sources, *request.trained.targets)
    return USUAL_NAMES | {plain(column) for column in chosen if not column.isdecimal()}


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
        options, trained = request.options, request.trained
        self.target_list = options.target_list or trained.target_list
        named_sources = [_look_up(column, first, where, "--source-column") for column in options.source_column]
        named_targets = [_look_up(column, first, where, "--target-column") for column in options.target_column]
        named_sources = named_sources or _as_in_training(trained.sources, first, where, named_targets)
        named_targets = named_targets or [
            name for column in trained.targets if (name := _find(column, first)) and name not in named_sources
        ]
        sources, targets = _add_usual(list(first), named_sources, named_targets, request)
        has_clear_target = len(targets) == 1 or bool(named_targets)

        if len(sources) > 1 and not named_sources:
            problem = f"the source could be {' or '.join(sources)}, or all of them"
        elif request.need_source and not sources:
            problem = "no column has a usual name for a source"
        elif request.need_target and not targets:
            problem = "no column has a usual name for a target"
        elif request.need_target and not has_clear_target:
            problem = f"the target could be {' or '.join(targets)}"
        else:
            self.source_names = sources
            is_guess = len(first) == 1 and sources and not named_sources and plain(sources[0]) not in SOURCE_NAMES
            self._only_choice = sources[0] if is_guess else None
            self.target_names = targets if has_clear_target else []
            return
        lengths = {name: len(str(value)) for name, value in leaves(first)}
        flags = suggestion(lengths, request, sources, targets)
        advice = f"Choose with options such as: {flags}" if len(lengths) > 1 else "A pair needs two columns."
        raise InputError(f"{where}: {problem}. The columns are {preview(first)}. {advice}")

    def to_remember(self) -> TrainedColumns:
        return TrainedColumns(
            sources=tuple(self.source_names), targets=tuple(self.target_names), target_list=self.target_list
        )

    def source(self, fields: Mapping[str, Any], where: str) -> str:
        if self._only_choice and len(fields) > 1:
            raise InputError(
                f"{where} has the columns {preview(fields)}, and the first record has only {self._only_choice}. "
                "Say which is the source with --source-column, and give the first record that column too."
            )
        texts = (" ".join(texts_at(fields, name, where)) for name in self.source_names)
        return "\n".join(filter(None, texts))

    def targets(self, fields: Mapping[str, Any], where: str) -> tuple[str, ...]:
        if self.request.need_target:
            return self._targets(fields, where)
        with suppress(InputError):  # a fault in a column that nobody asked for must not stop the work
            return self._targets(fields, where)
        return ()

    def _targets(self, fields: Mapping[str, Any], where: str) -> tuple[str, ...]:
        targets: tuple[str, ...] = ()
        for name in self.target_names:
            texts = texts_at(fields, name, where)
            if len(texts) > 1 and not self.target_list:
                raise InputError(
                    f"{where}: {name} is a list of {len(texts)} texts. Pass --target-list alternatives if each "
                    "is a summary, or --target-list sentences if together they make one."
                )
            targets += tuple(texts) if texts and self.target_list == "alternatives" else ("\n".join(texts),)
        return targets


def values_of(column: str, rows: Sequence[tuple[Mapping[str, Any], str]], flag: str) -> list[Any]:
    """The value of any column in each row, which is its fields and its place. It is None where a row lacks it."""
    name = next(filter(None, (_find(column, fields) for fields, _ in rows)), None) or _look_up(column, *rows[0], flag)
    return [None if (value := reach(fields, name)) is ABSENT else value for fields, _ in rows]


def _find(column: str, fields: Mapping[str, Any]) -> str | None:
    """The field that `column` means: by its exact name, its plain name, its position or its dotted path."""
    if column in fields:
        return column
    matches = [name for name in fields if plain(name) == plain(column)]
    matches = matches or [name for position, name in enumerate(fields, 1) if str(position) == column]
    if len(matches) == 1:
        return matches[0]
    return None if reach(fields, column) is ABSENT else column


def _look_up(column: str, fields: Mapping[str, Any], where: str, flag: str) -> str:
    if (name := _find(column, fields)) is None:
        raise InputError(f"{where}: {flag} {shlex.quote(column)} is not one of the columns {preview(fields)}.")
    return name


def _as_in_training(columns: Sequence[str], fields: Mapping[str, Any], where: str, taken: list[str]) -> list[str]:
    """Those of a model's source columns that this file has. A position holds only where the columns have no names."""
    found = {column: _find(column, fields) for column in columns if column in fields or not column.isdecimal()}
    names = [name for name in found.values() if name and name not in taken]
    if names and (lacking := [column for column in columns if found.get(column) not in names]):
        message = f"{where} has no {' or '.join(lacking)}, which the model was trained to read too."
        warnings.warn(message, InputWarning, stacklevel=2)
    return names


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
