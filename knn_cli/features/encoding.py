"""The interface of a kind of column. To add a kind, put a subclass in `encodings/`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints
from knn_cli.features.kinds import Kind
from knn_cli.files.values import units
from knn_cli.files.values.dates import date_text
from knn_cli.files.values.durations import HOURS_FIRST, duration_text
from knn_cli.files.values.number_text import number_text
from knn_cli.plain_data import plain_data
from knn_cli.search.words import Words
from knn_cli.table.cells import Cells
from knn_cli.table.column import Column
from knn_cli.table.table import Table


@plain_data
class ColumnFacts:
    """What `Encoding.suits` is told about a column that might be a feature."""

    column: Column
    kind: Kind
    is_named: bool  # Whether a flag names the column, in which case it must be used.
    role: Literal["", "text", "lat", "lon"] = ""  # The role from --text, --lat or --lon.
    metric: str = "euclidean"
    is_alone: bool = False  # Whether no other column could be a feature.


@plain_data
class Fitting:
    """The settings that an encoding may depend on."""

    scale: str
    case_sensitive: bool
    keeps_gaps: bool = False  # Whether gaps stay as NaN, as `impute` needs, or are filled.
    # The p of the metric's p-norm. It is needed to scale several numbers so that together they
    # weigh as much as one.
    norm: float = 2.0


@plain_data
class EncodedColumn:
    """One feature's part of the encoded rows. It has one of `numbers`, `codes` and `words`."""

    # Unscaled columns, or a matrix of them. There is one column for each of `Encoding.scales`.
    numbers: Sequence[Floats] = ()
    codes: Ints | None = None  # Each row's code, in `range(n_values)`, or UNSEEN.
    words: Words | None = None
    # The rows whose cell shows nothing about which rows are near, though it may not be a gap.
    is_uninformative: Bools | None = None
    # The remaining fields are for the notes that the user sees.
    n_unseen: int = 0  # How many cells hold a category that training did not have.
    n_wordless: int = 0  # How many texts have no known word.
    respelled: tuple[str, str] | None = None  # An example of a cell, and the value it counts as.


class Encoding(ABC):
    """What was learned about one column from the training rows, and how to encode it.

    A subclass is decorated with `@plain_data`. Its fields are saved in the model file, so each must
    be a number, a string, a bool, or a sequence of one of those.
    """

    name: ClassVar[str]  # Identifies the encoding in a model file.
    label: ClassVar[str] = ""  # What `inspect` calls the encoding, if that is not `name`.
    # A column takes the encoding of highest priority that suits it, and is left out if none does.
    priority: ClassVar[int] = 0
    # How to parse the column in another file, such as one of queries. A model stores a "text"
    # column as text, and any other as numbers.
    reads: ClassVar[Literal["number", "date", "flag", "text", "vector"]] = "number"
    is_required: ClassVar[bool] = False  # Whether a row with a gap here cannot be used at all.
    # Whether the encoding makes several numbers or words that together weigh as one column.
    # `impute` cannot fill such a feature, and a metric of sets, such as jaccard, cannot compare it.
    is_block: ClassVar[bool] = False
    makes_words: ClassVar[bool] = False
    fills_with_median: ClassVar[bool] = True  # If False, a gap is equally far from all values.
    limit: ClassVar[float] = math.inf  # The largest absolute value that a number may have.

    @classmethod
    @abstractmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        """Return whether this encoding can be used for the column."""

    @classmethod
    def needs_text(cls, metric: str, n_columns: int) -> bool:
        """Return whether `suits` must see the cells as typed, even if they are plain numbers."""
        return False

    @classmethod
    def stored(cls, table: Table, name: str) -> Column:
        """Return the column in the form in which a model keeps it."""
        return table[name].as_text() if cls.reads == "text" else table[name].as_numbers()

    @classmethod
    @abstractmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self:
        """Learn the encoding of column `name` from the training rows."""

    @abstractmethod
    def transform(self, table: Table, name: str, fitting: Fitting) -> EncodedColumn:
        """Encode training rows or queries. A row's result must not depend on the other rows."""

    @property
    def scales(self) -> list[tuple[float, float]]:
        """Return (centre, spread) for each column of numbers that `transform` makes.

        The metric does the scaling, by subtracting the centre and dividing by the spread.
        """
        return []

    @property
    def n_values(self) -> int | None:
        """Return how many different codes `transform` can make, or None if it makes no codes."""
        return None

    def fits_column(self, column: Column) -> bool:
        """Return whether the fields, as read from a model file, are plausible for this column."""
        return True

    def summary(self, column: Column) -> str | Sequence[str]:
        """Return what `inspect` shows: a few words on what was learned, or a list of values."""
        return ""

    def cells(self, column: Column, rows: Ints) -> Floats | Cells:
        """Return some rows of a model's column, as a list of neighbours shows them."""
        return cells_of(column, rows)

    def brief_cells(self, column: Column, rows: Ints) -> Floats | Cells:
        """Return `cells` in the form, perhaps shortened, that --explain shows by default."""
        return self.cells(column, rows)

    def written(self, numbers: Floats, column: Column, mark: str) -> list[str]:
        """Format imputed numbers like the column's other cells, with this decimal mark."""
        if column.style.clock:
            return _format_durations(numbers, column)
        prefix = ""
        suffix = "%" if column.style.unit == "%" else ""
        if column.style.unit:  # Write the unit as the first cell that has one does.
            affixes = (units.around(cell, column.style) for cell in column.values)
            prefix, suffix = next(filter(any, affixes), (prefix, suffix))
        return [prefix + number_text(number, mark) + suffix for number in numbers.tolist()]


def cells_of(column: Column, rows: Ints) -> Floats | Cells:
    """Return some rows of a column for output: as typed if the text was kept, or as numbers."""
    if column.codes is None and column.vectors is not None:
        return vector_cells(column.vectors, rows)
    if column.codes is None and column.is_date:
        days = column.floats.take(rows).tolist()
        return Cells.of(["" if math.isnan(day) else date_text(day) for day in days])
    if column.codes is None:
        return column.floats.take(rows)
    return Cells(column.codes.take(rows), column.values, style=column.style)


def vector_cells(vectors: Floats, rows: Ints, max_numbers: int | None = None) -> Cells:
    """Format some rows' vectors as text, showing up to `max_numbers` numbers of each."""
    distinct, codes = np.unique(rows, return_inverse=True)
    end = "]" if max_numbers is None or vectors.shape[1] <= max_numbers else ", …]"

    def text(numbers: list[float]) -> str:
        if math.isnan(numbers[0]):
            return ""
        return "[" + ", ".join(number_text(number, ".") for number in numbers) + end

    return Cells(codes, list(map(text, vectors[distinct, :max_numbers].tolist())))


def _format_durations(seconds: Floats, column: Column) -> list[str]:
    """Format durations like the column's cells.

    If the cells have two parts, as 3:16 does, so do the results, whether that is h:mm or m:ss.
    """
    if not column.values or any(cell.count(":") > 1 for cell in column.values):
        return list(map(duration_text, seconds.tolist()))
    seconds_per_step = 60 if column.style.clock == HOURS_FIRST else 1
    steps = np.rint(seconds / seconds_per_step).astype(int).tolist()
    return [f"{'-' if step < 0 else ''}{abs(step) // 60}:{abs(step) % 60:02}" for step in steps]
