"""Arrow's arrays as numbers, vectors or text.

`to_numpy`, and any call with a Python value, would import pandas, which takes longer than reading
most files. So arrays go to NumPy by DLPack.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from knn_cli.arrays import Bools, Floats, Ints
from knn_cli.files.cells import Cells
from knn_cli.files.stored_numbers import json_text, number_cells, plain_floats, with_gaps

_MIDNIGHT = " 00:00:00"


def value_type(kind: Any) -> Any:
    return kind.value_type if types.is_dictionary(kind) else kind


def is_number(kind: Any) -> bool:
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def holds_days(column: Any) -> bool:
    """Whether it is timestamps that are all midnights, which is how pandas holds dates."""
    if not types.is_timestamp(column.type):
        return False
    return all(cell.endswith(_MIDNIGHT) for cell in as_cells(column, False).values if cell)


def as_floats(column: Any) -> Floats | None:
    """None if it is not numbers, or if one is infinite or would lose digits as a float."""
    kind = column.type
    if not (types.is_integer(kind) or types.is_floating(kind)):
        return None
    floats = plain_floats(np.from_dlpack(column.drop_null()))
    return (
        floats if floats is None or not column.null_count else with_gaps(floats, _is_filled(column))
    )


def as_vectors(column: Any, length: int) -> Floats | None:
    kind = column.type
    if not (types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)):
        return None
    filled = column.drop_null()
    numbers = as_floats(filled.flatten())
    if numbers is None or np.isnan(numbers).any():
        return None
    if (np.from_dlpack(pc.list_value_length(filled)) != length).any():
        return None
    return with_gaps(numbers.reshape(-1, length), _is_filled(column))


def as_cells(column: Any, holds_days: bool) -> Cells:
    if types.is_dictionary(column.type):
        if len(column.dictionary) < len(column):
            return _decoded(column, as_cells(column.dictionary, holds_days))
        column = column.dictionary_decode()
    kind = column.type
    if (floats := as_floats(column)) is not None:
        return number_cells(floats)
    if types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return Cells(np.arange(len(column)), _as_json(column))
    encoded = column.dictionary_encode(null_encoding="encode")
    distinct = encoded.dictionary
    if types.is_temporal(kind) or is_number(kind):
        distinct = distinct.cast(pa.string())
    if types.is_timestamp(kind) or types.is_time(kind):
        for zeros in r"\.0+(Z|[-+]\d+)?$", r"(\.\d{6})000":  # After the seconds.
            distinct = pc.replace_substring_regex(distinct, zeros, r"\1")
    values = ["" if value is None else _as_text(value) for value in distinct.to_pylist()]
    if holds_days:
        values = [value.removesuffix(_MIDNIGHT) for value in values]
    return Cells(np.from_dlpack(encoded.indices), values)


def _decoded(column: Any, dictionary: Cells) -> Cells:
    codes = np.full(len(column), len(dictionary.values), np.int32)
    filled = _is_filled(column) if column.null_count else slice(None)
    places: Ints = np.from_dlpack(column.indices.drop_null())
    codes[filled] = dictionary.codes.take(places)
    return Cells(codes, [*dictionary.values, ""]).compact()


def _is_filled(column: Any) -> Bools:
    return np.from_dlpack(column.is_valid().cast(pa.uint8())).view(bool)


def _as_text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _as_json(column: Any) -> list[str]:
    """A list of float32 is written with its own few digits."""
    is_narrow = getattr(column.type, "value_type", None) == pa.float32()

    def text(value: Any) -> str:
        if is_narrow:
            value = np.array(value, np.float32)
        is_nested = isinstance(value, list | dict | np.ndarray)
        return json_text(value) if is_nested else str(value)

    return ["" if value is None else text(value) for value in column.to_pylist()]
