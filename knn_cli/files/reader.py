"""What a file format must supply."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, Self

from knn_cli.arrays import Floats, Ints, slices
from knn_cli.errors import LineError
from knn_cli.plain_data import plain_data
from knn_cli.table.cells import Cells

# The first lines, from which a file's layout and style are worked out.
FIRST_LINES = 200

# Columns by their position from 0.
Places = Collection[int]
Parsed = dict[int, Floats | Cells]
Description = dict[str, str | int | bool | None]


@plain_data
class HeaderHints:
    """What the command already knows about the file."""

    names: Collection[str] = ()  # Folded names that its header would have.
    values: Collection[str] = ()  # Folded category values that its rows would have.
    widths: Collection[int] = ()  # How many columns it should have if it has no header.
    # Numbers that were typed for columns. One that is past the last column must be a name.
    numbers: Collection[str] = ()
    droppable: str | None = None  # A column of --names that the file need not have.


class Batch(ABC):
    """Some rows of a file, as they were typed or stored."""

    lines: Ints  # (n_rows,) where each row starts in the file, for messages

    def __len__(self) -> int:
        return len(self.lines)

    @abstractmethod
    def cells(self, places: Sequence[int]) -> list[Cells]:
        """Give the columns at these positions."""

    def columns(self, numbers: Places, texts: Places, mark: str) -> Parsed:
        """Give some columns. Those of `numbers` come as numbers if they hold nothing else."""
        places = [*numbers, *texts]
        parsed: Parsed = {}
        for place, cells in zip(places, self.cells(places)):
            floats = cells.stored_numbers() if place in numbers else None
            parsed[place] = cells if floats is None else floats
        return parsed

    @abstractmethod
    def take(self, rows: Ints | slice) -> Self: ...

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """A format that gives all its rows in one batch need not supply this."""
        (batch,) = batches
        return batch

    def may_contain(self, pattern: re.Pattern[bytes]) -> bool:
        """False only if no cell does. A quick answer saves reading the cells."""
        return True

    def labelled_totals(self) -> Iterator[int]:
        """The rows that have a cell such as "Total"."""
        return iter(())

    def parts(self, max_rows: int) -> Iterator[Self]:
        if len(self) <= max_rows:
            return iter([self])
        return map(self.take, slices(len(self), max_rows))


def with_rows(batches: Iterable[Batch]) -> Iterator[tuple[Batch, slice]]:
    """Each batch, and which of all their rows it holds."""
    first = 0
    for batch in batches:
        yield batch, slice(first, first + len(batch))
        first += len(batch)


class Reader(ABC):
    """An open file of one format."""

    name: str  # What messages call it.
    header: Sequence[str]  # Each column's name, which is empty if the file gives none.
    has_header = True
    first_cells: Sequence[Cells]  # Each column's first rows, which show how it is written.
    declared: Mapping[int, Literal["number", "id"]] = {}  # What the file says columns are.
    problems: Mapping[int, str] = {}  # Why a column cannot be used, whatever its cells show.
    advice: Mapping[int, str] = {}  # For a line that may be part of the header, what to do.
    assumes_point = True  # Whether 1.200 is taken for a decimal number where nothing shows more.
    may_hold_totals = False
    n_index_columns = 0  # The last columns, if they only hold the index of a pandas frame.
    # If a caller sets this, a row that does not fit the table is listed by its line, and skipped.
    misfits: dict[int, LineError] | None = None
    has_ended = False  # Whether it is known that there is no further batch.
    expected_rows: int | None = None
    description: Description = {}  # noqa: RUF012  How the file was read, for `inspect`.

    @abstractmethod
    def next_batch(self, min_rows: int) -> Batch | None:
        """More rows, best at least that many; None at the end.

        The rows above a fault come first, and the next call raises it.
        """

    @property
    def notes(self) -> list[str]:
        return []

    def close(self) -> None:  # noqa: B027
        pass
