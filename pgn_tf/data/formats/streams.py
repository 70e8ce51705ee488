"""Opening a file and turning its bytes into lines, with every failure raised as an `InputError`."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pgn_tf.errors import InputError

STANDARD_INPUT = Path("-")
RECORD_LIMIT = 64 * 2**20  # characters. An unclosed quote or a wrong file would otherwise fill the memory.


class Row(NamedTuple):
    """A record as its file has it. A blank one has no fields."""

    fields: dict[str, Any]
    where: str


def label(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def at_line(path: Path, number: int) -> str:
    return f"{label(path)}, line {number}"


def too_large(where: str) -> InputError:
    return InputError(f"{where}: the record is larger than the limit of {RECORD_LIMIT / 2**20:g} MiB.")


def undecodable(where: str, encoding: str) -> InputError:
    return InputError(
        f"{where} is not {encoding} text. Name its encoding: --encoding gb18030 for Chinese (it includes GBK), "
        "--encoding cp1252 for Western European, or --encoding utf-16 for Windows's Unicode."
    )


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """The bytes of a file, of a gzipped file or of standard input."""
    try:
        if path == STANDARD_INPUT:
            yield sys.stdin.buffer
        else:
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
                yield stream
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {label(path)}: {getattr(error, 'strerror', None) or error}.") from None


def read_pieces(path: Path, encoding: str, size: int, newline: str = "\n") -> Iterator[tuple[int, str]]:
    """Numbered lines with their ends and without a byte-order mark. One longer than `size` comes in pieces."""
    with open_bytes(path) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding, newline=newline)
        except LookupError:
            raise InputError(f"Unknown encoding {encoding!r}. Pass a name such as --encoding gb18030.") from None
        number = 1
        try:
            piece = text.readline(size).removeprefix("\ufeff")
            while piece:
                yield number, piece
                number += piece[-1] == "\n" or (piece[-1] == "\r" and not newline)
                piece = text.readline(size)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):  # The decoder reads ahead of the lines yielded.
                number += error.object.count(b"\n", 0, error.start)
            raise undecodable(at_line(path, number), encoding) from None
        finally:
            if not text.closed:
                text.detach()  # Otherwise it would close standard input.


def read_whole_lines(path: Path, encoding: str, newline: str = "\n") -> Iterator[str]:
    """Lines with their ends, none of them longer than a record may be."""
    for number, line in read_pieces(path, encoding, RECORD_LIMIT + 2, newline):  # One too many, after a BOM.
        if len(line) > RECORD_LIMIT:
            raise too_large(at_line(path, number))
        yield line


def read_lines(path: str | Path, encoding: str = "utf-8") -> Iterator[str]:
    """The lines of a text file, gzipped or not, or of standard input for "-". Only LF or CRLF ends a line."""
    for line in read_whole_lines(Path(path), encoding):
        yield line[:-2] if line.endswith("\r\n") else line.removesuffix("\n")
