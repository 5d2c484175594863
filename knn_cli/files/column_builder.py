"""Building one column of a whole file from its batches."""

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.files.cells import Cells

# Room is reserved for the rows that are expected, but that is a guess, so never for more than this
# many times those that have come.
_MOST_GROWTH = 16


class ColumnBuilder:
    """One column. Its numbers are copied as they come, so that each batch's memory is reused."""

    def __init__(self) -> None:
        self._numbers, self._count = np.empty(0), 0
        self.texts: dict[int, Cells] = {}  # By batch.

    def add(self, batch: int, piece: Floats | Cells, expected_rows: int) -> None:
        if isinstance(piece, Cells):
            self.texts[batch] = piece
            return
        start, self._count = self._count, self._count + len(piece)
        if not start:
            self._numbers = piece
            return
        if self._count > len(self._numbers):
            room = min(expected_rows + expected_rows // 16, _MOST_GROWTH * self._count)
            so_far = self._numbers[:start]
            n_rows = room if room >= self._count else 2 * self._count
            self._numbers = np.empty((n_rows, *piece.shape[1:]))
            self._numbers[:start] = so_far
        self._numbers[start : self._count] = piece

    def whole(self) -> Floats | Cells:
        """The numbers, or else the text, of which every batch must have been added."""
        if not self.texts:
            return self._numbers[: self._count]
        return Cells.end_to_end([self.texts[batch] for batch in range(len(self.texts))])

    def lowest(self) -> float:
        return float(np.fmin.reduce(self._numbers[: self._count], initial=np.inf))
