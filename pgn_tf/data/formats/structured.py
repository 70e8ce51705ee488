"""Formats whose records name their own fields: JSON Lines, JSON and Parquet."""

from collections.abc import Iterator
from itertools import chain, dropwhile
from pathlib import Path
from typing import Any

import ijson
from pydantic_core import from_json

from pgn_tf.data.formats import streams
from pgn_tf.data.formats.streams import Row, at_line, label, too_large
from pgn_tf.data.read_options import Request
from pgn_tf.errors import InputError

PIECE_SIZE = 2**20  # a whole JSON array is often one line
PARQUET_BATCH = 256


def read_json_lines(path: Path, request: Request) -> Iterator[Row]:
    for number, line in enumerate(streams.read_lines(path, request.options.encoding), 1):
        if not line or line.isspace():
            continue
        where = at_line(path, number)
        advice = " If the file is one JSON array, or its records span lines, pass --format json." * (number == 1)
        try:
            # Unlike the json module, this parser refuses half of a surrogate pair, which no UTF-8 output could hold.
            record = from_json(line, cache_strings="keys")
        except ValueError as error:
            reason = str(error).replace("line 1 column", "byte")
            raise InputError(f"{where} is not valid JSON: {reason}.{advice}") from None
        yield _row(record, where, advice)


def read_json(path: Path, request: Request) -> Iterator[Row]:
    """An array of objects, or objects one after another: many a `.json` file is JSON Lines."""
    pieces = dropwhile(
        lambda piece: piece[1].isspace(), streams.read_pieces(path, request.options.encoding, PIECE_SIZE)
    )
    if (first := next(pieces, None)) is None:
        return
    records = ijson.sendable_list()
    prefix = "item" if first[1].lstrip().startswith("[") else ""
    parser = ijson.items_coro(records, prefix, multiple_values=True, use_float=True)
    count = size = 0
    try:
        for number, piece in chain([first], pieces):
            size += len(piece)
            if size > streams.RECORD_LIMIT:
                raise too_large(at_line(path, number))
            parser.send(piece.encode())
            for record in records:
                count, size = count + 1, 0
                yield _row(record, f"{at_line(path, number)}, record {count}")
            records.clear()
        parser.close()
    except (ijson.JSONError, UnicodeError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        where = f"{at_line(path, number)}, record {count + len(records) + 1}"
        raise InputError(f"{where} is not valid JSON: {reason}.") from None


def read_parquet(path: Path, request: Request) -> Iterator[Row]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(f"Reading {label(path)} needs pyarrow: pip install pyarrow") from None
    with streams.open_bytes(path) as stream:
        try:
            # Without a buffer size a whole row group, often the whole file, is read at once.
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=PIECE_SIZE, pre_buffer=False)
            batches = file.iter_batches(PARQUET_BATCH, use_threads=False)
            for number, record in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
                where = f"{label(path)}, row {number}"
                if sum(len(value) for value in record.values() if isinstance(value, str)) > streams.RECORD_LIMIT:
                    raise too_large(where)
                yield Row(record, where)
        except (pyarrow.ArrowException, UnicodeError) as error:
            raise InputError(f"Cannot read {label(path)} as Parquet: {error}") from None


def _row(record: Any, where: str, advice: str = "") -> Row:
    if not isinstance(record, dict):
        raise InputError(f'{where} is not an object such as {{"source": "...", "target": "..."}}.{advice}')
    return Row(record, where)
