"""Reading a pandas data frame that is passed to the Python API. Its columns keep their types."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from knn_cli.arrays import Ints
from knn_cli.files.frames.arrays import as_series
from knn_cli.files.read.memory import MemoryReader
from knn_cli.files.reader import FIRST_LINES, Batch, Parsed, Places
from knn_cli.files.values import stored_values as stored
from knn_cli.files.values.dates import seconds_since_1970
from knn_cli.plain_data import plain_data
from knn_cli.table.cells import Cells
from knn_cli.table.column import FrameType
from knn_cli.table.stored import Stored


@plain_data
class FrameInput:
    """A data frame, as a command's input."""

    frame: pd.DataFrame
    name: str  # What messages call it.

    def reader(self) -> FrameReader:
        return FrameReader(self.frame, self.name)


class FrameReader(MemoryReader):
    """A reader that names the columns by their labels, even if those are pandas' 0, 1, 2."""

    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        self.frame, self.name, self.expected_rows = frame, name, len(frame)
        labels = list[object](frame.columns.tolist())
        self.has_header = labels != list(range(len(labels)))
        self.header = [str(label).strip() for label in labels]
        arrays = [column.array for _, column in frame.items()]
        self._whole = _FrameBatch(arrays, np.arange(1, len(frame) + 1))
        self._batch = self._whole if len(frame) else None
        self.first_cells = next(self._whole.parts(FIRST_LINES)).cells(range(len(labels)))
        self._types: dict[int, FrameType] = {}

    def frame_type(self, place: int) -> FrameType:
        if place not in self._types:
            self._types[place] = _type_of(self._whole.arrays[place])
        return self._types[place]


class _FrameBatch(Batch):
    """Some rows of a frame. A column's rows are taken from it only if they are asked for."""

    def __init__(self, arrays: list[Any], lines: Ints, rows: Ints | slice | None = None) -> None:
        """`lines` are the rows' positions from 1. `rows` picks them quickly, or is None for all."""
        self.arrays, self.lines, self._rows, self._cells = arrays, lines, rows, dict[int, Cells]()

    def cells(self, places: Sequence[int]) -> list[Cells]:
        for place in places:
            if place not in self._cells:
                array = self._array(place)
                self._cells[place] = _with_originals(_cells_of(array), array)
        return [self._cells[place] for place in places]

    def columns(self, numbers: Places, texts: Places, mark: str) -> Parsed:
        # Finite floats need no conversion, and are most of a typical frame.
        floats = {n: np.asarray(self._array(n)) for n in numbers if _holds_floats(self.arrays[n])}
        finite: Parsed = {n: values for n, values in floats.items() if not np.isinf(values).any()}
        return finite | super().columns([n for n in numbers if n not in finite], texts, mark)

    def take(self, rows: Ints | slice) -> Self:
        lines = self.lines[rows]
        is_run = self._rows is None and isinstance(rows, slice)
        return type(self)(self.arrays, lines, rows if is_run else lines - 1)

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        lines = np.concatenate([batch.lines for batch in batches])
        return cls(batches[0].arrays, lines, lines - 1)

    def _array(self, place: int) -> Any:
        return self.arrays[place] if self._rows is None else self.arrays[place][self._rows]


def _holds_floats(array: Any) -> bool:
    return (
        isinstance(array, pd.arrays.NumpyExtensionArray) and np.asarray(array).dtype == np.float64
    )


def _with_originals(cells: Cells, array: Any) -> Cells:
    """Let the cells give back the array's own values, for when they are copied to an output."""
    values, codes = cells.values, cells.codes

    def original_at(places: Ints) -> Any:
        row_of_value = np.zeros(len(values), np.intp)
        row_of_value[codes] = np.arange(len(codes))
        return array.take(row_of_value.take(places))

    assert isinstance(values, Stored)
    return Cells(codes, replace(values, original_at=original_at))


def _type_of(array: Any) -> FrameType:
    if isinstance(array, pd.Categorical):
        categories = array.categories.array
        texts = _cells_of(categories).each(str).tolist()
        return replace(_type_of(categories), categories=texts, is_ordered=bool(array.ordered))
    holds, padded = pd.api.types.infer_dtype(as_series(array)), list[str]()
    if holds in ("categorical", "unknown-array"):  # pandas does not look into an Arrow dictionary.
        holds = pd.api.types.infer_dtype(array.dropna().tolist())
    if holds == "string" and any(text != text.strip() for text in array.dropna().unique().tolist()):
        rarest_first = pd.Series(array).value_counts(ascending=True).index
        usual = {text.strip(): text for text in rarest_first}
        padded = sorted(text for stripped, text in usual.items() if text != stripped)
    return FrameType(str(array.dtype), holds, padded=padded)


def _cells_of(array: Any) -> Cells:
    kind = array.dtype.kind
    if kind in "iuf" and isinstance(array, pd.arrays.NumpyExtensionArray):
        return stored.one_per_row(stored.of_numbers(np.asarray(array)))
    is_gap = np.asarray(array.isna())
    if isinstance(array, pd.Categorical):
        texts = _cells_of(array.categories.array).each(str).tolist()
        codes = np.where(is_gap, len(texts), array.codes.astype(np.int32))
        return Cells(codes, Stored.of_texts([*texts, ""], "category")).compact()
    if kind in "iuf":
        numbers = array.to_numpy(getattr(array.dtype, "numpy_dtype", None), na_value=0)
        return stored.one_per_row(stored.of_numbers(numbers, is_gap))
    if isinstance(array.dtype, pd.PeriodDtype):
        return stored.of_periods(array)
    if isinstance(array, pd.arrays.DatetimeArray):
        if array.tz is None:
            return stored.one_per_row(stored.of_seconds("datetime", seconds_since_1970(array)))
        seconds = seconds_since_1970(array.tz_convert(None))
        zones = np.rint(seconds_since_1970(array.tz_localize(None)) - seconds)
        return stored.one_per_row(stored.of_seconds("datetime", seconds, zones))
    if kind == "b" or isinstance(array.dtype, pd.StringDtype):
        codes, values = array.factorize()
        distinct = stored.of_objects([*values.tolist(), None])
        return Cells(distinct.codes.take(codes), distinct.values)
    objects = np.array(array, object)
    objects[is_gap] = None
    return _vectors(objects, is_gap) or stored.of_objects(objects.tolist())


def _vectors(objects: Any, is_gap: Any) -> Cells | None:
    """Return vectors if all filled cells are equally long lists of two or more finite numbers."""
    filled = objects[~is_gap].tolist()
    if not all(isinstance(cell, list | tuple | np.ndarray) for cell in filled):
        return None
    try:
        stacked = np.array(filled)
    except ValueError:  # Their lengths differ.
        return None
    if stacked.dtype.kind not in "iuf" or stacked.ndim != 2 or stacked.shape[1] < 2:
        return None
    vectors = stored.of_vectors(stacked, is_gap)
    return None if vectors is None else stored.one_per_row(vectors)
