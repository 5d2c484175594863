"""The two classes that each input format must implement: `Reader` and `Batch`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, Self

from knn_cli.arrays import Floats, Ints, slices
from knn_cli.errors import LineError
from knn_cli.plain_data import plain_data
from knn_cli.table.cells import Cells
from knn_cli.table.column import FrameType

# A file's layout and its columns' styles are inferred from this many lines at its start.
FIRST_LINES = 200

# A column's place is its position in the file, counted from 0.
Places = Collection[int]
Parsed = dict[int, Floats | Cells]
Description = dict[str, str | int | bool | None]


@plain_data
class HeaderHints:
    """What the command already knows about a file, which helps to tell a header from data."""

    names: Collection[str] = ()  # Column names that a header would have, after `folded`.
    values: Collection[str] = ()  # Categories that rows of data would have, after `folded`.
    widths: Collection[int] = ()  # How many columns the file should have if it has no header.
    # Numbers that the user gave for columns. One too large to be a position must be a name.
    numbers: Collection[str] = ()
    droppable: str | None = None  # A column in --names that the file may lack.


class Batch(ABC):
    """Some rows of a file, as they were typed or stored."""

    lines: Ints  # (n_rows,) where each row starts in the file, for messages

    def __len__(self) -> int:
        return len(self.lines)

    @abstractmethod
    def cells(self, places: Sequence[int]) -> list[Cells]: ...

    def columns(self, numbers: Places, texts: Places, mark: str) -> Parsed:
        """Return the columns: `texts` as cells, and `numbers` as floats if all are numbers."""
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
        """Concatenate batches. A format that always gives one batch need not override this."""
        (batch,) = batches
        return batch

    def may_contain(self, pattern: re.Pattern[bytes]) -> bool:
        """Return False if no cell matches. True is always safe, but makes the caller read them."""
        return True

    def labelled_totals(self) -> Iterator[int]:
        """Yield the position of each row that has a cell such as "Total"."""
        return iter(())

    def parts(self, max_rows: int) -> Iterator[Self]:
        if len(self) <= max_rows:
            return iter([self])
        return map(self.take, slices(len(self), max_rows))


def with_rows(batches: Iterable[Batch]) -> Iterator[tuple[Batch, slice]]:
    """Yield each batch with the slice that its rows take up among those of all the batches."""
    first = 0
    for batch in batches:
        yield batch, slice(first, first + len(batch))
        first += len(batch)


class Reader(ABC):
    """An open file of one format."""

    name: str  # What messages call the file.
    header: Sequence[str]  # Each column's name, which is empty if the file gives none.
    has_header = True
    first_cells: Sequence[Cells]  # Each column's first rows, from which its style is inferred.
    declared: Mapping[int, Literal["number", "id"]] = {}  # The kinds that the file gives, by place.
    problems: Mapping[int, str] = {}  # Why a column is unusable whatever its cells hold, by place.
    advice: Mapping[int, str] = {}  # What to tell the user if a line may be more header, by line.
    assumes_point = True  # Whether 1.200 means 1.2, and not 1200, when no other cell decides it.
    may_hold_totals = False
    n_index_columns = 0  # How many of the last columns only hold the index of a pandas frame.
    # If a caller sets this, a row of the wrong width is skipped and its error kept here, by line.
    misfits: dict[int, LineError] | None = None
    has_ended = False  # True once the reader knows that no further batch will come.
    is_in_memory = False
    expected_rows: int | None = None
    description: Description = {}  # noqa: RUF012  How the file was read, for `inspect`.

    @abstractmethod
    def next_batch(self, min_rows: int) -> Batch | None:
        """Return the next rows, preferably at least `min_rows` of them, or None at the end.

        If a row is bad, the rows above it are returned first, and the next call raises the error.
        """

    def frame_type(self, place: int) -> FrameType | None:
        """Return a column's pandas type, if the rows are a data frame's."""
        return None

    @property
    def notes(self) -> list[str]:
        return []

    def close(self) -> None:  # noqa: B027
        pass
