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
from knn_cli.table.names import TYPED_ROWS, is_frame

# Files of these formats have no lines, so a message about one says "row".
_BINARY_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq", ".arrow", ".feather")


@plain_data
class Table:
    source: str  # What messages call the file.
    columns: dict[str, Column]
    lines: Ints  # (n_rows,) the line of the file on which each row starts
    # The `row_numbers` of a table that holds only some of its file's rows. None means 1, 2, 3, ...
    taken: Ints | None = None

    @cached_property
    def row_numbers(self) -> Ints:
        """Return each row's position among the file's rows of data, counting from 1."""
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

    def with_gaps_in(self, name: str) -> Self:
        """Return the table with every cell of one column missing."""
        return replace(self, columns=self.columns | {name: self[name].emptied()})

    def check(self) -> None:
        """Raise the error for the earliest cell that could not be read, if there is one."""
        if bad := [column for column in self.columns.values() if column.problem]:
            raise KnnError(min(bad, key=lambda column: column.problem_line).problem)

    def error_at(self, row: int, name: str, complaint: str) -> KnnError:
        """Return an error that quotes one cell and says where it is in the file."""
        column = self[name]
        return KnnError(
            cell_message(self.source, self.lines[row], column.name, column.text_of(row), complaint)
        )


def cell_message(source: str, line: int, column: str, cell: str, complaint: str) -> str:
    """Return a message of the form `a.csv, line 3, column 'age': 'x' is not a number`."""
    has_rows = is_frame(source) or source.lower().endswith(_BINARY_EXTENSIONS)
    place = f"{source}, {'row' if has_rows else 'line'} {line}"
    if source == TYPED_ROWS:
        place = f"--row {line}"
    return f"{place}, column {quoted(column)}: {quoted(cell)} {complaint}"
