"""Rows typed with --row: as a=1,b=2, or as bare values in the order of the features."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from knn_cli.errors import UsageError, listed, quoted
from knn_cli.files.read.memory import ColumnBatch, MemoryReader
from knn_cli.table.cells import Cells
from knn_cli.table.names import TYPED_ROWS


class TypedRows(MemoryReader):
    name = TYPED_ROWS

    def __init__(self, rows: Sequence[Mapping[str, str]]) -> None:
        self.header = list(rows[0])
        # Python keeps an argument's undecodable bytes as lone surrogates. Those could not be
        # written to the output, so they are replaced.
        self.first_cells = [
            Cells.of([row[name].encode(errors="replace").decode() for row in rows])
            for name in self.header
        ]
        self._batch = ColumnBatch(self.first_cells, np.arange(1, len(rows) + 1))


def typed_rows(rows: Sequence[str], features: list[str]) -> TypedRows:
    parsed = [_parse_row(row, features) for row in rows]
    if any(row.keys() != parsed[0].keys() for row in parsed):
        raise UsageError("Every --row must name the same columns; write NAME= for a missing value.")
    if any(not any(row.values()) for row in parsed):
        raise UsageError("A --row needs at least one value.")
    return TypedRows(parsed)


def _parse_row(row: str, features: list[str]) -> dict[str, str]:
    """Return the cells of one --row, by column name."""
    if "=" not in row:
        values = row.split(",") if len(features) > 1 else [row]
        if len(values) != len(features):
            raise UsageError(
                f"--row {quoted(row)} must be NAME=VALUE pairs, or one value for each of "
                f"{listed(features)}."
            )
        return dict(zip(features, map(str.strip, values)))
    # A comma starts a new pair only if a name and = follow it, and it is outside quotes.
    pairs = re.findall(r'\s*([^=]*?)\s*=\s*("[^"]*"|.*?)\s*(?:,(?=[^,=]*=)|,?$)', row, re.DOTALL)
    cells = {name: value[1:-1] if re.fullmatch('".*"', value) else value for name, value in pairs}
    if len(cells) < len(pairs) or "" in cells:
        raise UsageError(f"--row {quoted(row)} must name each column once, as in a=1,b=2.")
    return cells
