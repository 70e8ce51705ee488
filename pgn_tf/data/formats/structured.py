"""JSON Lines and JSON."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from pgn_tf.data.columns import known_names, plain
from pgn_tf.data.formats import streams
from pgn_tf.data.formats.streams import Row, at_line, too_large
from pgn_tf.data.read_options import Request
from pgn_tf.errors import InputError

PIECE_SIZE = 2**20  # a whole JSON array is often one line
BLANKS = re.compile(r"[ \t\r\n]*")
SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
LONGEST_LITERAL = 12  # characters, in "-Infinity" or an escaped surrogate pair
DECODER = json.JSONDecoder()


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
    """An array of objects, objects one after another, or one object that holds a table."""
    text = _JsonText(path, request.options.encoding)
    is_array = text.next_character() == "["
    rows = (_row(*found) for found in text.records())
    head = list(islice(rows, 2))
    if len(head) == 1 and not is_array and (table := _table_in(head[0].fields, request)) is not None:
        return (_row(record, f"{streams.label(path)}, record {number}") for number, record in enumerate(table, 1))
    return chain(head, rows)


def _table_in(whole: dict[str, Any], request: Request) -> list[Any] | None:
    """The records in an object of columns, as pandas writes them too, or in one like {"data": [...]}."""
    values = list(whole.values())
    if values and all(isinstance(value, dict) and value and all(map(str.isdecimal, value)) for value in values):
        return [{name: column.get(index) for name, column in whole.items()} for index in values[0]]
    lists = [value for value in values if isinstance(value, list)]
    tables = [value for value in lists if value and all(isinstance(entry, dict) for entry in value)]
    named = {column.partition(".")[0] for column in (*request.options.named_columns, *request.trained.sources)}
    if len(tables) == 1 and not named & whole.keys() and known_names(request).isdisjoint(map(plain, whole)):
        return tables[0]
    if len(lists) == len(values) and len(set(map(len, lists))) == 1 and not request.options.target_list:
        return [dict(zip(whole, row, strict=True)) for row in zip(*lists, strict=True)]
    return None


class _JsonText:
    """A window on a file that grows until it holds the next value, so that an array of any length can be read."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path, self.pieces = path, streams.read_pieces(path, encoding, PIECE_SIZE)
        self.text, self.position, self.line, self.count = "", 0, 1, 0

    def records(self) -> Iterator[tuple[Any, str]]:
        while character := self.next_character():
            if character != "[":
                yield self._value()
                continue
            self.position += 1
            separator = ""
            while (character := self.next_character()) != "]":
                if not character.startswith(separator):
                    raise self._invalid("a comma or ] is missing")
                self.position += len(separator)
                yield self._value()
                separator = ","
            self.position += 1

    def next_character(self) -> str:
        """Moves past any blanks. At the end of the file it is empty."""
        while True:
            self._move_to(BLANKS.match(self.text, self.position).end())  # type: ignore[union-attr]
            if self.position < len(self.text) or not self._read_more():
                return self.text[self.position : self.position + 1]

    def _value(self) -> tuple[Any, str]:
        self.next_character()
        while True:
            try:
                value, end = DECODER.raw_decode(self.text, self.position)
                if SURROGATE_ESCAPE.search(self.text, self.position, end):
                    from_json(self.text[self.position : end])  # This refuses half of a pair, as for JSON Lines.
                break
            except json.JSONDecodeError as error:
                may_be_cut = error.msg.startswith("Unterminated") or error.pos + LONGEST_LITERAL >= len(self.text)
                if not (may_be_cut and self._read_more()):
                    self._move_to(error.pos)
                    raise self._invalid(error.msg.removesuffix(" starting at")) from None
            except (ValueError, RecursionError) as error:
                raise self._invalid(str(error).partition(" at line")[0]) from None
        if end - self.position > streams.RECORD_LIMIT:
            raise too_large(self._where())
        where = self._where()
        self._move_to(end)
        self.count += 1
        return value, where

    def _read_more(self) -> bool:
        """At least doubles what is unread, so that a large value is parsed only a few times."""
        kept, size = [self.text[self.position :]], 0
        if len(kept[0]) > streams.RECORD_LIMIT:
            raise too_large(self._where())
        for _, piece in self.pieces:
            kept.append(piece)
            if (size := size + len(piece)) >= max(len(kept[0]), PIECE_SIZE):
                break
        if size:
            self.text, self.position = "".join(kept), 0
        return size > 0

    def _move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def _where(self) -> str:
        return f"{at_line(self.path, self.line)}, record {self.count + 1}"

    def _invalid(self, reason: str) -> InputError:
        return InputError(f"{self._where()} is not valid JSON: {reason}.")


def _row(record: Any, where: str, advice: str = "") -> Row:
    if not isinstance(record, dict):
        raise InputError(f'{where} is not an object such as {{"source": "...", "target": "..."}}.{advice}')
    return Row(record, where)
