"""Formats with no columns to choose: a text a line, parallel files, stories and the 2017 code's binary files."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice, zip_longest
from pathlib import Path

from pgn_tf.data.columns import SOURCE_NAMES, known_names, plain
from pgn_tf.data.formats import streams
from pgn_tf.data.formats.headers import HEAD_ROWS
from pgn_tf.data.formats.paths import parallel_files
from pgn_tf.data.formats.streams import Row, at_line, label, read_lines, too_large
from pgn_tf.data.read_options import DELIMITERS, Request
from pgn_tf.errors import InputError

HIGHLIGHT = re.compile(r"\n[ \t]*@highlight[ \t]*(?=\n)")
SENTENCE_TAG = re.compile(r"</?s>")
LENGTH_BYTES = 8


def read_text(path: Path, request: Request) -> Iterator[Row]:
    if request.need_target:
        raise InputError(
            f"{label(path)} is taken as plain text, which has no summaries. "
            "If it holds pairs, name its format: --format jsonl, --format json, --format csv or --format tsv."
        )
    lines = read_lines(path, request.options.encoding)
    head = list(islice(lines, HEAD_ROWS if path.is_file() and not request.options.format else 0))
    _refuse_table(head, path, request)
    yield from _text_rows(chain(head, lines), path)


def _text_rows(lines: Iterable[str], path: Path) -> Iterator[Row]:
    return (Row({"source": line}, at_line(path, number)) for number, line in enumerate(lines, 1))


def _refuse_table(head: list[str], path: Path, request: Request) -> None:
    """Spreadsheets save tables under the suffix .txt too."""
    known = known_names(request)
    for number, line in enumerate(head, 1):
        for delimiter in DELIMITERS.values():
            cells = [plain(cell.strip('"')) for cell in line[:2000].split(delimiter)]
            names, are_short = sum(cell in known for cell in cells), all(len(cell.split()) <= 3 for cell in cells)
            has_columns = len(cells) > 1 and any(below.count(delimiter) for below in head[number:])
            is_lone_heading = number == 1 < len(head) and len(cells) == 1 and cells[0] in SOURCE_NAMES
            if names and are_short and (is_lone_heading or (has_columns and (delimiter == "\t" or number == 1))):
                table_format = "tsv" if delimiter == "\t" or is_lone_heading else "csv"
                raise InputError(
                    f"{at_line(path, number)} looks like the header of a table. Pass --format {table_format} if it "
                    "is, or --format text if each line is a text."
                )


def read_parallel(path: Path, request: Request) -> Iterator[Row]:
    source_path, target_path = parallel_files(path)
    if not request.need_target and not target_path.exists():
        yield from _text_rows(read_lines(source_path, request.options.encoding), source_path)
        return
    encoding = request.options.encoding
    pairs = zip_longest(read_lines(source_path, encoding), read_lines(target_path, encoding))
    for number, (source, target) in enumerate(pairs, 1):
        if source is None or target is None:
            blank = [not (one or other or "").strip() for one, other in chain([(source, target)], pairs)]
            if all(blank):  # an editor has left blank lines at the end of one file
                return
            shorter, longer = (source_path, target_path) if source is None else (target_path, source_path)
            total = number - 1 + len(blank)
            raise InputError(f"Parallel files differ in length: {longer} has {total} lines, {shorter} {number - 1}.")
        yield Row({"source": source, "target": target} if source or target else {}, at_line(source_path, number))


def read_story(path: Path, request: Request) -> Iterator[Row]:
    """A CNN/Daily Mail story: the article, then each sentence of its summary under a line `@highlight`."""
    lines, size = [], 0
    for line in streams.read_whole_lines(path, request.options.encoding, newline=""):
        lines.append(line.rstrip("\r\n"))
        size += len(line)
        if size > streams.RECORD_LIMIT:
            raise too_large(label(path))
    if lines:
        article, *highlights = HIGHLIGHT.split("\n".join(["", *lines, ""]))
        yield Row({"source": article.strip("\n"), "target": _a_sentence_a_line(highlights)}, label(path))


def read_bin(path: Path, request: Request) -> Iterator[Row]:
    """Records of a length and a `tf.Example`, whose abstract has its sentences between `<s>` and `</s>`."""
    from google.protobuf.message import DecodeError
    from tensorflow.core.example.example_pb2 import Example

    encoding = request.options.encoding
    with streams.open_bytes(path) as stream:
        for number in count(1):
            where = f"{label(path)}, record {number}"
            if not (prefix := stream.read(LENGTH_BYTES)):
                return
            length = int.from_bytes(prefix, "little")
            if length > streams.RECORD_LIMIT:
                raise InputError(f"{too_large(where)} This may not be a .bin file of the 2017 code.")
            message = stream.read(length)
            if len(prefix) + len(message) < LENGTH_BYTES + length:
                raise InputError(f"{where} is cut off.")
            try:
                features = Example.FromString(message).features.feature
                fields = {
                    name: b" ".join(features[name].bytes_list.value).decode(encoding) for name in sorted(features)
                }
            except DecodeError:
                raise InputError(f"{where} is not a tf.Example.") from None
            except UnicodeError, LookupError:
                raise streams.undecodable(where, encoding) from None
            if "abstract" in fields:
                fields["abstract"] = _a_sentence_a_line(SENTENCE_TAG.split(fields["abstract"]))
            yield Row(fields, where)


def _a_sentence_a_line(sentences: list[str]) -> str:
    return "\n".join(filter(None, (sentence.strip(" \n") for sentence in sentences)))
