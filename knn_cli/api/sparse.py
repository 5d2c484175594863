"""SciPy's sparse matrices as the search's rows. SciPy itself is never imported for this."""

from dataclasses import replace
from typing import Any

import numpy as np

from knn_cli.arrays import Floats, offsets_of
from knn_cli.plain_data import plain_data
from knn_cli.search.points import Points
from knn_cli.search.words import Words, unit_rows

# Up to this many columns, or this many for each filled cell of a row, a dense product is quicker.
_NARROW, _COLUMNS_PER_FILLED_CELL = 256, 16
# A metric with no sparse form makes the matrix dense, up to this size.
MAX_DENSE_CELLS = 1 << 28


def is_sparse(X: Any) -> bool:
    return hasattr(X, "nnz") and hasattr(X, "tocsr")


@plain_data
class SparseMatrix:
    """Each filled cell's row, column and value, in order."""

    row: Any
    column: Any
    value: Floats
    shape: tuple[int, int]

    @classmethod
    def of(cls, X: Any) -> SparseMatrix:
        if not is_sparse(X):
            row, column = np.nonzero(X)
            return cls(row, column, X[row, column], X.shape)
        X = X.tocsr(copy=True)
        X.sum_duplicates()  # It also sorts each row.
        row = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
        return cls(row, X.indices.astype(np.intp), X.data, X.shape)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def is_worth_keeping(self) -> bool:
        return self.shape[1] > max(_NARROW, _COLUMNS_PER_FILLED_CELL * len(self.row) / len(self))

    def dense(self) -> Floats:
        if self.shape[0] * self.shape[1] > MAX_DENSE_CELLS:
            raise ValueError(
                f"A sparse X of shape {self.shape} is too large to make dense, as this metric "
                "needs. 'euclidean' and 'cosine' keep it sparse."
            )
        matrix = np.zeros(self.shape)
        matrix[self.row, self.column] = self.value
        return matrix

    def as_words(self) -> Words:
        offsets = offsets_of(np.bincount(self.row, minlength=len(self)))
        return Words(offsets, self.column, self.value, self.shape[1] + 1, np.ones(len(self)))

    def directions_and_lengths(self) -> tuple[Words, Floats]:
        """Each row as a unit vector and a length. A row of zeros gets a last column of its own."""
        row, column, value = (each[self.value != 0] for each in (self.row, self.column, self.value))
        largest = np.zeros(len(self))
        np.maximum.at(largest, row, np.abs(value))
        scaled = value / largest.take(row)  # Or the squares might overflow.
        directions, lengths = unit_rows(row, column, scaled, len(self), blank=self.shape[1])
        return directions, lengths * largest

    def points(self, for_cosine: bool) -> Points:
        """‖q − x‖² = (‖q‖ − ‖x‖)² + 2‖q‖‖x‖(1 − cos), which is just how the search measures a
        number, here the length, beside a text whose norm is that length."""
        directions, lengths = self.directions_and_lengths()
        if for_cosine:
            return replace(Points.of_numbers(np.empty((len(self), 0))), texts=(directions,))
        return replace(Points.of_numbers(lengths[:, None]), texts=(directions.with_norm(lengths),))
