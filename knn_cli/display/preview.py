"""The first rows of CSV output, as a table that fits the terminal."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from rich.cells import cell_len
from rich.console import RenderableType
from rich.table import Table

from knn_cli.display import tables
from knn_cli.errors import counted
from knn_cli.files.records import split_cells
from knn_cli.files.writer import Rows

_ROWS = 20
_USUAL_CELL, _LONGEST_CELL = 24, 70
_MOST_TABLES = 3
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
    wanted = [*range(passed, len(header)), *range(passed)]
    made, n_shown = fitting_table(header, first, width, wanted)
    shown: list[RenderableType] = [made]
    # A list of neighbours is there to be read whole, so its other columns go in further tables.
    while rows.n_added is None and n_shown < len(header) and len(shown) < _MOST_TABLES:
        keys = [header.index("query"), header.index("rank")]
        made, n_more = fitting_table(header, first, width, keys + wanted[n_shown:])
        shown.append(made)
        n_shown += max(n_more - len(keys), 0)
    parts = [f"the first {len(first)} of {n_rows:,} rows"] * (n_rows > len(first))
    parts += [f"{n_shown} of {len(header):,} columns"] * (n_shown < len(header))
    summary = f"Showing {' and '.join(parts)}" if parts else counted(n_rows, "row")
    return [
        *shown,
        tables.text(f"{summary}; -o FILE or a pipe gives {'all' if parts else 'CSV'}.", "dim"),
    ]


def fitting_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], width: int, wanted: Iterable[int]
) -> tuple[Table, int]:
    """As many of the `wanted` columns as fit, and their number."""

    def column(place: int, most: int) -> list[str]:
        return [tables.shortened(row[place].strip(), most) for row in [header, *rows]]

    widths: dict[int, int] = {}
    room = width - 1
    for place in wanted:
        needed = max(map(cell_len, column(place, _USUAL_CELL)))
        if needed + _AROUND_CELL > room and widths:
            break
        widths[place], room = needed, room - needed - _AROUND_CELL
    shown = []
    for place in sorted(widths):  # Long cells take what room is left.
        shown.append(column(place, min(widths[place] + max(room, 0), _LONGEST_CELL)))
        room -= max(map(cell_len, shown[-1])) - widths[place]
    numeric = (
        sum(bool(_NUMBER.fullmatch(c)) for c in cells[1:]) > len(rows) / 2 for cells in shown
    )
    headings, *body = zip(*shown) if shown else [()]
    return tables.table(headings, body, "".join("lr"[n] for n in numeric)), len(shown)


def _rounded(cell: str) -> str:
    if not _LONG_NUMBER.fullmatch(cell):
        return cell
    value = float(cell.replace(",", "."))
    rounded = f"{value:.4f}" if abs(value) >= 0.01 else f"{value:.3g}"
    return rounded.replace(".", ",") if "," in cell else rounded
