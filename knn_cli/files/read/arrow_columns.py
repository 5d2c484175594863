"""Converting Arrow's arrays to `Stored` values.

`to_numpy`, and any pyarrow call that takes a Python value, would import pandas, which takes longer
than reading most files. So arrays are passed to NumPy through DLPack.
"""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types
lazy from pandas import PeriodIndex

from knn_cli.arrays import Array, Bools, Floats, Ints
from knn_cli.files.values import stored_values as stored
from knn_cli.files.values.stored_values import of_periods
from knn_cli.table.cells import Cells
from knn_cli.table.stored import CellType, Stored

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def without_views(kind: Any) -> Any:
    """Return the type without Polars' string and binary views, whose rows pyarrow cannot `take`."""
    if types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, without_views(kind.value_type), kind.ordered)
    if types.is_struct(kind):
        return pa.struct([field.with_type(without_views(field.type)) for field in kind])
    if types.is_large_list(kind):
        return pa.large_list(kind.value_field.with_type(without_views(kind.value_type)))
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return plain.get(kind, kind)


def cells_of(column: Any, field: Any, is_category: bool = False) -> Cells:
    if types.is_dictionary(column.type):
        column, is_category = column.dictionary_decode(), True
    kind, codes = column.type, np.arange(len(column), dtype=np.int32)
    is_text = kind in (pa.string(), pa.large_string())
    if is_text or types.is_boolean(kind) or (is_category and types.is_integer(kind)):
        encoded = column.dictionary_encode(null_encoding="encode")
        column, codes = encoded.dictionary, np.from_dlpack(encoded.indices).astype(np.int32)
    values = _stored(column, field)
    if is_category:
        values = Stored.of_texts(values.texts, "category")
    return Cells(codes, replace(values, arrow=column, arrow_field=field))


def _stored(column: Any, field: Any) -> Stored:
    kind = column.type
    if (frequency := _period_frequency(field)) is not None:
        ordinals = getattr(column, "storage", column).fill_null(np.iinfo(np.int64).min)
        index = PeriodIndex.from_ordinals(ordinals.to_numpy(), freq=frequency)
        return _one_value_per_row(of_periods(index.array))
    if types.is_integer(kind) or types.is_floating(kind):
        return stored.of_numbers(
            _with_zeros(column), _is_null(column) if column.null_count else None
        )
    if types.is_temporal(kind) and not types.is_interval(kind):
        return _times(column)
    if (vectors := _vectors(column)) is not None:
        return vectors
    if not types.is_nested(kind):
        return _one_value_per_row(stored.of_objects(column.to_pylist()))

    def print_at(places: Ints) -> list[str]:
        try:
            return list(stored.of_objects(column.take(places).to_pylist()).each(str))
        except OverflowError, ValueError:  # Python has no date past the year 9999.
            return [" ".join(column.slice(n, 1).to_string().split()) for n in places.tolist()]

    return Stored("text", np.full(len(column), np.nan), print_at, ~_is_null(column))


def _one_value_per_row(cells: Cells) -> Stored:
    assert isinstance(cells.values, Stored)
    return cells.values.take(cells.codes)


def _period_frequency(field: Any) -> str | None:
    """Return the frequency if the field holds pandas periods, which are stored as plain counts."""
    if (field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"])
    return getattr(field.type, "freq", None)


def _times(column: Any) -> Stored:
    kind = column.type

    def seconds(column: Any) -> Floats:
        ticks = _with_zeros(column.view(pa.int32() if kind.bit_width == 32 else pa.int64()))
        whole, part = np.divmod(ticks, per_second := _TICKS_PER_SECOND[getattr(kind, "unit", "ms")])
        total = ticks * 86400.0 if types.is_date32(kind) else whole + part / per_second
        return np.where(_is_null(column), np.nan, total)

    zones = None
    if getattr(kind, "tz", None):
        zones = np.nan_to_num(np.rint(seconds(pc.local_timestamp(column)) - seconds(column)))
    name: CellType = "time" if types.is_time(kind) else "datetime"
    name = "duration" if types.is_duration(kind) else name
    return stored.of_seconds(name, seconds(column), zones)


def _vectors(column: Any) -> Stored | None:
    """Return vectors if all filled cells are equally long lists of two or more finite numbers."""
    kind = column.type
    if not (types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)):
        return None
    filled = column.drop_null()
    lengths, items = np.from_dlpack(pc.list_value_length(filled)), filled.flatten()
    is_numbers = types.is_integer(items.type) or types.is_floating(items.type)
    if not is_numbers or items.null_count or not len(items) or np.ptp(lengths) or lengths[0] < 2:
        return None
    return stored.of_vectors(np.from_dlpack(items).reshape(len(filled), -1), _is_null(column))


def _with_zeros(column: Any) -> Array:
    """Return the numbers in their own type, with 0 for each null."""
    filled = np.from_dlpack(column.drop_null())
    if not column.null_count:
        return filled
    numbers = np.zeros(len(column), filled.dtype)
    numbers[~_is_null(column)] = filled
    return numbers


def _is_null(column: Any) -> Bools:
    return np.from_dlpack(column.is_null().cast(pa.uint8())).view(bool)
