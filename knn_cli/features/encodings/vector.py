"""Encodes a vector, such as a text embedding. All its numbers are scaled by one factor."""

from collections.abc import Sequence
from itertools import chain
from typing import Self

import numpy as np

from knn_cli.arrays import Ints, slices
from knn_cli.errors import counted
from knn_cli.features import scaling
from knn_cli.features.encoding import ColumnFacts, EncodedColumn, Encoding, Fitting, vector_cells
from knn_cli.plain_data import plain_data
from knn_cli.runtime.workers import run_all
from knn_cli.table.cells import Cells
from knn_cli.table.column import Column
from knn_cli.table.table import Table

# By default, --explain shows this many of a vector's numbers.
_MAX_SHOWN = 4
# Fitting copies out and sorts this many dimensions at a time.
_DIMENSIONS_AT_ONCE = 16


@plain_data
class Vector(Encoding):
    name, priority, reads, is_block = "vector", 6, "vector", True

    fill: Sequence[float] = ()  # Each dimension's median, which takes the place of a gap.
    center: Sequence[float] = ()
    spread: float = 1.0

    @classmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        return facts.kind == "vector"

    @classmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self:
        scaling.check_size(table, name)
        column = table[name]
        n_filled, length = np.count_nonzero(~column.missing), column.style.length
        if not n_filled:  # A fold may hold none of a sparse column's values.
            return cls([0.0] * length, [0.0] * length, 0.0)
        scale = "standard" if fitting.scale == "rank" else fitting.scale

        def statistics(dimensions: slice) -> list[tuple[float, ...]]:
            """Return (median, centre, spread) for each of these dimensions."""
            ordered = column.matrix[:, dimensions].T.copy()
            ordered.sort()
            return [
                (scaling.quantile(values, 0.5), *scaling.center_and_spread(values, scale))
                for values in ordered[:, :n_filled]  # Sorting has put the gaps (NaN) last.
            ]

        parts = run_all(statistics, list(slices(length, _DIMENSIONS_AT_ONCE)))
        fill, center, spreads = zip(*chain.from_iterable(parts))
        spread = scaling.block_spread(spreads, scale, fitting.norm)
        scaling.check_spread(table, name, spread)
        return cls(fill, center, spread)

    def transform(self, table: Table, name: str, fitting: Fitting) -> EncodedColumn:
        scaling.check_size(table, name)
        column = table[name]
        if fitting.keeps_gaps or not column.missing.any():
            return EncodedColumn([column.matrix])
        return EncodedColumn([np.where(column.missing[:, None], self.fill, column.matrix)])

    @property
    def scales(self) -> list[tuple[float, float]]:
        return [(center, self.spread) for center in self.center]

    def fits_column(self, column: Column) -> bool:
        return len(self.fill) == len(self.center) == column.matrix.shape[1] == column.style.length

    def summary(self, column: Column) -> str:
        return counted(len(self.center), "number")

    def brief_cells(self, column: Column, rows: Ints) -> Cells:
        return vector_cells(column.matrix, rows, _MAX_SHOWN)
