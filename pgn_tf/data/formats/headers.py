"""Finding a table's header among its first rows, below any title."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from pgn_tf.data.columns import known_names, plain, suggestion
from pgn_tf.data.fields import preview
from pgn_tf.data.read_options import Request
from pgn_tf.errors import InputError

HEAD_ROWS = 30  # The header is looked for in this many rows.


class Cells(NamedTuple):
    """One row of a table. In a text file it may span several lines."""

    values: list[str]
    number: int
    lines: Sequence[str] = ("",)

    @property
    def filled(self) -> int:
        return sum(bool(value.strip()) for value in self.values)


class Header(NamedTuple):
    row: Cells
    names: int  # how many of its cells are known names of columns

    @property
    def strength(self) -> tuple[int, bool]:
        """One name alone, such as "Summary", may be a title."""
        return min(self.names, 2), self.row.filled > 1


class ColumnName(str):
    """A column's unique name, which remembers the header's own text so that a table can be written back."""

    typed: str

    @classmethod
    def of(cls, name: str, typed: str) -> Self:
        self = cls(name)
        self.typed = typed
        return self


def find_header(rows: list[Cells], request: Request) -> Header | None:
    """The row that names known columns and has only a title above it. `rows` leaves out the blank ones."""
    if request.options.header is False:
        return None
    known = known_names(request)
    chosen = {plain(column) for column in request.options.named_columns if not column.isdecimal()}
    found, widest, next_number = None, 0, 1
    for row in rows:
        cells = [plain(value) for value in row.values if len(value) < 200]
        if len(chosen) > 1 and chosen.issubset(cells):
            return Header(row, len(chosen))
        header = Header(row, sum(cell in known for cell in cells))
        # A data row can hold words such as "question" and "title" too. A header is wider than its title, or is set
        # off by a blank row, or has nothing but known names.
        is_set_off = header.names > 1 and (row.number > next_number or (header.names == row.filled and not found))
        if found and found.row.filled > 1 and not found.row.values[0].strip():
            widest = max(widest, found.row.filled + 1)  # pandas leaves its index column unnamed
        if header.names and (row.filled > widest or is_set_off) and (not found or header.strength > found.strength):
            found = header
        widest, next_number = max(widest, row.filled), row.number + len(row.lines)
    return found


def first_row_is_header(rows: list[Cells], where: str, request: Request) -> bool:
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
        f"{where} has no usual column names. The columns are {preview(first)}. "
        f"If this row is data, pass options such as: --no-header{flags} (if it names the columns, --header)."
    )


def column_names(first: Cells, is_header: bool) -> list[str]:
    """A column with no name is called by its position, and one that shares its name gets its position added."""
    if not is_header:
        return [str(position) for position in range(1, len(first.values) + 1)]
    names = [name.strip() or str(position) for position, name in enumerate(first.values, 1)]
    unique = [name if names.count(name) == 1 else f"{name} {position}" for position, name in enumerate(names, 1)]
    return [
        name if name == typed else ColumnName.of(name, typed) for name, typed in zip(unique, first.values, strict=True)
    ]
