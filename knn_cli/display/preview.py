"""The first rows of a task's output, as a table that fits the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from knn_cli.arrays import Array
from knn_cli.display import tables
from knn_cli.errors import counted
from knn_cli.files.values.number_text import number_text
from knn_cli.files.write.sink import PREVIEWED_ROWS, Part, Sink
from knn_cli.table.cells import Cells, take_cells

_MAX_TABLES = 3
_DECIMALS = 4
_LARGE = 10_000  # From here on, as for prices, two decimals are plenty.


class Preview(Sink):
    """A sink that keeps the first rows to show, and only counts the rest."""

    is_preview = True

    def __init__(self) -> None:
        super().__init__()
        self._first: list[list[str | float]] = []
        self._highlighted: Sequence[str] = ()
        self._leading: Sequence[str] = ()
        self._lists: dict[str, str] = {}
        self._n_rows = 0

    def list_on_lines(self, name: str, separator: str) -> None:
        self._lists[name] = separator

    def highlight(self, names: Sequence[str]) -> None:
        self._highlighted = names

    def lead_with(self, names: Sequence[str]) -> None:
        self._leading = names

    def _format(self, part: Part) -> Part:
        return part

    def write(self, formatted: Part) -> None:
        part, room = formatted, slice(PREVIEWED_ROWS - len(self._first))
        if len(self._first) < PREVIEWED_ROWS:
            columns = part.kept_cells(self.heading.kept_places)
            kept = [cells.each(str)[room].tolist() for cells in columns]
            added = [_values(take_cells(column, room)) for column in part.added]
            self._first += map(list, zip(*kept, *added))
        self._n_rows += len(part)

    def end(self) -> None:
        pass

    def report(self, width: int) -> Iterator[RenderableType]:
        header = ["" if name in self.heading.unnamed else name for name in self.heading.names]
        n_kept = len(self.heading.kept_places)
        added = list(range(n_kept, len(header)))
        highlighted = [self.heading.names.index(name) for name in self._highlighted]
        # Columns get room in this order. An input's first is early, as it often names the rows.
        wanted = [*added, *range(min(n_kept, 1)), *highlighted] if n_kept else highlighted
        wanted = list(dict.fromkeys([*wanted, *added, *range(n_kept)]))
        rows = list(zip(*(_texts(column, self.heading.mark) for column in zip(*self._first))))
        if self._leading:
            names = self.heading.names
            leading = [names.index(name) for name in self._leading if name in names]
            order = list(dict.fromkeys([*leading, *range(len(header))]))
            header, rows = [header[p] for p in order], [tuple(r[p] for p in order) for r in rows]
            wanted = list(range(len(header)))
        for name, separator in self._lists.items():
            rows = [line for row in rows for line in _on_lines(row, header.index(name), separator)]
        long = list(map(header.index, self._lists))
        table, n_shown = tables.fitting_table(header, rows, width, wanted, long)
        yield table
        # A list of neighbours is there to be read whole, so its other columns go in further tables.
        for _ in range(0 if n_kept or self._leading else _MAX_TABLES - 1):
            if n_shown < len(header):
                keys = [header.index("query"), header.index("rank")]
                table, n_more = tables.fitting_table(header, rows, width, keys + wanted[n_shown:])
                n_shown += max(n_more - len(keys), 0)
                yield table
        cuts = []
        if self._n_rows > len(self._first):
            cuts.append(f"the first {len(self._first)} of {self._n_rows:,} rows")
        if n_shown < len(header):
            cuts.append(f"{n_shown} of {len(header):,} columns")
        summary = f"Showing {' and '.join(cuts)}" if cuts else counted(self._n_rows, "row")
        yield tables.text(f"{summary}; -o FILE or a pipe gives {'all' if cuts else 'CSV'}.", "dim")


def _on_lines(row: tuple[str, ...], place: int, separator: str) -> Iterator[tuple[str, ...]]:
    """Yield the row with the first item of its list, and then a line for each other item."""
    for item in row[place].split(separator):
        yield *row[:place], item, *row[place + 1 :]
        row = ("",) * len(row)


def _values(column: Array | Cells) -> list[str | float]:
    return list((column.compact().each(str) if isinstance(column, Cells) else column).tolist())


def _texts(column: Sequence[str | float], mark: str) -> list[str]:
    """Format a column. Its numbers all get the same decimals: as many as they need, up to four."""
    numbers = [cell for cell in column if not isinstance(cell, str) and cell == cell]
    largest = max(map(abs, numbers), default=0)
    needed = (len(number_text(number, ".").partition(".")[2]) for number in numbers)
    decimals = _DECIMALS if largest < _LARGE else 2
    form = f"z.{min(max(needed, default=0), decimals)}f"
    if largest and not 1e-3 <= largest < 1e15:
        form = f".{_DECIMALS}g"

    def text(cell: str | float) -> str:
        if isinstance(cell, str):
            return cell
        return "" if cell != cell else format(cell, form).replace(".", mark)

    return list(map(text, column))
