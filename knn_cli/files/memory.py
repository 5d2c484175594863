"""Rows that are already in memory, such as those typed with --row."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.files.cells import Cells, take_cells
from knn_cli.files.reader import Batch, Parsed, Reader
from knn_cli.files.stored_numbers import stored_cells
from knn_cli.files.totals import LABEL
from knn_cli.table import TYPED_ROWS


class ColumnBatch(Batch):
    """Rows whose columns are already numbers or text."""

    def __init__(self, columns: Sequence[Floats | Cells], lines: Ints) -> None:
        self._columns, self.lines = columns, lines

    def columns(self, numbers: Collection[int], texts: Collection[int], mark: str) -> Parsed:
        parsed: Parsed = {place: stored_cells(self._columns[place]) for place in texts}
        return parsed | {place: self._columns[place] for place in numbers}

    def take(self, rows: Ints | slice) -> Self:
        taken = (take_cells(column, rows) for column in self._columns)
        # A value that no row holds any longer must not be judged with those that are left.
        columns = [each.compact() if isinstance(each, Cells) else each for each in taken]
        return type(self)(columns, self.lines[rows])

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        pieces = zip(*(batch._columns for batch in batches))
        columns = [Cells.end_to_end(list(map(stored_cells, each))) for each in pieces]
        return cls(columns, np.concatenate([batch.lines for batch in batches]))

    def labelled_totals(self) -> Iterator[int]:
        is_labelled = np.zeros(len(self), bool)
        for column in self._columns:
            if isinstance(column, Cells):
                is_label = [LABEL.fullmatch(value.strip()) is not None for value in column.values]
                is_labelled |= np.take(is_label, column.codes)
        return iter(np.flatnonzero(is_labelled).tolist())


class MemoryReader(Reader):
    may_hold_totals = False
    has_ended = True
    _batch: Batch | None

    def next_batch(self, least_rows: int) -> Batch | None:
        batch, self._batch = self._batch, None
        return batch


class TypedRows(MemoryReader):
    name, has_header = TYPED_ROWS, True

    def __init__(self, rows: Sequence[Mapping[str, str]]) -> None:
        self.names = list(rows[0])
        # Bytes that the shell's encoding could not decode cannot be written out again.
        self.first_cells = [
            [row[name].encode(errors="replace").decode() for row in rows] for name in self.names
        ]
        columns = list(map(Cells.of, self.first_cells))
        self._batch = ColumnBatch(columns, np.arange(1, len(rows) + 1))
