"""Reading pairs, and texts to summarize, from the files that people have."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, overload

from pydantic_core import to_jsonable_python

from pgn_tf.data.columns import Columns
from pgn_tf.data.formats import structured, tables, texts
from pgn_tf.data.formats.paths import Paths, find_files, parallel_files
from pgn_tf.data.formats.streams import STANDARD_INPUT, Row, label, read_lines
from pgn_tf.data.read_options import Format, ReadOptions, Request
from pgn_tf.errors import InputError

__all__ = ["Corpus", "Pair", "ReadOptions", "Record", "read_lines", "read_pairs", "read_records"]

READERS: dict[Format, Callable[[Path, Request], Iterator[Row]]] = {
    "jsonl": structured.read_json_lines,
    "json": structured.read_json,
    "parquet": structured.read_parquet,
    "csv": partial(tables.read_table, usual_delimiter=","),
    "tsv": partial(tables.read_table, usual_delimiter="\t"),
    "parallel": texts.read_parallel,
    "story": texts.read_story,
    "bin": texts.read_bin,
    "text": texts.read_text,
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


class Corpus:
    """The pairs in some files. Each pass reads the files again, so a corpus may be larger than the memory."""

    def __init__(self, paths: Paths, options: ReadOptions) -> None:
        self._files = find_files(paths, options.format)
        self._request = Request(options, need_source=True, need_target=True)
        self._length: int | None = None
        for path, _ in self._files:
            if path == STANDARD_INPUT or (path.exists() and not path.is_file()):
                raise InputError(f"Pairs are read more than once, and {label(path)} is not a file. Save it to one.")
        for path, file_format in self._files[:FILES_CHECKED_AT_ONCE]:
            next(_read_file(path, file_format, self._request))

    @property
    def files(self) -> list[Path]:
        """Every file that is read."""
        return [file for path, kind in self._files for file in (parallel_files(path) if kind == "parallel" else [path])]

    def __iter__(self) -> Iterator[Pair]:
        length = 0
        for path, file_format in self._files:
            for record in _read_file(path, file_format, self._request):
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
        return f"Corpus({self._files[0][0]}{', ...' * (len(self._files) > 1)})"


def read_pairs(paths: Paths, **options: Any) -> Corpus:
    """The pairs in a file, a folder, a glob or several of them. `options` are the fields of `ReadOptions`.

    Text is unchanged. A pair may have an empty side, and a record with alternative targets gives a pair for each.

    >>> read_pairs("tickets.csv", source_column=["Question", "Dialogue"], encoding="gb18030")[0]
    Pair(source='...', target='...')
    """
    return Corpus(paths, ReadOptions.parse(options))


def read_records(
    paths: Paths, *, need_source: bool = True, need_target: bool = False, **options: Any
) -> Iterator[Record]:
    """Every record, once and in order, with fields that JSON can hold. Pipes work, and "-" is standard input.

    A side that is not needed may be absent: the source is then empty, and there are no targets.
    """
    request = Request(ReadOptions.parse(options), need_source, need_target)
    files = find_files(paths, request.options.format)
    return (
        record._replace(
            fields=to_jsonable_python(record.fields, inf_nan_mode="null", bytes_mode="base64", fallback=str)
        )
        for path, file_format in files
        for record in _read_file(path, file_format, request)
    )


def _read_file(path: Path, file_format: Format, request: Request) -> Iterator[Record]:
    columns = None
    for fields, where in READERS[file_format](path, request):
        if fields:
            columns = columns or Columns(fields, where, request)
            yield Record(columns.source(fields, where), columns.targets(fields, where), fields, where)
        else:
            yield Record("", ("",) if request.need_target else (), fields, where)
    if request.need_target and columns is None:
        raise InputError(f"{label(path)} is empty: it holds no pairs.")
