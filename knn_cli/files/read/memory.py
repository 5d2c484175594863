"""Rows that are already in memory, such as those typed with --row."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.files.layout.totals import LABEL
from knn_cli.files.reader import Batch, Reader
from knn_cli.table.cells import Cells
from knn_cli.table.stored import Stored


class ColumnBatch(Batch):
    def __init__(self, columns: Sequence[Cells], lines: Ints) -> None:
        self._columns, self.lines = columns, lines

    def cells(self, places: Sequence[int]) -> list[Cells]:
        return [self._columns[place] for place in places]

    def take(self, rows: Ints | slice) -> Self:
        # Values that only the other rows hold are dropped, so that they cannot affect these rows.
        columns = [Cells(cells.codes[rows], cells.values).compact() for cells in self._columns]
        return type(self)(columns, self.lines[rows])

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        columns = list(map(Cells.end_to_end, zip(*(batch._columns for batch in batches))))
        return cls(columns, np.concatenate([batch.lines for batch in batches]))

    def labelled_totals(self) -> Iterator[int]:
        is_labelled = np.zeros(len(self), bool)
        for column in self._columns:
            if not isinstance(column.values, Stored) or column.values.is_text.any():
                is_labelled |= column.each(lambda text: bool(LABEL.fullmatch(text.strip()))) == 1
        return iter(np.flatnonzero(is_labelled).tolist())


class MemoryReader(Reader):
    has_ended = is_in_memory = True
    _batch: Batch | None

    def next_batch(self, min_rows: int) -> Batch | None:
        batch, self._batch = self._batch, None
        return batch
