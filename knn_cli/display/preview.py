"""The first rows of a task's output, as a table that fits the terminal."""

import re
from collections.abc import Iterator

from rich.console import RenderableType

from knn_cli.arrays import Floats
from knn_cli.display import tables
from knn_cli.errors import counted
from knn_cli.files.cells import Cells, take_cells
from knn_cli.files.number_text import number_text
from knn_cli.files.sink import Part, Sink

_ROWS = 20
_MOST_TABLES = 3
_LONG_NUMBER = re.compile(r"-?\d+[.,]\d{7,}(e-?\d+)?")


class Preview(Sink):
    """Keeps the first rows, and counts the rest."""

    def __init__(self) -> None:
        super().__init__()
        self._first: list[list[str]] = []
        self._n_rows = 0

    def _format(self, part: Part) -> Part:
        return part

    def write(self, formatted: Part) -> None:
        part, room = formatted, slice(_ROWS - len(self._first))
        if len(self._first) < _ROWS:
            columns = part.kept_cells(self.heading.kept_places)
            kept = [cells.each(str)[room].tolist() for cells in columns]
            added = [self._texts(take_cells(column, room)) for column in part.added]
            self._first += map(list, zip(*kept, *added))
        self._n_rows += len(part)

    def end(self) -> None:
        pass

    def _texts(self, column: Floats | Cells) -> list[str]:
        if isinstance(column, Cells):
            return list(map(_rounded, column.compact().each(str)))
        return [_rounded(number_text(value, self.heading.mark)) for value in column.tolist()]

    def report(self, width: int) -> Iterator[RenderableType]:
        header = ["" if name in self.heading.unnamed else name for name in self.heading.names]
        n_kept = len(self.heading.kept_places)
        wanted = [*range(n_kept, len(header)), *range(n_kept)]
        made, n_shown = tables.fitting_table(header, self._first, width, wanted)
        yield made
        # A list of neighbours is there to be read whole, so its other columns go in further tables.
        for _ in range(0 if n_kept else _MOST_TABLES - 1):
            if n_shown < len(header):
                keys = [header.index("query"), header.index("rank")]
                made, n_more = tables.fitting_table(
                    header, self._first, width, keys + wanted[n_shown:]
                )
                n_shown += max(n_more - len(keys), 0)
                yield made
        cuts = []
        if self._n_rows > len(self._first):
            cuts.append(f"the first {len(self._first)} of {self._n_rows:,} rows")
        if n_shown < len(header):
            cuts.append(f"{n_shown} of {len(header):,} columns")
        summary = f"Showing {' and '.join(cuts)}" if cuts else counted(self._n_rows, "row")
        yield tables.text(f"{summary}; -o FILE or a pipe gives {'all' if cuts else 'CSV'}.", "dim")


def _rounded(cell: str) -> str:
    if not _LONG_NUMBER.fullmatch(cell):
        return cell
    value = float(cell.replace(",", "."))
    rounded = f"{value:.4f}" if abs(value) >= 0.01 else f"{value:.3g}"
    return rounded.replace(".", ",") if "," in cell else rounded
