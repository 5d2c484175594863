"""What a file format must supply."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, Self

from knn_cli.arrays import Floats, Ints, slices
from knn_cli.files.cells import Cells
from knn_cli.plain_data import plain_data

# Columns by their position from 0.
Parsed = dict[int, Floats | Cells]
DeclaredKind = Literal["number", "text"]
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
    """Some rows of a file, as they were typed."""

    lines: Ints  # (n_rows,) where each row starts in the file, for messages

    def __len__(self) -> int:
        return len(self.lines)

    @abstractmethod
    def columns(self, numbers: Collection[int], texts: Collection[int], mark: str) -> Parsed:
        """Some columns as numbers with this decimal mark, and others as text.

        One that is asked for as numbers comes back as text if any of its cells is more than a
        plain number or a gap.
        """

    @abstractmethod
    def take(self, rows: Ints | slice) -> Self: ...

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """A format that gives all its rows in one batch need not supply this."""
        (batch,) = batches
        return batch

    def vectors(self, place: int, length: int) -> Floats | None:
        """A column that the format holds as lists, if each is that many numbers or is missing."""
        return None

    def days(self, place: int) -> Floats | None:
        """A column of dates in UTC or with no zone, if it can be had without making its text."""
        return None

    def may_contain(self, pattern: re.Pattern[bytes]) -> bool:
        """False only if no cell does. A quick answer saves reading the cells."""
        return True

    def labelled_totals(self) -> Iterator[int]:
        """The rows that have a cell such as "Total"."""
        return iter(())

    def cells(self, places: Sequence[int]) -> list[Cells]:
        """Some columns as typed."""
        parsed = self.columns((), set(places), ".")
        return [cells for place in places if isinstance(cells := parsed[place], Cells)]

    def parts(self, most_rows: int) -> Iterator[Self]:
        if len(self) <= most_rows:
            return iter([self])
        return map(self.take, slices(len(self), most_rows))


def with_rows(batches: Iterable[Batch]) -> Iterator[tuple[Batch, slice]]:
    """Each batch, and which of all their rows it holds."""
    first = 0
    for batch in batches:
        yield batch, slice(first, first + len(batch))
        first += len(batch)


class Reader(ABC):
    """An open file of one format."""

    name: str  # What messages call it.
    names: Sequence[str]
    has_header: bool  # If not, the names are 1, 2, ... or those of --names.
    first_cells: Sequence[Sequence[str]]  # For each column, the cells that show how it is written.
    unnamed: Collection[str] = ()  # Columns whose header is empty, such as R's row names.
    stored_as_numbers: Collection[int] = ()  # Columns that the format does not hold as text.
    stored_as_text: Collection[int] = ()  # Those that it marks as text, to be written as text.
    declared: Mapping[int, DeclaredKind] = {}  # What it says columns are, whatever their cells.
    assumes_point = True  # Whether 1.200 is taken for a decimal number where nothing shows more.
    may_hold_totals = True
    has_ended = False  # Whether it is known that there is no further batch.

    @abstractmethod
    def next_batch(self, least_rows: int) -> Batch | None:
        """More rows, best at least that many; None at the end.

        The rows above a fault come first, and the next call raises it.
        """

    @property
    def expected_rows(self) -> int | None:
        return None

    @property
    def notes(self) -> list[str]:
        return []

    @property
    def description(self) -> Description:
        """How the file was read, for `inspect`."""
        return {}

    def close(self) -> None:  # noqa: B027
        pass
