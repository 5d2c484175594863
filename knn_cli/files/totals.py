"""Catching a last row that only adds up the others."""

import re

import numpy as np

from knn_cli.errors import KnnError
from knn_cli.table import Table, about_cell

_LABEL = re.compile(r"((grand|sub)[ -]?)?(totals?|totaa?le?|sum|summe|gesamt)\s*:?", re.IGNORECASE)
# Without such a label, this many columns must add up, over this many rows, to rule out chance.
_LEAST_COLUMNS = 2
_LEAST_ROWS = 10


class Totals:
    """Running sums over the tables of one file, in order."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = {}
        self._n_rows = 0
        self._last: Table | None = None

    def add(self, table: Table) -> None:
        if not len(table):
            return
        with np.errstate(over="ignore", invalid="ignore"):
            for name, column in table.columns.items():
                if column.numbers is not None:
                    total = column.numbers.sum()
                    total = np.nansum(column.numbers) if np.isnan(total) else total
                    self._sums[name] = self._sums.get(name, 0.0) + float(total)
        self._n_rows += len(table)
        self._last = table

    def check(self, last_cells: list[str]) -> None:
        """Refuse the file if its last row, whose cells are given, is a row of totals."""
        if self._last is None or self._n_rows < 3:
            return
        last = {
            name: float(column.numbers[-1])
            for name, column in self._last.columns.items()
            if column.numbers is not None and abs(column.numbers[-1]) > 0
        }
        # A sum of rounded cells may differ a little from the rounded sum.
        adding = [n for n, v in last.items() if abs(self._sums[n] - 2 * v) <= 1e-3 * abs(v)]
        labelled = any(_LABEL.fullmatch(cell.strip()) for cell in last_cells)
        unlikely = (
            len(last) == len(adding) >= _LEAST_COLUMNS
            and self._n_rows >= _LEAST_ROWS
            and all(self._stands_out(name) for name in adding)
        )
        if adding and (labelled or unlikely):
            table, name = self._last, adding[0]
            complaint = "is the total of the rows above it. Remove this row of totals."
            cell = table[name].text_of(len(table) - 1)
            raise KnnError(about_cell(table.source, table.lines[-1], name, cell, complaint))

    def _stands_out(self, name: str) -> bool:
        """A total of many cells is far from each; a sparse column's 1 after another 1 is not."""
        assert self._last is not None
        numbers = self._last[name].floats
        return bool((np.abs(numbers[:-1]) > abs(numbers[-1]) / 2).sum() == 0)
