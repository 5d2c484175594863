"""A Python caller's data frame, whose cells mean what they would in a file."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError
from knn_cli.files.cells import Cells
from knn_cli.files.dates import days_of
from knn_cli.files.layout import FIRST_LINES
from knn_cli.files.memory import MemoryReader
from knn_cli.files.reader import Batch, Parsed
from knn_cli.files.stored_numbers import as_float64, json_text, plain_floats, with_gaps
from knn_cli.table import FRAME

if TYPE_CHECKING:
    import pandas as pd


class Frame(MemoryReader):
    """Its columns are called by their own labels, even if those are only pandas' 0, 1, 2."""

    name = FRAME

    def __init__(self, frame: Any) -> None:
        import pandas as pd

        if not isinstance(frame, pd.DataFrame):
            raise TypeError(f"Expected a pandas DataFrame, not {type(frame).__name__}.")
        self.has_header = list[object](frame.columns) != list(range(frame.shape[1]))
        self.names = [str(label).strip() for label in frame.columns]
        if len(set(self.names)) < len(self.names):
            raise KnnError(f"The columns of {FRAME} must have distinct names.")
        types = list(enumerate(frame.dtypes))
        self.stored_as_numbers = {place for place, each in types if each.kind in "iuf"}
        self.declared = {place: "text" for place, each in types if each == "category"}
        columns = [column for _, column in frame.items()]
        self._batch = _FrameBatch(columns, np.arange(len(frame)) + 1)
        self.first_cells = list(map(_first_cells, columns))


class _FrameBatch(Batch):
    def __init__(self, columns: list[Any], lines: Ints) -> None:
        self._columns, self.lines = columns, lines

    def columns(self, numbers: Collection[int], texts: Collection[int], mark: str) -> Parsed:
        parsed: Parsed = {}
        for place in (*numbers, *texts):
            floats = _as_floats(self._columns[place]) if place in numbers else None
            parsed[place] = _as_cells(self._columns[place]) if floats is None else floats
        return parsed

    def vectors(self, place: int, length: int) -> Floats | None:
        cells = self._columns[place].to_numpy()
        is_filled = self._columns[place].notna().to_numpy()
        if not all(_is_vector(cell) and len(cell) == length for cell in cells[is_filled]):
            return None
        stacked = np.array(cells[is_filled].tolist())
        if stacked.dtype.kind not in "iuf" or stacked.ndim != 2 or not np.isfinite(stacked).all():
            return None
        return with_gaps(as_float64(stacked), is_filled)

    def days(self, place: int) -> Floats | None:
        series = self._columns[place]
        is_naive = isinstance(series.dtype, np.dtype) and series.dtype.kind == "M"
        return days_of(series.to_numpy()) if is_naive else None

    def take(self, rows: Ints | slice) -> Self:
        return type(self)([column.iloc[rows] for column in self._columns], self.lines[rows])


def _first_cells(series: Any) -> list[str]:
    """A number among text is written with many decimals, which proves that its mark is a point."""
    if series.dtype.kind in "iuf":
        return list(map(str, np.asarray(series.array[:FIRST_LINES].dropna())))
    first = series.iloc[:FIRST_LINES].dropna()
    return [f"{cell:f}" if isinstance(cell, float) else str(_vector_text(cell)) for cell in first]


def _as_floats(series: Any) -> Floats | None:
    """None if it is not numbers, or if one is infinite or would lose digits as a float."""
    if series.dtype.kind not in "iuf":
        return None
    if isinstance(series.dtype, np.dtype):
        return plain_floats(series.to_numpy())
    floats = plain_floats(np.asarray(series.dropna()))  # It may hold pd.NA.
    return None if floats is None else with_gaps(floats, series.notna().to_numpy())


def _as_cells(series: Any) -> Cells:
    if series.dtype == object and any(map(_is_vector, series.dropna().iloc[:FIRST_LINES])):
        series = series.map(_vector_text, na_action="ignore")
    codes, values = series.factorize()
    texts = values.astype(str).tolist()
    return Cells(np.where(codes < 0, len(texts), codes), [*texts, ""])


def _is_vector(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray)


def _vector_text(cell: Any) -> Any:
    return json_text(cell) if _is_vector(cell) else cell


def frame_of(columns: Mapping[str, Floats | Cells], index: Any) -> "pd.DataFrame":
    import pandas as pd

    def values(column: Floats | Cells) -> Any:
        if not isinstance(column, Cells):
            return column
        return np.array([*column.values, None], object).take(column.codes)

    return pd.DataFrame({name: values(column) for name, column in columns.items()}, index=index)
