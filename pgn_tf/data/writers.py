"""Writing records as a table, in the format of the file's suffix, whole or not at all."""

import csv
import datetime
import itertools
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from pgn_tf.data.formats.arrow import import_pyarrow
from pgn_tf.errors import InputError
from pgn_tf.storage.files import atomic

Fields = Mapping[str, Any]

CLASH_PREFIX = "pgn_"
ROW_GROUP = 4096
SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS, CELL_DIGITS = 1_048_575, 16_384, 32_767, 15  # Excel's own limits
FORMULA_START = re.compile(r"\s*[=+\-@＝＋－＠]")
TIME_STYLES = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
# Some readers end a line at these three characters, which `json` leaves as they are.
LINE_ENDS = {character: f"\\u{character:04x}" for character in (0x85, 0x2028, 0x2029)}


def json_line(value: Any) -> str:
    """Dates, bytes and NaN, which JSON lacks, become ISO text, Base64 and null."""
    plain = to_jsonable_python(value, inf_nan_mode="null", bytes_mode="base64", fallback=str)
    return json.dumps(plain, ensure_ascii=False).translate(LINE_ENDS)


class TableWriter:
    """Writes the user's records with some columns of ours after them.

    A table's columns and their types must be known before its first row, so `survey` sees the records first. That also
    finds what the format cannot hold, before any work is spent.

    Args:
        path: The file to write.
        added: Our columns, each with its type: str or float.
    """

    def __init__(self, path: Path, added: Mapping[str, type]) -> None:
        writers: dict[str, Callable[[Path, Iterator[tuple[Fields, Fields]]], None]] = {
            ".csv": self._write_delimited,
            ".tsv": self._write_delimited,
            ".jsonl": self._write_json_lines,
            ".parquet": self._write_parquet,
            ".xlsx": self._write_workbook,
        }
        self.path, self.added, self.suffix = path, added, path.suffix.lower()
        if self.suffix not in writers:
            raise InputError(f"Cannot write {path}: the name must end in one of {', '.join(writers)}.")
        self._write = writers[self.suffix]
        self._pyarrow = import_pyarrow(path) if self.suffix == ".parquet" else None
        self._columns: dict[str, Any] = {}  # the user's, each with its Arrow type if that is needed

    def survey(self, records: Iterable[tuple[Fields, str]]) -> int:
        """Takes each record's fields and its place in its file, and returns their number."""
        count = 0
        for batch in itertools.batched(records, ROW_GROUP, strict=False):
            count += len(batch)
            for name in dict.fromkeys(name for fields, _ in batch for name in fields):
                known = self._columns.setdefault(name, None)
                if self._pyarrow:
                    self._columns[name] = self._arrow_type([fields.get(name) for fields, _ in batch], known)
            for fields, where in batch if self.suffix == ".xlsx" else ():
                self._check_sheet(count, fields, where)
        return count

    def write(self, rows: Iterable[tuple[Fields, Fields]]) -> int:
        """Each row is the user's fields, and ours. It returns their number."""
        counter = itertools.count()
        with atomic(self.path) as draft:
            self._write(draft, (row for row, _ in zip(rows, counter, strict=False)))
        return next(counter)

    def _added_names(self) -> dict[str, str]:
        """Ours give way to the user's, even to one that differs only in case, as spreadsheets and databases need."""
        taken, names = {name.casefold() for name in self._columns}, {}
        for name in self.added:
            names[name] = name
            while names[name].casefold() in taken:
                names[name] = CLASH_PREFIX + names[name]
        return names

    def _header(self) -> list[str]:
        return [*(getattr(name, "typed", name) for name in self._columns), *self._added_names().values()]

    def _their_values(self, fields: Fields) -> list[Any]:
        if late := fields.keys() - self._columns.keys():
            raise InputError(f"The first records have no field {min(late)}. Save the input to a file, and read that.")
        return [fields.get(name) for name in self._columns]

    def _write_json_lines(self, draft: Path, rows: Iterator[tuple[Fields, Fields]]) -> None:
        names = self._added_names()
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            for theirs, ours in rows:
                self._their_values(theirs)
                print(json_line({**theirs, **{names[name]: ours[name] for name in names}}), file=file)

    def _write_delimited(self, draft: Path, rows: Iterator[tuple[Fields, Fields]]) -> None:
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            writer = csv.writer(file, delimiter="\t" if self.suffix == ".tsv" else ",")
            writer.writerow(self._header())
            for theirs, ours in rows:
                added = (_never_a_formula(ours[name]) for name in self.added)
                writer.writerow([*map(_as_text, self._their_values(theirs)), *added])

    def _write_parquet(self, draft: Path, rows: Iterator[tuple[Fields, Fields]]) -> None:
        arrow: Any = self._pyarrow
        types = [
            *self._columns.values(),
            *({str: arrow.string(), float: arrow.float64()}[k] for k in self.added.values()),
        ]
        schema = arrow.schema(zip([*self._columns, *self._added_names().values()], types, strict=True))
        try:
            with arrow.parquet.ParquetWriter(draft, schema) as writer:
                for batch in itertools.batched(rows, ROW_GROUP, strict=False):
                    table = ([*self._their_values(theirs), *map(ours.get, self.added)] for theirs, ours in batch)
                    arrays = list(map(self._arrow_array, zip(*table, strict=True), types, strict=True))
                    writer.write_batch(arrow.record_batch(arrays, schema=schema))
        except (arrow.ArrowException, OverflowError) as error:
            raise InputError(f"Parquet cannot hold these records ({error}). Write a .jsonl file instead.") from None

    def _arrow_array(self, values: Sequence[Any], kind: Any) -> Any:
        arrow: Any = self._pyarrow
        if kind == arrow.string():
            return arrow.array(map(_as_text, values), kind)
        return arrow.array(values).cast(kind)  # Unlike naming the type at once, a cast refuses to round.

    def _arrow_type(self, values: list[Any], known: Any) -> Any:
        """A type that holds `values` and all that `known` does. A column of mixed kinds becomes text."""
        arrow: Any = self._pyarrow
        try:
            kinds = [known or arrow.null(), arrow.array(values).type]
            schemas = [arrow.schema([("value", kind)]) for kind in kinds]
            return arrow.unify_schemas(schemas, promote_options="permissive").types[0]
        except arrow.ArrowException, OverflowError:
            return arrow.string()

    def _check_sheet(self, rows: int, fields: Fields, where: str) -> None:
        advice = "Write a .csv, .jsonl or .parquet file instead."
        if rows > SHEET_ROWS or len(self._columns) + len(self.added) > SHEET_COLUMNS:
            raise InputError(f"A sheet holds at most {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns. {advice}")
        for name, value in fields.items():
            if len(_as_text(value) or "") > CELL_CHARACTERS:
                raise InputError(f"{where}: {name} is over a cell's limit of {CELL_CHARACTERS:,} characters. {advice}")

    def _write_workbook(self, draft: Path, rows: Iterator[tuple[Fields, Fields]]) -> None:
        import xlsxwriter

        with draft.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as workbook:
            sheet = workbook.add_worksheet()
            styles = {kind: workbook.add_format({"num_format": style}) for kind, style in TIME_STYLES.items()}
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, len(self._header()) - 1, 24)
            for column, name in enumerate(self._header()):
                _write_cell(sheet, 0, column, name, styles)
            for number, (theirs, ours) in enumerate(rows, 1):
                self._check_sheet(number, {**theirs, **ours}, f"Record {number}")
                for column, value in enumerate([*self._their_values(theirs), *map(ours.get, self.added)]):
                    _write_cell(sheet, number, column, value, styles)


def _write_cell(sheet: Any, row: int, column: int, value: Any, styles: Mapping[type, Any]) -> None:
    """What a cell cannot hold exactly becomes text, and text is never taken for a formula or a link."""
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif (isinstance(value, float) and math.isfinite(value)) or (type(value) is int and abs(value) < 10**CELL_DIGITS):
        sheet.write_number(row, column, value)
    elif type(value) in styles and not getattr(value, "tzinfo", None) and getattr(value, "year", 1900) >= 1900:
        sheet.write_datetime(row, column, value, styles[type(value)])
    elif (text := _as_text(value)) and text.startswith("<r>"):  # XlsxWriter would take this for its own markup.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(row, column, text)


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, int | float | Decimal | datetime.date | datetime.time | datetime.timedelta):
        return str(value)
    return json_line(value)


def _never_a_formula(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, and shows one that starts with an apostrophe."""
    return f"'{value}" if isinstance(value, str) and FORMULA_START.match(value) else value
