"""Catching rows that only add up other rows.

A row with a label such as "Total" is refused wherever it stands, if its numbers really are sums.
The first and the last row are refused even without a label, if all their numbers are sums.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from knn_cli.arrays import Bools, Floats
from knn_cli.errors import KnnError
from knn_cli.files.reader import Batch, with_rows
from knn_cli.plain_data import plain_data
from knn_cli.table.table import Table, cell_message

LABEL = re.compile(r"((grand|sub)[ -]?)?(totals?|totaa?le?|sum|summe|gesamt)\s*:?", re.IGNORECASE)
# Without such a label, this many columns must add up, over this many rows, to rule out chance.
_MIN_COLUMNS = 2
_MIN_ROWS = 10
# Only this many labelled rows are checked, which is enough to show if "Total" is an ordinary value.
_MAX_LABELLED = 200
# A sum of fewer rows than this, or a whole sum smaller than this, may match by chance.
_MIN_CONVINCING_ROWS, _MIN_CONVINCING_SUM = 5, 20


@plain_data
class _Row:
    source: str
    line: int
    numbers: Floats  # (n_columns,) with 0 for a gap
    above: Floats  # (n_columns,) the sums of all the rows above it
    n_above: int


class Totals:
    """Keeps running sums over a file's tables, and the rows that may turn out to be totals."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._sums = self._squares = np.zeros(0)
        self._n_rows = 0
        self._labelled: list[_Row] = []
        self._ends: list[_Row] = []  # The first row and the last.

    def add(self, table: Table, batches: Sequence[Batch]) -> None:
        """Add the file's next table, whose rows `batches` hold as they were typed."""
        if not self._n_rows:
            self._names = [name for name, c in table.columns.items() if c.numbers is not None]
            self._sums = self._squares = np.zeros(len(self._names))
        if not self._names:
            return
        rows = (s.start + row for batch, s in with_rows(batches) for row in batch.labelled_totals())
        labelled = list(islice(rows, _MAX_LABELLED - len(self._labelled)))
        places = np.array(sorted({0, *labelled, len(table) - 1}))
        numbers, runs = np.zeros((2, len(places), len(self._names)))
        squares = np.zeros(len(self._names))
        with np.errstate(over="ignore", invalid="ignore"):
            for place, name in enumerate(self._names):
                if (column := table[name]).numbers is None:  # A flag went from 0/1 to words.
                    continue
                filled = column.floats
                squares[place] = np.einsum("i,i", filled, filled)
                if np.isnan(squares[place]):
                    filled = np.where(column.missing, 0, filled)
                    squares[place] = np.einsum("i,i", filled, filled)
                numbers[:, place] = filled.take(places)
                runs[:, place] = np.add.reduceat(filled, places)
            above = self._sums + runs.cumsum(axis=0) - runs
            self._sums, self._squares = self._sums + runs.sum(axis=0), self._squares + squares
        kept = {
            row: _Row(table.source, table.lines[row], numbers[n], above[n], self._n_rows + row)
            for n, row in enumerate(places.tolist())
        }
        self._labelled += [kept[row] for row in labelled]
        self._ends = [self._ends[0] if self._ends else kept[0], kept[len(table) - 1]]
        self._n_rows += len(table)

    def fault(self) -> KnnError | None:
        with np.errstate(over="ignore", invalid="ignore"):
            suspects = self._suspects() if self._n_rows >= 3 else ()
            return next((self._error(row, sums) for row, sums in suspects if sums.any()), None)

    def _suspects(self) -> Iterator[tuple[_Row, Bools]]:
        """Yield each row that may be a total, with a mask of the columns that show it to be one."""
        yield from self._subtotals()
        for row in self._labelled:
            adds_up = _is_sum(row.numbers, self._sums - row.numbers)
            yield row, _convincing(row, adds_up, self._n_rows - 1)
        for row in self._ends if self._n_rows >= _MIN_ROWS else []:
            # A total is far larger than its parts; one of only two 1s in a column is not.
            stands_out = self._squares - row.numbers**2 < row.numbers**2 / 2
            adds_up = _is_sum(row.numbers, self._sums - row.numbers) & stands_out
            if adds_up.sum() == np.count_nonzero(row.numbers) >= _MIN_COLUMNS:
                yield row, adds_up

    def _subtotals(self) -> Iterator[tuple[_Row, Bools]]:
        """Check each labelled row against the run of rows above it, and then the run below it."""
        if not (rows := self._labelled):
            return
        numbers, above = np.array([r.numbers for r in rows]), np.array([r.above for r in rows])
        # The labelled rows cut the other rows into runs, which have these sums and sizes.
        sums = np.vstack([above, self._sums]) - np.vstack([0 * self._sums, above + numbers])
        sizes = np.diff([-1, *(row.n_above for row in rows), self._n_rows]) - 1
        for side in slice(None, -1), slice(1, None):
            possible = sizes[side] >= 2
            adds_up = _is_sum(numbers, sums[side]) & possible[:, None]
            # Where "Total" is an ordinary value, a few rows add up by chance.
            adds_up &= adds_up.sum(axis=0) > possible.sum() / 2
            # If several subtotals add up, even short runs are convincing.
            n_parts = sizes[side] + _MIN_CONVINCING_ROWS * (adds_up.any(axis=1).sum() > 1)
            yield from zip(rows, map(_convincing, rows, adds_up, n_parts))

    def _error(self, row: _Row, adds_up: Bools) -> KnnError:
        complaint = "is the total of other rows. Remove this row of totals, or add --all-rows."
        name, number = self._names[adds_up.argmax()], row.numbers[adds_up.argmax()]
        return KnnError(cell_message(row.source, row.line, name, f"{number:.15g}", complaint))


def _convincing(row: _Row, adds_up: Bools, n_parts: int) -> Bools:
    """Keep the sums that are unlikely to be chance, unlike rank 3 = 1 + 2 for the brand Total."""
    adds_up = adds_up & (row.numbers != row.n_above + 1)  # A row's own number is no sum.
    is_unlikely = (np.abs(row.numbers) >= _MIN_CONVINCING_SUM) | (row.numbers % 1 != 0)
    if n_parts >= _MIN_CONVINCING_ROWS and (adds_up & is_unlikely).any():
        return np.asarray(adds_up & is_unlikely)
    return np.asarray(adds_up & (adds_up.sum() == np.count_nonzero(row.numbers)))


def _is_sum(numbers: Floats, sums: Floats) -> Bools:
    """Compare loosely, since a sum of rounded cells may differ a little from the rounded sum."""
    return np.asarray((np.abs(sums - numbers) <= 1e-3 * np.abs(numbers)) & (numbers != 0))
