"""Converts SciPy's sparse matrices to the search's rows, without importing SciPy."""

from dataclasses import replace
from typing import Any

import numpy as np

from knn_cli.arrays import Floats, Ints, offsets_of
from knn_cli.plain_data import plain_data
from knn_cli.search.points import Points
from knn_cli.search.words import Words, unit_rows

# A dense product is quicker than a sparse one if the matrix has at most this many columns in all,
# or at most this many for each filled cell of an average row.
_MAX_NARROW_COLUMNS, _COLUMNS_PER_FILLED_CELL = 256, 16
# If the metric has no sparse form, the matrix is made dense, provided it has at most this size.
MAX_DENSE_CELLS = 1 << 28


def is_sparse(X: Any) -> bool:
    return hasattr(X, "nnz") and hasattr(X, "tocsr")


@plain_data
class SparseMatrix:
    """The row, column and value of each filled cell, sorted by row and then by column."""

    row: Ints
    column: Ints
    value: Floats
    shape: tuple[int, int]

    @classmethod
    def of(cls, X: Any) -> SparseMatrix:
        if not is_sparse(X):
            row, column = np.nonzero(X)
            return cls(row, column, X[row, column], X.shape)
        X = X.tocsr(copy=True)
        X.sum_duplicates()  # This also sorts the cells of each row by column.
        row = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
        return cls(row, X.indices.astype(np.intp), X.data, X.shape)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def is_faster_sparse(self) -> bool:
        max_dense_columns = _COLUMNS_PER_FILLED_CELL * len(self.row) / len(self)
        return self.shape[1] > max(_MAX_NARROW_COLUMNS, max_dense_columns)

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
        """Return the cells unchanged in the search's sparse form, with a word for each column."""
        offsets = offsets_of(np.bincount(self.row, minlength=len(self)))
        return Words(offsets, self.column, self.value, self.shape[1] + 1, np.ones(len(self)))

    def directions_and_lengths(self) -> tuple[Words, Floats]:
        """Return each row as a unit vector, and the rows' Euclidean lengths.

        A row of zeros has no direction, so it points along an extra last column.
        """
        nonzero = self.value != 0
        row, column, value = self.row[nonzero], self.column[nonzero], self.value[nonzero]
        largest = np.zeros(len(self))
        np.maximum.at(largest, row, np.abs(value))
        scaled = value / largest.take(row)  # Squares of the unscaled values might overflow.
        directions, lengths = unit_rows(row, column, scaled, len(self), blank=self.shape[1])
        return directions, lengths * largest

    def points(self, for_cosine: bool) -> Points:
        """Return the rows in a form that the search can measure while they stay sparse.

        A row's direction is stored as a text is, which is all that cosine distance needs. Euclidean
        distance follows from ‖q − x‖² = (‖q‖ − ‖x‖)² + 2‖q‖‖x‖(1 − cos). The search computes the
        first term from a column of numbers that holds each row's length, and the second from a text
        whose norm is that length.
        """
        directions, lengths = self.directions_and_lengths()
        if for_cosine:
            return replace(Points.of_numbers(np.empty((len(self), 0))), texts=(directions,))
        return replace(Points.of_numbers(lengths[:, None]), texts=(directions.with_norm(lengths),))
