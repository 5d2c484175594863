"""Reading a pandas data frame that is passed to the Python API. Its columns keep their types."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from knn_cli.arrays import Ints
from knn_cli.files.read.memory import MemoryReader
from knn_cli.files.reader import FIRST_LINES, Batch
from knn_cli.files.values import stored_values as stored
from knn_cli.files.values.dates import seconds_since_1970
from knn_cli.table.cells import Cells
from knn_cli.table.names import FRAME
from knn_cli.table.stored import Stored


class Frame(MemoryReader):
    """A reader that names the columns by their labels, even if those are pandas' 0, 1, 2."""

    name = FRAME

    def __init__(self, frame: Any) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise TypeError(f"Expected a pandas DataFrame, not {type(frame).__name__}.")
        self.has_header = list[object](frame.columns) != list(range(frame.shape[1]))
        self.header = [str(label).strip() for label in frame.columns]
        arrays = [column.array for _, column in frame.items()]
        self._batch = batch = _FrameBatch(arrays, np.arange(len(frame)) + 1)
        self.first_cells = next(batch.parts(FIRST_LINES)).cells(range(frame.shape[1]))


class _FrameBatch(Batch):
    def __init__(self, arrays: list[Any], lines: Ints) -> None:
        self._arrays, self.lines, self._cells = arrays, lines, dict[int, Cells]()

    def cells(self, places: Sequence[int]) -> list[Cells]:
        self._cells |= {n: _cells_of(self._arrays[n]) for n in places if n not in self._cells}
        return [self._cells[place] for place in places]

    def take(self, rows: Ints | slice) -> Self:
        return type(self)([array[rows] for array in self._arrays], self.lines[rows])


def _cells_of(array: Any) -> Cells:
    kind, is_gap = array.dtype.kind, np.asarray(array.isna())
    if isinstance(array, pd.Categorical):
        texts = _cells_of(array.categories.array).each(str).tolist()
        codes = np.where(is_gap, len(texts), array.codes.astype(np.int32))
        return Cells(codes, Stored.of_texts([*texts, ""], "category")).compact()
    if kind in "iuf":
        numbers = array.to_numpy(getattr(array.dtype, "numpy_dtype", None), na_value=0)
        return stored.one_per_row(stored.of_numbers(numbers, is_gap))
    if isinstance(array.dtype, pd.PeriodDtype):
        return periods(array)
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


def periods(array: Any) -> Cells:
    """Convert pandas periods, such as months, to the dates on which they start."""
    codes, distinct = array.factorize(use_na_sentinel=False)
    texts = ["" if pd.isna(period) else str(period) for period in distinct]
    dates = stored.of_seconds("datetime", seconds_since_1970(distinct.to_timestamp()))
    return Cells(codes, replace(dates, print_at=Stored.of_texts(texts).print_at))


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
