"""Opening a file and turning its bytes into lines, with every failure raised as an `InputError`."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from pgn_tf.errors import InputError

STANDARD_INPUT = Path("-")
RECORD_LIMIT = 64 * 2**20  # characters. An unclosed quote or a wrong file would otherwise fill the memory.
ZIP_LIMIT = 4 * 2**30  # unpacked bytes
DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)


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


def unpacked_name(path: Path) -> PurePath:
    """The name that a file would have without its compression."""
    if path.suffix.lower() == ".zip":
        with _as_input_error(path), zipfile.ZipFile(path) as archive:
            return PurePath(_only_member(archive, path).filename)
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


def check_unpacked_size(archive: zipfile.ZipFile, path: Path, limit: int) -> None:
    if (size := sum(member.file_size for member in archive.infolist())) > limit:
        raise InputError(
            f"{label(path)} unpacks to {size / 2**20:,.0f} MiB, and the limit is {limit / 2**20:,.0f} MiB."
        )


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a file, compressed or not, or of standard input."""
    with _as_input_error(path):
        if path == STANDARD_INPUT:
            stdin = sys.stdin  # While a thread that reads holds this, Python does not try to close it at exit.
            yield stdin.buffer
        elif path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive, archive.open(_only_member(archive, path)) as stream:
                yield stream
        else:
            decompressor = DECOMPRESSORS.get(path.suffix.lower())
            with decompressor(path) if decompressor else path.open("rb") as stream:
                yield stream


def read_bytes(path: Path, limit: int) -> bytes:
    with open_bytes(path) as stream:
        data = b"".join(islice(iter(partial(stream.read, 2**20), b""), limit // 2**20 + 1))
    if len(data) > limit:
        raise InputError(f"{label(path)} is larger than the limit of {limit / 2**20:g} MiB.")
    return data


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except READ_ERRORS as error:
        raise InputError(f"Cannot read {label(path)}: {getattr(error, 'strerror', None) or error}.") from None


def _only_member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    """Hidden files, such as those that macOS adds, do not count."""
    check_unpacked_size(archive, path, ZIP_LIMIT)
    members = [each for each in archive.infolist() if not each.is_dir() and PurePath(each.filename).name[0] != "."]
    if len(members) != 1:
        raise InputError(f"{path} holds {len(members)} files, and only a zip of one can be read. Unpack it.")
    try:
        archive.open(members[0]).close()
    except RuntimeError:  # which includes NotImplementedError
        raise InputError(f"{path} has a password, or a compression that Python lacks. Unpack it.") from None
    return members[0]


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
    """The lines of a text file, or of standard input for "-". LF or CRLF ends a line, and CR in a file without LF."""
    for number, line in enumerate(read_whole_lines(Path(path), encoding)):
        if number == 0 and not line.endswith("\n"):
            yield from line.removesuffix("\r").split("\r")
        else:
            yield line[:-2] if line.endswith("\r\n") else line.removesuffix("\n")
