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
class Style:
    """How a column's cells are written. It is settled once a file, and a model remembers it."""

    mark: str | None = None  # The decimal mark, if anything has shown it.
    unit: str | None = None  # Such as %, $ or bhp, or empty for none; None if it is not known.
    has_multipliers: bool = False  # Whether a K, M or B without a currency multiplies a number.
    length: int = 0  # How many numbers a cell holds, if it is a vector.
    date_order: DateOrder = ""
    missing_codes: Sequence[float] = ()  # Numbers such as −999 that mean missing in this column.
    na_is_value: bool = False  # As it is among other codes of regions.
    clock: str = ""  # For durations, which are in seconds: whether 17:07 is "h:mm" or "m:ss".
    first_year: int = 1969  # A two-digit year lies in the hundred years from this one.
    has_short_dates: bool = False  # Whether its dates are months, or digits such as 20241231.
    stored_as: str = ""  # Its type, if its file stores it as text, a category or a time.


@plain_data
class Column:
    """A column as numbers or vectors, as text, or as both."""

    name: str
    numbers: Floats | None = None  # (n_rows,) NaN where missing; a date counts in days
    codes: Ints | None = None  # (n_rows,) places in `values`, or MISSING
    values: Sequence[str] = ()  # Distinct cells, without outer spaces. Some may be unused.
    vectors: Floats | None = None  # (n_rows, length) NaN throughout where missing
    is_date: bool = False
    zones: Floats | None = None  # (n_rows,) how many days each date's clock is ahead of UTC
    # What its file says that it is. A declared number is no class, however few its values.
    declared: Literal["", "number", "category", "id"] = ""
    style: Style = Style()
    # Why the column cannot be read as the numbers that it mostly holds; an error if it is used.
    problem: str | None = None
    problem_line: int = 0
    # Whatever has been worked out from `values` alone, and so holds for any subset of the rows.
    derived: dict[str, Any] = field(default_factory=dict)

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
        """Whether it is text alone."""
        return self.numbers is None and self.vectors is None

    def as_numbers(self) -> Self:
        return self if self.codes is None else replace(self, codes=None, values=())

    @property
    def used_values(self) -> list[str]:
        return [self.values[place] for place in np.flatnonzero(self.counts).tolist()]

    def filled(self, number: float) -> Floats:
        """The numbers, with this one in the gaps."""
        return np.where(self.missing, number, self.floats) if self.missing.any() else self.floats

    def styled(self, **changes: Any) -> Self:
        """The same cells, with more known of their style. What was worked out from them is kept."""
        column = copy.copy(self)
        vars(column)["style"] = replace(self.style, **changes)
        return column

    def without(self, numbers: Sequence[float]) -> Self:
        """With these numbers missing."""
        if not numbers or self.numbers is None:
            return self
        return replace(self, numbers=np.where(np.isin(self.floats, numbers), np.nan, self.floats))

    @cached_property
    def missing(self) -> Bools:
        return np.equal(self.text_codes, MISSING) if self.is_text else np.isnan(self.matrix[:, 0])

    @property
    def matrix(self) -> Floats:
        """The vectors, or the numbers as one column."""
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
        """How often each of `values` occurs."""
        return code_counts(self.text_codes, len(self.values))

    def sorted_numbers(self) -> Floats:
        """The filled cells in order. Sums over these do not depend on the order of the rows."""
        ordered = np.sort(self.floats)
        return ordered[: ordered.searchsorted(np.nan)]

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The lowest and the highest number; NaN if there is none."""
        low, high = (
            each.reduce(self.matrix.ravel(), initial=np.nan) for each in (np.fmin, np.fmax)
        )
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
        parts = () if self.numbers is None else (self.numbers[:64], self.numbers)
        return bool(parts) and not any((np.floor(part) < part).any() for part in parts)

    def content(self) -> Floats:
        """A number for each cell, the same however its value is spelled and wherever it stands."""
        if self.numbers is not None:
            return self.filled(np.inf)
        if self.vectors is not None:
            strips = (self.vectors[s] + 0.0 for s in slices(len(self.vectors), 256))
            hashes = np.concatenate([row_hashes(strip.view(np.uint64)) for strip in strips])
            return np.array(hashes >> np.uint64(11), float)
        checksums = [zlib.crc32(folded(value).encode(errors="replace")) for value in self.values]
        return np.asarray(np.array([*checksums, -1], float).take(self.text_codes))

    def text_of(self, row: int) -> str:
        """One cell, as typed if the text was kept."""
        if self.codes is not None:
            return "" if self.codes[row] == MISSING else self.values[self.codes[row]]
        if self.vectors is not None:
            return "" if self.missing[row] else str(self.vectors[row].tolist())
        return "" if np.isnan(self.floats[row]) else f"{self.floats[row]:.15g}"


def joined(columns: Sequence[Column]) -> Column:
    """Columns end to end, in each form that all of them have."""
    if columns[0].vectors is not None:
        vectors = np.concatenate([column.matrix for column in columns])
        return Column(columns[0].name, vectors=vectors, style=columns[0].style)
    numbers = [column.numbers for column in columns if column.numbers is not None]
    all_numbers = np.concatenate(numbers) if len(numbers) == len(columns) else None
    whole = replace(columns[0], numbers=all_numbers, zones=None, derived={})
    if any(column.codes is None for column in columns):
        return replace(whole, codes=None, values=())
    places: dict[str, int] = {}
    codes = []
    for column in columns:
        moved = [places.setdefault(value, len(places)) for value in column.values]
        codes.append(np.array([*moved, MISSING], np.int32).take(column.text_codes))
    return replace(whole, codes=np.concatenate(codes), values=list(places))
