"""One column of a table, in its original units."""

import copy
import zlib
from collections.abc import Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, changes, code_counts, row_hashes, slices
from knn_cli.plain_data import plain_data
from knn_cli.table.names import folded

# The code of a missing cell.
MISSING = -1

DateOrder = Literal["", "day_first", "month_first"]


@plain_data
class FrameType:
    """The type that a column had in a data frame, so that its text can become such values again."""

    dtype: str  # pandas' name for it. For a categorical column, this is its categories' type.
    holds: str  # What pandas infers the values to be, such as "boolean", even if dtype is "object".
    categories: Sequence[str] | None = None  # They are set only for a categorical column.
    is_ordered: bool = False
    padded: Sequence[str] = ()  # The values that are usually written with outer spaces.


@plain_data
class Style:
    """How a column's cells are written. It is settled once per file, and a model stores it."""

    mark: str | None = None  # The decimal mark, or None if nothing has shown which it is.
    unit: str | None = None  # A unit such as %, $ or bhp. It is "" for no unit, None if unknown.
    has_multipliers: bool = False  # Whether 5K means 5,000 even with no currency. So too M and B.
    length: int = 0  # How many numbers each cell holds, if the cells are vectors.
    date_order: DateOrder = ""
    missing_codes: Sequence[float] = ()  # Numbers such as −999 that mean a gap in this column.
    na_is_value: bool = False  # Whether "NA" is a value and not a gap, as among region codes.
    clock: str = ""  # Whether a duration such as 17:07 is "h:mm" or "m:ss". It is held in seconds.
    first_year: int = 1969  # A two-digit year lies in the hundred years that start with this one.
    has_short_dates: bool = False  # Whether the dates are months, or digits such as 20241231.
    stored_as: str = ""  # The stored type, if that is text, a category, a time or a duration.
    frame_type: FrameType | None = None  # It is set only for a data frame's column.


@plain_data
class Column:
    """One column, held as numbers (or vectors), as text, or in both forms."""

    name: str
    numbers: Floats | None = None  # (n_rows,) NaN for a gap; a date is in days since 1970
    codes: Ints | None = None  # (n_rows,) indices into `values`, or MISSING
    values: Sequence[str] = ()  # The distinct cells, without outer spaces. Some may be unused.
    vectors: Floats | None = None  # (n_rows, length) a gap is a whole row of NaN
    is_date: bool = False
    zones: Floats | None = None  # (n_rows,) each date's offset from UTC, in days
    # What the file says that the column is. A target that is declared a number is not taken for
    # classes, however few values it has.
    declared: Literal["", "number", "category", "id"] = ""
    style: Style = Style()
    # The error message for a column that is mostly numbers but has a cell that cannot be read as
    # one. The error is raised only if the column is used.
    problem: str | None = None
    problem_line: int = 0
    # Results that depend only on `values`, such as word counts. Unlike a cached property, this
    # is shared with the columns that `take` returns, so folds do not each repeat the work.
    values_cache: dict[str, Any] = field(default_factory=dict)

    def take(self, rows: Ints | slice) -> Self:
        return replace(
            self,
            numbers=None if self.numbers is None else self.numbers[rows],
            codes=None if self.codes is None else self.codes[rows],
            vectors=None if self.vectors is None else self.vectors[rows],
            zones=None if self.zones is None else self.zones[rows],
        )

    def as_text(self) -> Self:
        return self if self.is_text else replace(self, numbers=None, vectors=None)

    @property
    def is_text(self) -> bool:
        """Return whether the column is held only as text, with no numbers or vectors."""
        return self.numbers is None and self.vectors is None

    def as_numbers(self) -> Self:
        return self if self.codes is None else replace(self, codes=None, values=())

    @property
    def used_values(self) -> list[str]:
        return [self.values[code] for code in np.flatnonzero(self.counts).tolist()]

    def filled(self, number: float) -> Floats:
        """Return the column's numbers, with `number` in place of each gap."""
        return np.where(self.missing, number, self.floats) if self.missing.any() else self.floats

    def emptied(self) -> Self:
        """Return the column with a gap in every row."""
        return replace(
            self,
            numbers=None if self.numbers is None else np.full_like(self.numbers, np.nan),
            codes=None if self.codes is None else np.full_like(self.codes, MISSING),
            vectors=None if self.vectors is None else np.full_like(self.vectors, np.nan),
        )

    def styled(self, **changes: Any) -> Self:
        """Return the same column with some fields of its style changed."""
        # `replace` would drop the cached properties, which take a pass over the rows to compute.
        # None of them depends on the style, so a shallow copy can keep them.
        column = copy.copy(self)
        object.__setattr__(column, "style", replace(self.style, **changes))
        return column

    def without(self, numbers: Sequence[float]) -> Self:
        """Return the column with a gap wherever it held one of these numbers."""
        if not numbers or self.numbers is None:
            return self
        return replace(self, numbers=np.where(np.isin(self.floats, numbers), np.nan, self.floats))

    @cached_property
    def missing(self) -> Bools:
        return np.equal(self.text_codes, MISSING) if self.is_text else np.isnan(self.matrix[:, 0])

    @property
    def matrix(self) -> Floats:
        """Return the vectors, or else the numbers as a matrix of one column."""
        return self.floats[:, None] if self.vectors is None else self.vectors

    @property
    def floats(self) -> Floats:
        assert self.numbers is not None, f"{self.name} was not read as numbers"
        return self.numbers

    @property
    def text_codes(self) -> Ints:
        assert self.codes is not None, f"{self.name} was not read as text"
        return self.codes

    @cached_property
    def counts(self) -> Ints:
        """Return how many rows hold each of `values`."""
        return code_counts(self.text_codes, len(self.values))

    def sorted_numbers(self) -> Floats:
        """Return the numbers in ascending order, without the gaps.

        A sum over these is rounded in the same way whatever the order of the rows.
        """
        ordered = np.sort(self.floats)
        return ordered[: ordered.searchsorted(np.nan)]

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """Return the lowest and the highest number. Both are NaN if there are no numbers."""
        numbers = self.matrix.ravel()
        low, high = np.fmin.reduce(numbers, initial=np.nan), np.fmax.reduce(numbers, initial=np.nan)
        return float(low), float(high)

    @cached_property
    def n_distinct(self) -> int:
        if self.vectors is not None:
            return int(np.count_nonzero(changes(np.sort(self.content()[~self.missing]))))
        # Beyond 2⁵³ a float cannot tell whole numbers apart, but their text can.
        if self.numbers is not None and (
            self.codes is None or max(map(abs, self.extremes)) < 2**53
        ):
            return int(np.count_nonzero(changes(self.sorted_numbers())))
        return int(np.count_nonzero(self.counts))

    @cached_property
    def is_whole(self) -> bool:
        """Return whether the column is held as numbers, none of which has a fraction."""
        if self.numbers is None:
            return False
        # The first few rows usually show a fraction if there is one, which saves a full pass.
        return not any((np.floor(part) < part).any() for part in (self.numbers[:64], self.numbers))

    def content(self) -> Floats:
        """Return a number for each cell that depends only on its value, for sorting or hashing.

        The number is the same in any row, and for any spelling, such as "Red" and "red". A numeric
        cell gives itself, and a text or a vector gives a hash.
        """
        if self.numbers is not None:
            return self.filled(np.inf)
        if self.vectors is not None:
            # Adding 0.0 turns −0 into 0, and makes a copy that `row_hashes` may overwrite.
            strips = (self.vectors[rows] + 0.0 for rows in slices(len(self.vectors), 256))
            hashes = np.concatenate([row_hashes(strip.view(np.uint64)) for strip in strips])
            return np.array(hashes >> np.uint64(11), float)  # A float holds 53 bits exactly.
        checksums = [zlib.crc32(folded(value).encode(errors="replace")) for value in self.values]
        return np.asarray(np.array([*checksums, -1], float).take(self.text_codes))

    def text_of(self, row: int) -> str:
        """Return one cell's text: as it was typed if that was kept, or else from its numbers."""
        if self.codes is not None:
            return "" if self.codes[row] == MISSING else self.values[self.codes[row]]
        if self.vectors is not None:
            return "" if self.missing[row] else str(self.vectors[row].tolist())
        return "" if np.isnan(self.floats[row]) else f"{self.floats[row]:.15g}"


def joined(columns: Sequence[Column]) -> Column:
    """Concatenate columns, keeping each form (numbers or text) that all of them have."""
    if columns[0].vectors is not None:
        vectors = np.concatenate([column.matrix for column in columns])
        return Column(columns[0].name, vectors=vectors, style=columns[0].style)
    numbers = [column.numbers for column in columns if column.numbers is not None]
    all_numbers = np.concatenate(numbers) if len(numbers) == len(columns) else None
    combined = replace(columns[0], numbers=all_numbers, zones=None, values_cache={})
    if any(column.codes is None for column in columns):
        return replace(combined, codes=None, values=())
    code_of_value: dict[str, int] = {}
    codes = []
    for column in columns:
        new_codes = [code_of_value.setdefault(value, len(code_of_value)) for value in column.values]
        codes.append(np.array([*new_codes, MISSING], np.int32).take(column.text_codes))
    return replace(combined, codes=np.concatenate(codes), values=list(code_of_value))
