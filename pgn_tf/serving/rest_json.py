"""TensorFlow Serving's JSON for a prediction, which holds the tensors either by row or by column."""

import base64
import json
from typing import Any

import numpy as np
import tensorflow as tf

from pgn_tf.interface.signatures import Arrays
from pgn_tf.serving.dispatch import invalid


def parse_body(body: bytes) -> dict[str, Any]:
    try:
        # The real server accepts invalid UTF-8 too, which the graph reads as blanks.
        document = json.loads(body.decode(errors="surrogateescape"))
    except (ValueError, RecursionError) as error:
        raise invalid(f"JSON Parse error: {error}") from None
    if not isinstance(document, dict) or len(document.keys() & {"instances", "inputs"}) != 1:
        raise invalid("The body must be an object with either the key 'instances' or the key 'inputs'.")
    if not isinstance(document.get("signature_name", ""), str):
        raise invalid("'signature_name' must be a string.")
    return document


def read_inputs(document: dict[str, Any], declared: Any) -> Arrays:
    """Where a signature has one input, its values need not be named."""
    given: Any = document.get("instances", document.get("inputs"))
    if "instances" in document and not (isinstance(given, list) and given):
        raise invalid("'instances' must be a list with at least one entry.")
    if "instances" in document and _is_named(given[0]):
        for number, row in enumerate(given):
            if not isinstance(row, dict) or row.keys() != set(declared):
                raise invalid(f"Entry {number} of 'instances' must have exactly the keys {sorted(declared)}.")
        given = {name: [row[name] for row in given] for name in declared}
    elif not _is_named(given):
        if len(declared) > 1:
            raise invalid(f"The signature takes several inputs, so each must be named: {sorted(declared)}.")
        given = dict.fromkeys(declared, given)
    if missing := sorted(set(declared) - given.keys()):
        raise invalid(f"Missing named input: {missing[0]} in 'inputs' object.")
    return {name: _vector(name, given[name], tf.as_dtype(tensor.dtype)) for name, tensor in declared.items()}


def write_outputs(outputs: Arrays, by_row: bool) -> dict[str, Any]:
    columns = {name: _values(array).tolist() for name, array in outputs.items()}
    if by_row:
        return {"predictions": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]}
    return {"outputs": columns}


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() != {"b64"}


def _vector(name: str, values: Any, dtype: tf.DType) -> np.ndarray:
    try:
        if not isinstance(values, list):
            raise TypeError
        if dtype == tf.string:
            return np.array([_bytes(value) for value in values], object)
        if any(type(value) not in ((int, float) if dtype.is_floating else (int,)) for value in values):
            raise TypeError
        return np.array(values, dtype.as_numpy_dtype)
    except TypeError, ValueError, KeyError, OverflowError:
        raise invalid(f"Input {name} must have one {dtype.name} for each text.") from None


def _bytes(value: Any) -> bytes:
    return (
        value.encode(errors="surrogatepass")
        if isinstance(value, str)
        else base64.b64decode(value["b64"], validate=True)
    )


def _values(array: np.ndarray) -> Any:
    return np.frompyfunc(bytes.decode, 1, 1)(array) if array.dtype == object else array
