"""Rows that are already in memory: those typed with --row, and a Python caller's data frame."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import orjson

from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError
from knn_cli.files.cells import Cells, take_cells
from knn_cli.files.reader import Batch, Parsed, Reader
from knn_cli.table import FRAME, TYPED_ROWS

if TYPE_CHECKING:
    import pandas as pd

# These show how a column of text is written.
_FIRST_ROWS = 200


class _Columns(Batch):
    def __init__(self, columns: Mapping[int, Floats | Cells], lines: Ints) -> None:
        self._columns, self.lines = columns, lines

    def columns(self, numbers: Collection[int], texts: Collection[int], mark: str) -> Parsed:
        return {place: self._columns[place] for place in (*numbers, *texts)}

    def take(self, rows: Ints | slice) -> Self:
        taken = {place: take_cells(column, rows) for place, column in self._columns.items()}
        return type(self)(taken, self.lines[rows])


class _MemoryReader(Reader):
    may_hold_totals = False
    has_ended = True
    _batch: Batch | None

    def next_batch(self, least_rows: int) -> Batch | None:
        batch, self._batch = self._batch, None
        return batch


class TypedRows(_MemoryReader):
    name, has_header = TYPED_ROWS, True

    def __init__(self, rows: Sequence[Mapping[str, str]]) -> None:
        self.names = list(rows[0])
        # Bytes that the shell's encoding could not decode cannot be written out again.
        self.first_cells = [
            [row[name].encode(errors="replace").decode() for row in rows] for name in self.names
        ]
        columns = dict(enumerate(map(Cells.of, self.first_cells)))
        self._batch = _Columns(columns, np.arange(1, len(rows) + 1))


class _FrameBatch(Batch):
    def __init__(self, frame: Any, lines: Ints) -> None:
        self._frame, self.lines = frame, lines

    def columns(self, numbers: Collection[int], texts: Collection[int], mark: str) -> Parsed:
        parsed: Parsed = {}
        for place in (*numbers, *texts):
            series = self._frame.iloc[:, place]
            if place in numbers and series.dtype.kind in "iuf":
                floats = series.to_numpy(np.float64, na_value=np.nan)
                if not np.isinf(floats).any():
                    parsed[place] = floats
                    continue
            if series.dtype == object and any(map(_is_vector, series.dropna().iloc[:_FIRST_ROWS])):
                series = series.map(_as_text, na_action="ignore")
            codes, values = series.factorize()
            parsed[place] = Cells(codes, [*map(str, values), ""])
        return parsed

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(self._frame.iloc[rows], self.lines[rows])


class Frame(_MemoryReader):
    """A frame's cells mean what they would in a file."""

    name = FRAME

    def __init__(self, frame: Any) -> None:
        import pandas as pd

        if not isinstance(frame, pd.DataFrame):
            raise TypeError(f"Expected a pandas DataFrame, not {type(frame).__name__}.")
        self.has_header = not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
        names = frame.columns if self.has_header else range(1, frame.shape[1] + 1)
        self.names = [str(name).strip() for name in names]
        if len(set(self.names)) < len(self.names):
            raise KnnError(f"The columns of {FRAME} must have distinct names.")
        kinds = [dtype.kind for dtype in frame.dtypes]
        self.stored_as_numbers = {place for place, kind in enumerate(kinds) if kind in "iuf"}
        self.first_cells = [
            [] if kind in "iuf" else list(map(_as_text, frame.iloc[:_FIRST_ROWS, place].dropna()))
            for place, kind in enumerate(kinds)
        ]
        self._batch = _FrameBatch(frame, np.arange(1, len(frame) + 1))


def _is_vector(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray)


def _as_text(cell: Any) -> str:
    """A number among text is written with many decimals, which proves that its mark is a point."""
    if _is_vector(cell):
        # A float32 is written with its own few digits, as it is in a file.
        cell = np.ascontiguousarray(cell) if isinstance(cell, np.ndarray) else cell
        return orjson.dumps(cell, str, orjson.OPT_SERIALIZE_NUMPY).decode()
    return f"{cell:f}" if isinstance(cell, float) else str(cell)


def frame_of(columns: Mapping[str, Floats | Cells], index: Any) -> "pd.DataFrame":
    import pandas as pd

    def values(column: Floats | Cells) -> Any:
        if not isinstance(column, Cells):
            return column
        return np.array([*column.values, None], object).take(column.codes)

    return pd.DataFrame({name: values(column) for name, column in columns.items()}, index=index)
