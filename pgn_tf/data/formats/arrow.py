"""Parquet and Arrow files, which Hugging Face datasets are saved as too."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pgn_tf.data.formats import streams
from pgn_tf.data.formats.streams import Row, label, too_large
from pgn_tf.data.read_options import Request
from pgn_tf.errors import InputError

BUFFER_BYTES = 2**20
BATCH_ROWS = 256
ARROW_FILE_MAGIC = b"ARROW1"  # An Arrow stream has none.


def import_pyarrow(path: Path) -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(f"{label(path)} needs pyarrow: pip install pyarrow") from None
    return pyarrow


def read_columnar(path: Path, request: Request, kind: str) -> Iterator[Row]:
    pyarrow = import_pyarrow(path)
    with streams.open_bytes(path) as stream:
        try:
            if kind == "Parquet":
                # Without a buffer size a whole row group, often the whole file, is read at once.
                file = pyarrow.parquet.ParquetFile(stream, buffer_size=BUFFER_BYTES, pre_buffer=False)
                batches = file.iter_batches(BATCH_ROWS, use_threads=False)
            elif stream.peek(len(ARROW_FILE_MAGIC)).startswith(ARROW_FILE_MAGIC):  # type: ignore[attr-defined]
                file = pyarrow.ipc.open_file(stream)
                batches = map(file.get_batch, range(file.num_record_batches))
            else:
                batches = pyarrow.ipc.open_stream(stream)
            for number, record in enumerate(records_in(batches), 1):
                where = f"{label(path)}, row {number}"
                if sum(len(value) for value in record.values() if isinstance(value, str)) > streams.RECORD_LIMIT:
                    raise too_large(where)
                yield Row(record, where)
        except InputError:
            raise
        except (pyarrow.ArrowException, ValueError, OverflowError) as error:
            raise InputError(f"Cannot read {label(path)} as {kind}: {error}") from None


def records_in(batches: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for whole in batches:
        for start in range(0, whole.num_rows, BATCH_ROWS):
            columns, names = map(_values, whole.slice(start, BATCH_ROWS).columns), whole.schema.names
            yield from (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def _values(column: Any) -> list[Any]:
    try:
        return column.to_pylist()
    except ValueError, OverflowError:  # Python's times have no nanoseconds, and end with the year 9999.
        return column.cast("string").to_pylist()
