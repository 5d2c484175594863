"""Turning columns of output into pandas arrays, of the type that their values came in."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow

from knn_cli.arrays import Ints
from knn_cli.files.values.durations import HOURS_FIRST, parse_seconds
from knn_cli.files.values.numbers import MissingTokens
from knn_cli.files.write.typed_column import TypedColumn, typed_column
from knn_cli.options import Reading
from knn_cli.table.cells import Cells
from knn_cli.table.column import FrameType
from knn_cli.table.stored import Stored

_NO_GAP_WORDS = MissingTokens(Reading(no_default_na=True))
_MAX_REMEMBERED_LABELS = 100
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,8})\.[0-9]{1,6}")
_ARROW_DICTIONARY = re.compile(r"dictionary<values=(\w+), indices=(\w+), ordered=(\d)>\[pyarrow]")
_BOOLEANS = {"true": True, "false": False}


def array_of(cells: Cells, gaps: MissingTokens) -> Any:
    """Return the cells as a pandas array.

    Cells from a data frame get their old type back. Those from a file get the type that they would
    have in a Parquet output.
    """
    values = cells.values
    if isinstance(values, Stored) and values.original_at is not None:
        return _taken(values.original_at(np.arange(len(values))), cells.codes)
    if isinstance(values, Stored) and values.arrow is not None:
        return _taken(values.arrow.to_pandas().array, cells.codes)
    if cells.style is not None and cells.style.frame_type is not None:
        if len(values) <= _MAX_REMEMBERED_LABELS:
            return _taken(_labels_of_type(tuple(values), cells.style.frame_type), cells.codes)
        used = cells.compact()
        return _taken(values_of_type(used.values, cells.style.frame_type), used.codes)
    column = typed_column(cells, gaps)
    if (
        column.type == "text"
        and cells.style
        and not cells.style.stored_as
        and _are_decimals(values)
    ):
        return _taken(pd.array(list(map(float, values)), "float64"), cells.codes)
    return _of_typed_column(column)


def _are_decimals(texts: Sequence[str]) -> bool:
    """Say whether these are labels such as 1.0, which pandas would read as distinct numbers."""
    are_plain = all(_DECIMAL.fullmatch(text) for text in texts)
    return are_plain and len(set(map(float, texts))) == len(set(texts))


def values_of_type(texts: Sequence[str], frame_type: FrameType) -> Any:
    """Return the values that these texts stand for. If one does not fit, their type is inferred."""
    spelled = {text.strip(): text for text in frame_type.categories or frame_type.padded}
    spelled |= {text: text for text in frame_type.categories or ()}
    texts = [spelled.get(text, text) for text in texts]
    if frame_type.categories is None:
        return _parsed(texts, frame_type)
    every = list(dict.fromkeys([*frame_type.categories, *texts]))
    codes, categories = _parsed(every, frame_type).factorize()
    dtype = pd.CategoricalDtype(pd.Index(categories, dtype=categories.dtype), frame_type.is_ordered)
    code_of = dict(zip(every, codes.tolist()))
    return pd.Categorical.from_codes([code_of[text] for text in texts], dtype=dtype)


# A model gives the same few labels in every call.
_labels_of_type = lru_cache(16)(values_of_type)


def end_to_end(arrays: Sequence[Any]) -> Any:
    """Concatenate pandas arrays, under a type that holds the values of all."""
    if len(arrays) == 1:
        return arrays[0]
    return pd.concat([as_series(array) for array in arrays], ignore_index=True).array


def as_series(array: Any, index: pd.Index | None = None) -> pd.Series[Any]:
    # Naming the type stops pandas from turning an array of objects into one of strings or dates.
    return pd.Series(array, index, dtype=array.dtype, copy=False)


def _taken(array: Any, codes: Ints) -> Any:
    """Return the array's values at `codes`, with a gap for each −1."""
    if codes.min(initial=0) >= 0:
        return array.take(codes)
    if isinstance(array, pd.arrays.NumpyExtensionArray) and array.dtype.kind in "iub":
        array = pd.array(array.to_numpy())  # NumPy's types have no gap, and floats would round ids.
    return array.take(codes, allow_fill=True)


def _parsed(texts: Sequence[str], frame_type: FrameType) -> Any:
    # A value may not fit because it was added to the model later, or was filled from other rows.
    with suppress(KeyError, ValueError, TypeError, ArithmeticError, ImportError):
        dtype = _dtype_named(frame_type.dtype)
        if frame_type.holds == "interval":
            ends = zip(*(text[1:-1].split(", ") for text in texts))
            left, right = (pd.Index(end).astype(dtype.subtype) for end in ends)
            return pd.arrays.IntervalArray.from_arrays(left, right, dtype.closed)
        values: list[Any] = list(map(_PARSERS[frame_type.holds], texts))
        if isinstance(dtype, pd.DatetimeTZDtype):  # knn writes a fill in UTC, with no zone.
            return pd.to_datetime(values, utc=True).astype(dtype).array
        return pd.array(values, dtype)
    return _of_typed_column(typed_column(Cells(np.arange(len(texts)), texts), _NO_GAP_WORDS))


def _dtype_named(name: str) -> Any:
    """Return the type that prints as this name. pandas cannot read back two of its own names."""
    if parts := _ARROW_DICTIONARY.fullmatch(name):
        values, indices = map(pyarrow.type_for_alias, parts.group(1, 2))
        return pd.ArrowDtype(pyarrow.dictionary(indices, values, parts[3] == "1"))
    return pd.api.types.pandas_dtype("utf8[pyarrow]" if name == "string[pyarrow]" else name)


def _whole_number(text: str) -> int:
    if str(number := int(text)) != text:  # A code such as 007 is not the number 7.
        raise ValueError(text)
    return number


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _duration(text: str) -> pd.Timedelta:
    return pd.Timedelta(microseconds=round(parse_seconds(text, HOURS_FIRST) * 1e6))


def _any_value(text: str) -> object:
    """Read a cell of a column that mixes text with numbers or booleans."""
    for parse in _whole_number, {"True": True, "False": False}.__getitem__:
        with suppress(KeyError, ValueError):
            return parse(text)
    with suppress(ValueError):
        if str(number := float(text)) == text:
            return number
    return text


# How to read a value's text, for each of the names that pandas' `infer_dtype` gives.
_PARSERS: dict[str, Callable[[str], object]] = {
    "string": str,
    "period": str,
    "bytes": str.encode,
    "boolean": lambda text: _BOOLEANS[text.lower()],
    "integer": _whole_number,
    "floating": _number,
    "mixed-integer-float": _number,
    "decimal": Decimal,
    "datetime64": pd.Timestamp,
    "datetime": pd.Timestamp,
    "date": lambda text: pd.Timestamp(text).date(),
    "timedelta64": _duration,
    "timedelta": _duration,
    "time": lambda text: pd.Timestamp(text).time(),
    "mixed": _any_value,
    "mixed-integer": _any_value,
}


def _of_typed_column(column: TypedColumn) -> Any:
    numbers, kind = column.numbers, column.type
    if kind in ("text", "category"):
        cells = column.as_cells()
        texts = _taken(pd.array([text or None for text in cells.values], "str"), cells.codes)
        return texts if kind == "text" else pd.Categorical(texts)
    if kind in ("whole", "boolean"):
        plain = np.nan_to_num(numbers).astype(np.int64 if kind == "whole" else bool)
        codes = np.where(np.isnan(numbers), -1, np.arange(len(numbers)))
        return _taken(pd.arrays.NumpyExtensionArray(plain), codes)
    if kind in ("number", "empty"):
        return pd.arrays.NumpyExtensionArray(numbers)
    unit = "timedelta64[us]" if kind in ("time", "duration") else "datetime64[us]"
    return pd.array(np.rint(numbers * 1e6).astype(unit))
