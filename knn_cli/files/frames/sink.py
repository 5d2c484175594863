"""Collecting a task's rows as a data frame, which keeps the index and the types of the input's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from knn_cli.arrays import Array, Ints, offsets_of
from knn_cli.files.frames.arrays import array_of, as_series, end_to_end, values_of_type
from knn_cli.files.frames.reader import FrameReader
from knn_cli.files.values.numbers import MissingTokens
from knn_cli.files.values.stored_values import of_numbers, one_per_row
from knn_cli.files.write.sink import Part, Sink
from knn_cli.options import Reading
from knn_cli.table.cells import Cells


class FrameSink(Sink):
    """Holds the parts as they come. Nothing is converted until `frame` is called."""

    escapes_formulas = False

    def __init__(self, wants_input: bool = True) -> None:
        super().__init__()
        self.wants_input = wants_input
        self._parts: list[Part] = []

    def _format(self, part: Part) -> Part:
        return part

    def write(self, formatted: Part) -> None:
        self._parts.append(formatted)

    def end(self) -> None:
        pass

    def frame(self, labels: Mapping[str, pd.Index | None] = {}) -> pd.DataFrame:
        """Return the rows.

        If an added column in `labels` holds row numbers, they are looked up in that index.
        """
        source = self.heading.source
        reader = source.reader if source else None
        rows = self._input_rows() if isinstance(reader, FrameReader) else None
        if isinstance(reader, FrameReader) and rows is not None:
            is_whole = np.array_equal(rows, np.arange(len(reader.frame)))
            index = reader.frame.index if is_whole else reader.frame.index.take(rows)
        else:
            index = pd.RangeIndex(sum(map(len, self._parts)))
        added = {
            name: self._added_column(place, labels.get(name))
            for place, name in enumerate(self.heading.added)
        }
        if not self.heading.kept_places:
            return _frame_of(added, index)
        if not isinstance(reader, FrameReader) or rows is None:
            return _frame_of(self._columns_of_file() | added, index)
        kept = self._columns_of_frame(reader, None if is_whole else rows)
        return pd.concat([kept, _frame_of(added, kept.index)], axis=1) if added else kept

    @property
    def columns_of_whole_numbers(self) -> set[str]:
        """The added columns that hold whole numbers of knn's own, and not ids."""
        columns = zip(self.heading.added, self._parts[0].added if self._parts else ())
        return {n for n, c in columns if not isinstance(c, Cells) and c.dtype.kind in "iu"}

    @property
    def _gaps(self) -> MissingTokens:
        return MissingTokens(self.heading.source.reading if self.heading.source else Reading())

    def _input_rows(self) -> Ints:
        """Return the position in the input frame of the row behind each row of output."""
        numbers: list[Any] = [
            p.row_numbers if p.batch is None else p.batch.lines for p in self._parts
        ]
        rows: Ints = np.concatenate([np.empty(0, np.intp), *numbers]) - 1
        return rows

    def _columns_of_frame(self, reader: FrameReader, rows: Ints | None) -> pd.DataFrame:
        """Return the kept columns of these rows, or of all, with the edits made."""
        places, source = self.heading.kept_places, self.heading.source
        assert source is not None
        kept = reader.frame if self.heading.kept is None else reader.frame.iloc[:, places]
        kept = kept.copy(deep=False) if rows is None else kept.take(rows)
        if source.reading.names:
            kept.columns = pd.Index(self.heading.names[: len(places)])
        starts = offsets_of(np.array(list(map(len, self._parts)), np.intp))
        for edits in zip(*(part.edits for part in self._parts)):  # These are all of one column.
            place, texts = edits[0].place, [text for edit in edits for text in edit.cells]
            if texts:
                edited = np.concatenate([edit.rows + start for edit, start in zip(edits, starts)])
                new = values_of_type(texts, reader.frame_type(place))
                array = _with_values(kept.iloc[:, places.index(place)].array, edited, new)
                column: Any = as_series(array, kept.index)
                kept.isetitem(places.index(place), column)
        return kept

    def _columns_of_file(self) -> dict[str, Any]:
        places, source = self.heading.kept_places, self.heading.source
        assert source is not None
        by_part = [part.kept_cells(places) for part in self._parts] or [
            [Cells.of([])] * len(places)
        ]
        return {
            name: array_of(source.for_output(name, Cells.end_to_end(pieces)), self._gaps)
            for name, pieces in zip(self.heading.names, zip(*by_part))
        }

    def _added_column(self, place: int, labels: pd.Index | None) -> Any:
        pieces: list[Any] = [part.added[place] for part in self._parts] or [np.empty(0)]
        if any(isinstance(piece, Cells) for piece in pieces):
            pieces = [p if isinstance(p, Cells) else one_per_row(of_numbers(p)) for p in pieces]
            return array_of(_joined(pieces), self._gaps)
        numbers: Array = np.concatenate(pieces)
        if labels is None or numbers.dtype.kind not in "iu":
            return numbers
        return labels.to_flat_index().array.take(numbers - 1)


def _frame_of(columns: Mapping[str, Any], index: pd.Index) -> pd.DataFrame:
    arrays = (
        as_series(a, index) if a.dtype.kind == "O" and _holds_objects(a) else a
        for a in columns.values()
    )
    frame = pd.DataFrame(dict(enumerate(arrays)), index, copy=False)
    frame.columns = _labels(tuple(columns)).view()
    return frame


def _holds_objects(array: Any) -> bool:
    return isinstance(array, np.ndarray | pd.arrays.NumpyExtensionArray)


# Making an index of strings takes a tenth of the time of predicting one row.
@lru_cache(64)
def _labels(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(list(names), dtype="str")


def _joined(pieces: Sequence[Cells]) -> Cells:
    """Concatenate a column's pieces, since its type may depend on all its cells."""
    first = pieces[0]
    if all(piece.values is first.values for piece in pieces):
        return replace(first, codes=np.concatenate([piece.codes for piece in pieces]))
    joined = Cells.end_to_end(pieces)  # This shifts every code, so the gaps are put back.
    is_gap = np.concatenate([piece.codes < 0 for piece in pieces])
    return Cells(np.where(is_gap, -1, joined.codes), joined.values, style=first.style)


def _with_values(array: Any, rows: Ints, new: Any) -> Any:
    """Return a copy of the array with new values in some rows. Its type widens if it must."""
    if isinstance(new, pd.Categorical):
        array = array.astype(new.dtype)  # The new values may have brought new categories.
    order = np.arange(len(array))
    order[rows] = len(array) + np.arange(len(rows))
    return end_to_end([array, new]).take(order)
