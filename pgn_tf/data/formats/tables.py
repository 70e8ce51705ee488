"""CSV and TSV as people save them: any usual delimiter, a title above the header, blank rows."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from pgn_tf.data.columns import USUAL_NAMES, plain, preview, suggestion
from pgn_tf.data.formats import streams
from pgn_tf.data.formats.streams import Row, at_line, too_large
from pgn_tf.data.read_options import DELIMITERS, ReadOptions, Request
from pgn_tf.errors import InputError

HEAD_LINES = 30  # The delimiter and the header are looked for in this many lines.


class Cells(NamedTuple):
    """One row of a table, and the lines that it was parsed from."""

    values: list[str]
    line_number: int
    lines: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(value.strip()) for value in self.values)


def read_table(path: Path, request: Request, usual_delimiter: str) -> Iterator[Row]:
    options = request.options
    csv.field_size_limit(max(csv.field_size_limit(), streams.RECORD_LIMIT))  # The module has only a global limit.
    lines = streams.read_whole_lines(path, options.encoding, newline="")
    head: list[str] = []
    for line in lines:
        head.append(line)
        if len(head) >= HEAD_LINES and any(map(str.isalnum, line)):
            break
    delimiters = [DELIMITERS[options.delimiter]] if options.delimiter else [usual_delimiter, *DELIMITERS.values()]
    samples = {
        delimiter: [row for row in _parse(head, path, delimiter, options) if row.filled]
        for delimiter in dict.fromkeys(delimiters)
    }
    if not all(samples.values()):
        return

    named_header = None if options.header is False else _find_header(samples, options)
    delimiter = named_header[0] if named_header else _find_delimiter(samples, path)
    first = named_header[1] if named_header else samples[delimiter][0]
    has_header = bool(named_header) or _first_row_is_header(samples[delimiter], path, request)
    names = _column_names(first.values if has_header else [""] * len(first.values))
    spaced = has_header and _space_follows_delimiter(samples[delimiter], first)

    body = chain(head[first.line_number - 1 :], lines)
    rows = _parse(body, path, delimiter, options, first.line_number, strict=True, skipinitialspace=spaced)
    for row in islice(rows, has_header, None):
        where = at_line(path, row.line_number)
        if not "".join(row.values).strip() and not (len(names) == 1 and '"' in row.lines[0]):  # "" is an empty text
            continue
        if len(row.values) != len(names):
            _check_width(row, first, where)
        if delimiter == "\t" and options.quoting is None and _quotes_may_be_text(row):
            raise InputError(
                f"{where} has a cell in quotation marks. Pass --no-quoting if they belong to the text, "
                "or --quoting if they only enclose it."
            )
        yield Row(dict(zip(names, row.values, strict=False)), where)


def _parse(
    lines: Iterable[str], path: Path, delimiter: str, options: ReadOptions, first_line: int = 1, **dialect: Any
) -> Iterator[Cells]:
    number, size = first_line, 0
    taken: list[str] = []

    def take() -> Iterator[str]:
        nonlocal size
        for line in lines:
            taken.append(line)
            size += len(line)
            if size > streams.RECORD_LIMIT:
                raise InputError(f"{too_large(at_line(path, number))} A quotation mark may be left open.")
            yield line

    quotechar = None if options.quoting is False else '"'
    reader = csv.reader(take(), delimiter=delimiter, quotechar=quotechar, **dialect)
    while True:
        try:
            values = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if delimiter != "\t" or options.quoting or len(taken) > 1:
                raise InputError(
                    f"{at_line(path, number)}: a cell opens with a quotation mark and does not end with one. "
                    "If quotation marks are plain text in this file, pass --no-quoting."
                ) from None
            values = taken[0].rstrip("\r\n").split("\t")  # A script wrote this, so its quotes are plain text.
        yield Cells(values, number, taken)
        number, size, taken = number + len(taken), 0, []


def _find_header(samples: dict[str, list[Cells]], options: ReadOptions) -> tuple[str, Cells] | None:
    """The delimiter and the first row that names two known columns, or else one."""
    known = USUAL_NAMES | {plain(column) for column in options.named_columns if not column.isdecimal()}
    found = []
    for delimiter, rows in samples.items():
        widest_above = 0
        for row in rows:
            names = sum(len(value) < 200 and plain(value) in known for value in row.values)
            # One name alone could be data, unless all that is above it is narrow enough to be a title.
            if names > 1 or (names == 1 and row.filled > widest_above):
                found.append(((-min(names, 2), row.filled == 1, row.line_number), delimiter, row))
            widest_above = max(widest_above, row.filled)
    return min(found, key=lambda candidate: candidate[0])[1:] if found else None


def _find_delimiter(samples: dict[str, list[Cells]], path: Path) -> str:
    """The delimiter that gives every row the same several cells. The format's usual one comes first."""
    usual = next(iter(samples))
    widths = {delimiter: {len(row.values) for row in rows[:-1] or rows} for delimiter, rows in samples.items()}
    even = [delimiter for delimiter in samples if len(widths[delimiter]) == 1 and widths[delimiter] != {1}]
    if len(even) > 1 and even[0] != "\t":  # Texts often hold commas, but seldom tabs.
        flags = " or ".join(f"--delimiter {name}" for name, delimiter in DELIMITERS.items() if delimiter in even)
        raise InputError(f"{streams.label(path)} can be split into columns in several ways. Pass {flags}.")
    return even[0] if even else usual


def _first_row_is_header(rows: list[Cells], path: Path, request: Request) -> bool:
    """Where no row has a known column name, only the options can say whether there is a header."""
    options = request.options
    if options.header is not None:
        return options.header
    if not all(column.isdecimal() for column in options.named_columns):
        return True
    first = {str(position): value for position, value in enumerate(rows[0].values, 1)}
    lengths = {name: sum(len("".join(row.values[i : i + 1])) for row in rows) for i, name in enumerate(first)}
    flags = "" if options.named_columns else f" {suggestion(lengths, request, (), ())}"
    raise InputError(
        f"{at_line(path, rows[0].line_number)} has no usual column names. The columns are {preview(first)}. "
        f"If this row is data, pass options such as: --no-header{flags} (if it names the columns, --header)."
    )


def _space_follows_delimiter(rows: list[Cells], header: Cells) -> bool:
    """Whether the table is typed as `a, b`, so that the space is not part of the cell. The header alone cannot tell."""
    header_and_first_row = rows[rows.index(header) :][:2]
    return all(any(value.startswith(" ") for value in row.values[1:]) for row in header_and_first_row)


def _column_names(header: list[str]) -> list[str]:
    """A column with no name is called by its position, and one that shares its name gets its position added."""
    names = [name.strip() or str(position) for position, name in enumerate(header, 1)]
    return [name if names.count(name) == 1 else f"{name} {position}" for position, name in enumerate(names, 1)]


def _check_width(row: Cells, first: Cells, where: str) -> None:
    """Rows may differ by trailing delimiters. Any other difference means that cells are in the wrong columns."""
    width = min(len(row.values), len(first.values))
    if "".join(row.values[width:] + first.values[width:]).strip():
        raise InputError(
            f"{where} does not have {len(first.values)} cells, like line {first.line_number}, but {len(row.values)}. "
            "A text that holds the delimiter or a line break must be in quotation marks."
        )


def _quotes_may_be_text(row: Cells) -> bool:
    """Spreadsheets quote TSV cells and scripts seldom do. True where the quoting is unlike a spreadsheet's."""
    if len(row.lines) > 1:  # Each of the lines might be a whole row.
        return len(row.values) > 1 and all(line.count("\t") == len(row.values) - 1 for line in row.lines)
    marks = row.lines[0].count('"')
    return 0 < marks < 2 * row.filled and not any('"' in value or "\t" in value for value in row.values)
