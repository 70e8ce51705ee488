"""Tables that are already in memory. Each is known by its methods, so none of their packages is imported."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np

from pgn_tf.data.formats.arrow import records_in
from pgn_tf.data.formats.streams import Row
from pgn_tf.errors import InputError


def is_frame(data: Any) -> bool:
    """A pandas or Polars frame, an Arrow table, a Hugging Face dataset, or a list of dictionaries."""
    if isinstance(data, Mapping):
        raise InputError(
            f"This {type(data).__name__} holds {', '.join(map(str, list(data)[:6]))}. "
            "Pass one split of a dataset, a data frame, or a list."
        )
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], Mapping)
    return any(hasattr(type(data), method) for method in ("itertuples", "iter_rows", "to_batches", "with_format"))


def read_frame(frame: Any) -> Iterator[Row]:
    records: Iterable[Mapping[str, Any]] = frame
    if hasattr(type(frame), "itertuples"):
        columns = (column_values(column) for _, column in frame.items())
        records = map(dict, map(zip, repeat(list(map(str, frame.columns))), zip(*columns, strict=True)))
    elif hasattr(type(frame), "iter_rows"):
        records = frame.iter_rows(named=True)
    elif hasattr(type(frame), "to_batches"):
        records = records_in(frame.to_batches())
    elif hasattr(type(frame), "with_format"):
        records = frame.with_format(None)
    return (Row(dict(record), f"The {type(frame).__name__}, row {number}") for number, record in enumerate(records, 1))


def column_values(column: Any, missing: Any = None) -> list[Any]:
    """Any iterable as a list. Where it is a column of a table, `missing` takes the place of each missing value."""
    if hasattr(type(column), "isna"):
        values = [None if absent else value for value, absent in zip(column.tolist(), column.isna(), strict=True)]
    elif hasattr(type(column), "to_pylist"):
        values = column.to_pylist()
    elif type(column).__module__.startswith(("polars", "datasets")):
        values = list(column)
    else:
        return list(column)
    return [
        missing if value is None else value.tolist() if isinstance(value, np.ndarray) else value for value in values
    ]
