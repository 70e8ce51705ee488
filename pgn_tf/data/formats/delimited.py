"""CSV and TSV as people save them: any usual delimiter, a title above the header, blank rows."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pgn_tf.data.formats import streams
from pgn_tf.data.formats.headers import HEAD_ROWS, Cells, column_names, find_header, first_row_is_header
from pgn_tf.data.formats.streams import Row, at_line, too_large
from pgn_tf.data.read_options import DELIMITERS, ReadOptions, Request
from pgn_tf.errors import InputError


def read_table(path: Path, request: Request, usual_delimiter: str) -> Iterator[Row]:
    options = request.options
    csv.field_size_limit(max(csv.field_size_limit(), streams.RECORD_LIMIT))  # The module has only a global limit.
    lines = streams.read_whole_lines(path, options.encoding, newline="")
    head: list[str] = []
    for line in lines:
        head.append(line)
        if len(head) >= HEAD_ROWS and any(map(str.isalnum, line)):
            break
    delimiters = [DELIMITERS[options.delimiter]] if options.delimiter else [usual_delimiter, *DELIMITERS.values()]
    samples = {
        delimiter: [row for row in _parse(head, path, delimiter, options) if row.filled]
        for delimiter in dict.fromkeys(delimiters)
    }
    if not all(samples.values()):
        return

    headers = {delimiter: header for delimiter, rows in samples.items() if (header := find_header(rows, request))}
    if headers:
        delimiter = max(headers, key=lambda each: (headers[each].strength, -headers[each].row.number))
    else:
        delimiter = _find_delimiter(samples, path)
    first = headers[delimiter].row if headers else samples[delimiter][0]
    has_header = bool(headers) or first_row_is_header(samples[delimiter], at_line(path, first.number), request)
    names = column_names(first, has_header)
    spaced = has_header and _space_follows_delimiter(samples[delimiter], first)

    body = chain(head[first.number - 1 :], lines)
    rows = _parse(body, path, delimiter, options, first.number, strict=True, skipinitialspace=spaced)
    for row in islice(rows, has_header, None):
        where = at_line(path, row.number)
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


def _find_delimiter(samples: dict[str, list[Cells]], path: Path) -> str:
    """The delimiter that gives every row the same several cells. The format's usual one comes first."""
    usual = next(iter(samples))
    widths = {delimiter: {len(row.values) for row in rows[:-1] or rows} for delimiter, rows in samples.items()}
    even = [delimiter for delimiter in samples if len(widths[delimiter]) == 1 and widths[delimiter] != {1}]
    if len(even) > 1 and even[0] != "\t":  # Texts often hold commas, but seldom tabs.
        flags = " or ".join(f"--delimiter {name}" for name, delimiter in DELIMITERS.items() if delimiter in even)
        raise InputError(f"{streams.label(path)} can be split into columns in several ways. Pass {flags}.")
    return even[0] if even else usual


def _space_follows_delimiter(rows: list[Cells], header: Cells) -> bool:
    """Whether the table is typed as `a, b`, so that the space is not part of the cell. The header alone cannot tell."""
    header_and_first_row = rows[rows.index(header) :][:2]
    return all(any(value.startswith(" ") for value in row.values[1:]) for row in header_and_first_row)


def _check_width(row: Cells, first: Cells, where: str) -> None:
    """Rows may differ by trailing delimiters. Any other difference means that cells are in the wrong columns."""
    width = min(len(row.values), len(first.values))
    if "".join(row.values[width:] + first.values[width:]).strip():
        raise InputError(
            f"{where} does not have {len(first.values)} cells, like line {first.number}, but {len(row.values)}. "
            "A text that holds the delimiter or a line break must be in quotation marks."
        )


def _quotes_may_be_text(row: Cells) -> bool:
    """Spreadsheets quote TSV cells and scripts seldom do. True where the quoting is unlike a spreadsheet's."""
    if len(row.lines) > 1:  # Each of the lines might be a whole row.
        return len(row.values) > 1 and all(line.count("\t") == len(row.values) - 1 for line in row.lines)
    marks = row.lines[0].count('"')
    return 0 < marks < 2 * row.filled and not any('"' in value or "\t" in value for value in row.values)
