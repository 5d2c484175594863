"""The first rows of CSV output, as a table that fits the terminal."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from rich.cells import cell_len
from rich.console import RenderableType
from rich.table import Table

from knn_cli.display import tables
from knn_cli.errors import counted
from knn_cli.files.records import split_cells
from knn_cli.files.writer import Rows

_ROWS = 20
_LONGEST_CELL = 28
# Borders and padding: each column takes three more characters, and the table one.
_AROUND_CELL = 3
_LONG_NUMBER = re.compile(r"-?\d+[.,]\d{7,}(e-?\d+)?")
_NUMBER = re.compile(r"[-+]?[\d.,]*(e[-+]?\d+)?")


def preview(rows: Rows, width: int) -> list[RenderableType]:
    """Reads all the rows, so that an error further down is not missed."""

    def parsed(chunk: bytes) -> Iterator[list[str]]:
        return split_cells(map(bytes.decode, chunk.splitlines(keepends=True)), rows.delimiter)

    first: list[list[str]] = []
    n_rows = 0
    for chunk in rows.chunks:
        first += islice(parsed(chunk), _ROWS - len(first)) if len(first) < _ROWS else []
        n_rows += sum(1 for _ in parsed(chunk)) if b'"' in chunk else chunk.count(b"\n")
    n_columns = len(first[0]) if first else 0
    header = next(parsed(rows.header)) if rows.header else [str(n + 1) for n in range(n_columns)]
    n_own = len(header) if rows.n_added is None else rows.n_added
    passed = len(header) - n_own
    first = [row[:passed] + [_rounded(cell) for cell in row[passed:]] for row in first]
    made, n_shown = fitting_table(header, first, width, passed)
    parts = [f"the first {len(first)} of {n_rows:,} rows"] * (n_rows > len(first))
    parts += [f"{n_shown} of {len(header):,} columns"] * (n_shown < len(header))
    if not parts:
        return [
            made,
            tables.text(f"{counted(n_rows, 'row')}. Add -o FILE, or a pipe, for CSV.", "dim"),
        ]
    return [
        made,
        tables.text(f"Showing {' and '.join(parts)}. Add -o FILE, or a pipe, for all.", "dim"),
    ]


def fitting_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], width: int, first_wanted: int = 0
) -> tuple[Table, int]:
    """As many columns as fit, starting with those from `first_wanted` on; and their number."""
    columns: dict[int, list[str]] = {}
    room = width - 1
    for place in [*range(first_wanted, len(header)), *range(first_wanted)]:
        cells = [tables.shortened(row[place].strip(), _LONGEST_CELL) for row in [header, *rows]]
        room -= max(map(cell_len, cells)) + _AROUND_CELL
        if room < 0 and columns:
            break
        columns[place] = cells
    shown = [columns[place] for place in sorted(columns)]
    align = "".join("r" if all(map(_NUMBER.fullmatch, cells[1:])) else "l" for cells in shown)
    headings, *body = zip(*shown) if shown else [()]
    return tables.table(headings, body, align), len(shown)


def _rounded(cell: str) -> str:
    if not _LONG_NUMBER.fullmatch(cell):
        return cell
    value = float(cell.replace(",", "."))
    rounded = f"{value:.4f}" if abs(value) >= 0.01 else f"{value:.3g}"
    return rounded.replace(".", ",") if "," in cell else rounded
