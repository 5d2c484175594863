"""Named columns, with the line that each row came from."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.errors import KnnError, quoted
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Column
from knn_cli.table.names import FRAME, TYPED_ROWS

_NAMES_WITHOUT_LINES = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq", ".arrow", ".feather")


@plain_data
class Table:
    source: str  # What messages call the file.
    columns: dict[str, Column]
    lines: Ints  # (n_rows,) where each row starts in the file
    taken: Ints | None = None  # `row_numbers`, unless they are 1, 2, ...

    @cached_property
    def row_numbers(self) -> Ints:
        """Each row's place among the file's rows of data, from 1."""
        return np.arange(1, len(self) + 1) if self.taken is None else self.taken

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def take(self, rows: Ints | slice) -> Self:
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return type(self)(self.source, columns, self.lines[rows], self.row_numbers[rows])

    def only(self, names: Iterable[str]) -> Self:
        return replace(self, columns={name: self.columns[name] for name in names})

    def check(self) -> None:
        """Refuse the table if a cell could not be read."""
        if bad := [column for column in self.columns.values() if column.problem]:
            raise KnnError(min(bad, key=lambda column: column.problem_line).problem)

    def error_at(self, row: int, name: str, complaint: str) -> KnnError:
        column = self[name]
        return KnnError(
            about_cell(self.source, self.lines[row], column.name, column.text_of(row), complaint)
        )


def about_cell(source: str, line: int, column: str, cell: str, complaint: str) -> str:
    has_rows = source == FRAME or source.lower().endswith(_NAMES_WITHOUT_LINES)
    place = f"{source}, {'row' if has_rows else 'line'} {line}"
    if source == TYPED_ROWS:
        place = f"--row {line}"
    return f"{place}, column {quoted(column)}: {quoted(cell)} {complaint}"
