"""A sheet of an Excel or OpenDocument workbook, with its cells' own types."""

import io
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pgn_tf.data.formats import streams
from pgn_tf.data.formats.headers import HEAD_ROWS, Cells, column_names, find_header, first_row_is_header
from pgn_tf.data.formats.streams import Row, label
from pgn_tf.data.read_options import Request
from pgn_tf.errors import InputError

WORKBOOK_LIMIT = 2**30  # unpacked bytes. A sheet is held in memory while it is read.


def read_sheet(path: Path, request: Request) -> Iterator[Row]:
    sheet = _open_sheet(path, request.options.sheet)
    if sheet is None:
        return
    numbered = enumerate(sheet.iter_rows(), 1)
    rows = ((number, list(map(_value, row))) for number, row in numbered if any(str(cell).strip() for cell in row))
    head = list(islice(rows, HEAD_ROWS))
    cells = [Cells(["" if value is None else str(value) for value in row], number) for number, row in head]
    if not cells:
        return
    header = find_header(cells, request)
    first = header.row if header else cells[0]
    has_header = bool(header) or first_row_is_header(cells, f"{label(path)}, row {first.number}", request)
    names = column_names(first, has_header)
    for number, row in chain(head[cells.index(first) + has_header :], rows):
        yield Row(dict(zip(names, row, strict=True)), f"{label(path)}, row {number}")


def _open_sheet(path: Path, name: str | None) -> Any:
    """The named sheet, or the only visible one that has cells."""
    import python_calamine as calamine

    data = io.BytesIO(streams.read_bytes(path, WORKBOOK_LIMIT))
    try:
        if zipfile.is_zipfile(data):
            streams.check_unpacked_size(zipfile.ZipFile(data), path, WORKBOOK_LIMIT)
        data.seek(0)
        workbook = calamine.CalamineWorkbook.from_filelike(data)
        if name is not None:
            names = [each for each in workbook.sheet_names if each.casefold() == name.casefold()]
            if not names:
                raise InputError(f"{label(path)} has no sheet {name}, only {', '.join(workbook.sheet_names)}.")
        else:
            shown = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
            names = [each.name for each in workbook.sheets_metadata if (each.typ, each.visible) == shown]
        opened = (workbook.get_sheet_by_name(each, load_merged_cells=False) for each in names)
        sheets = [sheet for sheet in opened if sheet.height]
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {label(path)} as a workbook: {error}.") from None
    if len(sheets) > 1:
        listed = ", ".join(sheet.name for sheet in sheets)
        raise InputError(f"{label(path)} has several sheets: {listed}. Choose one with --sheet.")
    return sheets[0] if sheets else None


def _value(cell: Any) -> Any:
    """A workbook keeps every number as a float."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell
