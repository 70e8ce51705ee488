"""Reading pairs, and texts to summarize, from the files and tables that people have."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, overload

from pgn_tf.data.columns import Columns
from pgn_tf.data.formats import arrow, delimited, documents, frames, spreadsheets, structured, texts
from pgn_tf.data.formats.paths import Paths, find_files, parallel_files
from pgn_tf.data.formats.streams import STANDARD_INPUT, Row, label, read_lines
from pgn_tf.data.read_options import UNTRAINED, Format, ReadOptions, Request, TrainedColumns
from pgn_tf.errors import InputError

__all__ = ["Corpus", "Pair", "ReadOptions", "Record", "Records", "read_lines", "read_pairs", "read_records"]

Pairs = Iterable[tuple[str, str]]

READERS: dict[Format, Callable[[Path, Request], Iterator[Row]]] = {
    "jsonl": structured.read_json_lines,
    "json": structured.read_json,
    "parquet": partial(arrow.read_columnar, kind="Parquet"),
    "arrow": partial(arrow.read_columnar, kind="Arrow"),
    "csv": partial(delimited.read_table, usual_delimiter=","),
    "tsv": partial(delimited.read_table, usual_delimiter="\t"),
    "xlsx": spreadsheets.read_sheet,
    "parallel": texts.read_parallel,
    "story": texts.read_story,
    "bin": texts.read_bin,
    "text": texts.read_text,
    "documents": documents.read_document,
}
FILES_CHECKED_AT_ONCE = 100  # Only the first are checked up front, since a folder of stories has 300,000.


class Pair(NamedTuple):
    source: str
    target: str


class Record(NamedTuple):
    source: str
    targets: tuple[str, ...]  # none where the input has none, several for alternatives
    fields: dict[str, Any]  # all that the file has for this record
    where: str  # its file and line, for messages


class Records:
    """The records in some files, or in a table in memory. Each pass reads them again."""

    def __init__(self, data: Paths | Any, request: Request) -> None:
        self.request = request
        self._frame = data if frames.is_frame(data) else None
        self._formats = find_files(data, request.options.format, request.need_target) if self._frame is None else {}

    @property
    def files(self) -> list[Path]:
        """Every file that is read."""
        kinds = self._formats.items()
        return [file for path, kind in kinds for file in (parallel_files(path) if kind == "parallel" else [path])]

    @property
    def pipe(self) -> Path | None:
        """An input that can be read only once."""
        pipes = (path for path in self._formats if path == STANDARD_INPUT or (path.exists() and not path.is_file()))
        return next(pipes, None)

    def as_trained(self, columns: TrainedColumns) -> Records:
        """Prefers these columns, unless the options name others."""
        self.request = self.request._replace(trained=columns)
        return self

    def check_columns(self) -> TrainedColumns:
        """Raises any error in the first records, and returns the first file's columns."""
        found = []
        for name, rows in islice(self._tables(), FILES_CHECKED_AT_ONCE):
            if (first := next((row for row in rows if row.fields), None)) is None:
                raise _no_pairs(name)
            columns = Columns(*first, self.request)
            columns.source(*first), columns.targets(*first)
            found.append(columns.to_remember())
        return found[0]

    def __iter__(self) -> Iterator[Record]:
        for name, rows in self._tables():
            columns = None
            for fields, where in rows:
                if fields:
                    columns = columns or Columns(fields, where, self.request)
                    yield Record(columns.source(fields, where), columns.targets(fields, where), fields, where)
                else:
                    yield Record("", ("",) if self.request.need_target else (), fields, where)
            if self.request.need_target and columns is None:
                raise _no_pairs(name)

    def _tables(self) -> Iterator[tuple[str, Iterator[Row]]]:
        if self._frame is not None:
            yield f"The {type(self._frame).__name__}", frames.read_frame(self._frame)
        for path, file_format in self._formats.items():
            yield label(path), READERS[file_format](path, self.request)


class Corpus:
    """The pairs in some files. Each pass reads the files again, so a corpus may be larger than the memory."""

    def __init__(self, data: Paths | Any, options: ReadOptions, trained: TrainedColumns = UNTRAINED) -> None:
        self._records = Records(data, Request(options, need_source=True, need_target=True, trained=trained))
        self._length: int | None = None
        if pipe := self._records.pipe:
            raise InputError(f"Pairs are read more than once, and {label(pipe)} is not a file. Save it to one.")
        self.files = self._records.files
        self.columns = self._records.check_columns()

    def __iter__(self) -> Iterator[Pair]:
        length = 0
        for record in self._records:
            for target in record.targets if record.fields else ():
                length += 1
                yield Pair(record.source, target)
        self._length = length

    def __len__(self) -> int:
        return sum(1 for _ in self) if self._length is None else self._length

    @overload
    def __getitem__(self, index: int) -> Pair: ...
    @overload
    def __getitem__(self, index: slice) -> list[Pair]: ...
    def __getitem__(self, index: int | slice) -> Pair | list[Pair]:
        """Reads from the start each time: to visit many pairs, iterate."""
        if not isinstance(index, slice):
            if found := self[index : index + 1 or None]:
                return found[0]
            raise IndexError(f"There is no pair {index} among {len(self)}.")
        if all((bound or 0) >= 0 for bound in (index.start, index.stop, index.step)):
            return list(islice(self, index.start, index.stop, index.step))
        wanted = range(len(self))[index]
        pairs = [pair for position, pair in enumerate(self) if position in wanted]
        return pairs if wanted.step > 0 else pairs[::-1]

    def __repr__(self) -> str:
        return f"Corpus({self.files[0] if self.files else 'a table'}{', ...' * (len(self.files) > 1)})"


def read_pairs(paths: Paths | Any, **options: Any) -> Corpus:
    """The pairs in a file, a folder, a glob, several of them, or a data frame. `options` are fields of `ReadOptions`.

    Text is unchanged. A pair may have an empty side, and a record with alternative targets gives a pair for each.

    >>> read_pairs("tickets.csv", source_column=["Question", "Dialogue"], encoding="gb18030")[0]
    Pair(source='...', target='...')
    """
    return Corpus(paths, ReadOptions.parse(options))


def read_records(paths: Paths | Any, *, need_source: bool = True, need_target: bool = False, **options: Any) -> Records:
    """Every record, in order. Pipes work, and "-" is standard input.

    A side that is not needed may be absent: the source is then empty, and there are no targets.
    """
    return Records(paths, Request(ReadOptions.parse(options), need_source, need_target))


def as_pairs(data: Pairs | Any, trained: TrainedColumns = UNTRAINED) -> Pairs:
    """The pairs in a table, by its columns' names. Anything else is taken to be pairs already."""
    return Corpus(data, ReadOptions(), trained) if frames.is_frame(data) else data


def rereadable(data: Pairs | Any, trained: TrainedColumns = UNTRAINED) -> Pairs:
    """As `as_pairs`, for a caller that goes through them more than once."""
    return list(data) if isinstance(data, Iterator) else as_pairs(data, trained)


def as_texts(data: Iterable[str] | Any, trained: TrainedColumns = UNTRAINED) -> list[str]:
    """The texts in a list, a column or a table. A missing value in a column is an empty text."""
    if isinstance(data, str | bytes):
        raise InputError("Pass a list of texts, not a single text: summarize([text]).")
    if frames.is_frame(data):
        return [record.source for record in read_records(data).as_trained(trained)]
    texts = frames.column_values(data, missing="")
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"Text {index} is a {type(text).__name__}, not a string.")
    return texts


def _no_pairs(name: str) -> InputError:
    return InputError(f"{name} is empty: it holds no pairs.")
