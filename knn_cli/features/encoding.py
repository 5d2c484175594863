"""What a kind of column must supply. To add one, add a subclass in a module of `encodings/`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints
from knn_cli.features.kinds import Kind
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.values import units
from knn_cli.files.values.durations import HOURS_FIRST, duration_text
from knn_cli.files.values.number_text import number_text
from knn_cli.plain_data import plain_data
from knn_cli.search.words import Words
from knn_cli.table.cells import Cells
from knn_cli.table.column import Column
from knn_cli.table.table import Table


@plain_data
class ColumnFacts:
    """What is known of a column that might be a feature."""

    column: Column
    kind: Kind
    is_named: bool  # Whether a flag names it, so that it must be used.
    role: Literal["", "text", "lat", "lon"] = ""  # As --text, --lat and --lon give.
    metric: str = "euclidean"
    is_alone: bool = False  # Whether no other column could be a feature.


@plain_data
class Fitting:
    """What an encoding may depend on, besides its column."""

    scale: str
    case_sensitive: bool
    keeps_gaps: bool = False  # As `impute` does; otherwise a gap is filled.
    norm: float = 2.0  # The metric's, in which a block of numbers is scaled to weigh as one.


@plain_data
class EncodedColumn:
    """One feature's part of the encoded rows. It has one of these."""

    # In original units: columns, or a matrix of them, with one column for each of the `scales`.
    numbers: Sequence[Floats] = ()
    codes: Ints | None = None  # Each row's value, from 0 up to `n_values`, or UNSEEN.
    words: Words | None = None
    is_uninformative: Bools | None = None  # Rows whose cell, even if filled, says nothing.


class Encoding(ABC):
    """What was learned about one column.

    A subclass is `@plain_data`. Its fields go in the model file, so each must be a number, a
    string, a bool, or a sequence of one of those.
    """

    name: ClassVar[str]  # In the model file.
    label: ClassVar[str] = ""  # What `inspect` calls it, if not its name.
    # A column takes the encoding of highest priority that suits it, and is left out if none does.
    priority: ClassVar[int] = 0
    # How the column is read from other files. A model stores it as text, or else as numbers.
    reads: ClassVar[Literal["number", "date", "flag", "text", "vector"]] = "number"
    is_required: ClassVar[bool] = False  # Whether a row with a gap here cannot be used at all.
    # Whether it makes several numbers or words that weigh as one column. `impute` cannot fill such
    # a block, and a metric of sets cannot compare it.
    is_block: ClassVar[bool] = False
    makes_words: ClassVar[bool] = False
    fills_with_median: ClassVar[bool] = True  # Or else a gap is equally far from all values.
    limit: ClassVar[float] = math.inf  # The largest size that its numbers can have.

    @classmethod
    @abstractmethod
    def suits(cls, facts: ColumnFacts) -> bool: ...

    @classmethod
    def needs_text(cls, metric: str, n_columns: int) -> bool:
        """Whether `suits` must see the cells as typed, even if they are plain numbers."""
        return False

    @classmethod
    def stored(cls, table: Table, name: str) -> Column:
        """The column as a model holds it."""
        return table[name].as_text() if cls.reads == "text" else table[name].as_numbers()

    @classmethod
    @abstractmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self: ...

    @abstractmethod
    def transform(
        self, table: Table, name: str, fitting: Fitting, notes: EncodingNotes
    ) -> EncodedColumn:
        """Encode training rows or queries. No row may affect another."""

    @property
    def scales(self) -> list[tuple[float, float]]:
        """For each column of numbers that it makes: the centre, and the spread to divide by."""
        return []

    @property
    def n_values(self) -> int | None:
        """How many codes it makes, if it makes codes."""
        return None

    def fits_column(self, column: Column) -> bool:
        """Whether fields that were read from a file could have come from this column."""
        return True

    def summary(self, column: Column) -> str | Sequence[str]:
        """For `inspect`: a few words on what was learned, or a list of values."""
        return ""

    def cells(self, column: Column, rows: Ints) -> Floats | Cells:
        """Some of a stored column's cells, as a list of neighbours shows them."""
        return cells_of(column, rows)

    def brief_cells(self, column: Column, rows: Ints) -> Floats | Cells:
        """The same, as --explain shows them unasked."""
        return self.cells(column, rows)

    def written(self, numbers: Floats, column: Column, mark: str) -> list[str]:
        """Imputed numbers as text, like the column's other cells."""
        if column.style.clock:
            return _written_times(numbers, column)
        before, after = "", "%" if column.style.unit == "%" else ""
        if column.style.unit:
            arounds = (units.around(cell, column.style) for cell in column.values)
            with_units = (around for around in arounds if any(around))
            before, after = next(with_units, (before, after))
        return [before + number_text(number, mark) + after for number in numbers.tolist()]


def cells_of(column: Column, rows: Ints) -> Floats | Cells:
    if column.codes is None and column.vectors is not None:
        return vector_cells(column.vectors, rows)
    if column.codes is None:
        return column.floats.take(rows)
    return Cells(column.codes.take(rows), column.values, style=column.style)


def vector_cells(vectors: Floats, rows: Ints, most: int | None = None) -> Cells:
    """Some rows as text, with up to `most` numbers of each."""
    distinct, codes = np.unique(rows, return_inverse=True)
    end = "]" if most is None or vectors.shape[1] <= most else ", …]"

    def text(numbers: list[float]) -> str:
        if math.isnan(numbers[0]):
            return ""
        return "[" + ", ".join(number_text(number, ".") for number in numbers) + end

    return Cells(codes, list(map(text, vectors[distinct, :most].tolist())))


def _written_times(seconds: Floats, column: Column) -> list[str]:
    """A column of cells such as 3:16 gets two parts, whichever they stand for."""
    if not column.values or any(cell.count(":") > 1 for cell in column.values):
        return list(map(duration_text, seconds.tolist()))
    steps = np.rint(seconds / (60 if column.style.clock == HOURS_FIRST else 1)).astype(int).tolist()
    return [f"{'-' * (step < 0)}{abs(step) // 60}:{abs(step) % 60:02}" for step in steps]
