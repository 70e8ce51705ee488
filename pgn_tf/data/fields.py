"""The values in a record: reaching a nested one by its dotted path, and turning it into text."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from pgn_tf.errors import InputError

ABSENT = object()


def reach(value: Any, path: str) -> Any:
    """The value at a path such as `ticket.body` or `turns.0.text`, or ABSENT.

    Through a list, `turns.text` gives the text of each entry that has one. Below a null, everything is null.
    """
    if isinstance(value, Mapping) and path in value:
        return value[path]
    step, _, rest = path.partition(".")
    if isinstance(value, Mapping):
        return reach(value[step], rest) if rest and step in value else ABSENT
    if isinstance(value, list) and step.isdecimal():
        entry = value[int(step)] if int(step) < len(value) else None
        return reach(entry, rest) if rest else entry
    if isinstance(value, list):
        found = [each for entry in value if (each := reach(entry, path)) is not ABSENT]
        texts = [text for each in found for text in (each if isinstance(each, list) else [each])]
        return texts if found or not value else ABSENT
    return None if value is None else ABSENT


def leaves(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with its dotted path. A list of objects is represented by its first."""
    for name, value in fields.items():
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, Mapping):
            yield from leaves(inner, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def preview(fields: Mapping[str, Any]) -> str:
    """Columns with the start of their values, for a message."""
    values = {name: str(value) for name, value in leaves(fields)}
    return ", ".join(f"{name} ({text[:20] + '...' * (len(text) > 20)!r})" for name, text in values.items())


def texts_at(fields: Mapping[str, Any], name: str, where: str) -> list[str]:
    """The text of a field, or of each entry if it is a list."""
    value = fields[name] if name in fields else reach(fields, name)
    if value is ABSENT:
        raise InputError(f"{where}: the record has no {name}, only {preview(fields)}.")
    return [_text(entry, name, where) for entry in (value if isinstance(value, list) else [value])]


def _text(value: Any, name: str, where: str) -> str:
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):  # pandas writes NaN for a missing text
        return ""
    if type(value) in (int, float):
        return str(value)
    if isinstance(value, Mapping):
        raise InputError(f"{where}: {name} has fields of its own. Name one as the column: {preview({name: value})}.")
    raise InputError(f"{where}: {name} must be a text or a list of texts, but it holds {str(value)[:60]}.")
