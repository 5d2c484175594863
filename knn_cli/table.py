"""Columns in original units, and the finding of a column by what a user calls it."""

import copy
import re
import unicodedata
import zlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, changes, code_counts, row_hashes, slices
from knn_cli.errors import KnnError, listed, quoted, suggestion
from knn_cli.plain_data import plain_data

# The code of a missing cell.
MISSING = -1

# Sources that are not files.
TYPED_ROWS = "--row"
FRAME = "the data frame"
_NAMES_WITHOUT_LINES = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq", ".arrow", ".feather")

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
    na_is_value: bool = False  # As it is among other two-letter codes.


@plain_data
class Column:
    """A column as numbers or vectors, as text, or as both."""

    name: str
    numbers: Floats | None = None  # (n_rows,) NaN where missing; a date counts in days
    codes: Ints | None = None  # (n_rows,) places in `values`, or MISSING
    values: Sequence[str] = ()  # Distinct cells, without outer spaces. Some may be unused.
    vectors: Floats | None = None  # (n_rows, length) NaN throughout where missing
    is_date: bool = False
    is_declared_number: bool = False  # By its file, so that it is no class however few its values.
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
        return np.array([*checksums, -1], float).take(self.text_codes)

    def text_of(self, row: int) -> str:
        """One cell, as typed if the text was kept."""
        if self.codes is not None:
            return "" if self.codes[row] == MISSING else self.values[self.codes[row]]
        if self.vectors is not None:
            return "" if self.missing[row] else str(self.vectors[row].tolist())
        return "" if np.isnan(self.floats[row]) else f"{self.floats[row]:.15g}"


@plain_data
class Table:
    source: str  # What messages call the file.
    columns: dict[str, Column]
    lines: Ints  # (n_rows,) where each row starts in the file
    taken: Ints | None = None  # `row_numbers`, unless they are 1, 2, ...

    @cached_property
    def row_numbers(self) -> Ints:
        """Each row's place among the file's rows of data, from 1."""
        return np.arange(1, len(self) + 1) if self.taken is None else self.taken

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def take(self, rows: Ints | slice) -> Self:
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return type(self)(self.source, columns, self.lines[rows], self.row_numbers[rows])

    def only(self, names: Iterable[str]) -> Self:
        return replace(self, columns={name: self.columns[name] for name in names})

    def check(self) -> None:
        """Refuse the table if a cell could not be read."""
        if bad := [column for column in self.columns.values() if column.problem]:
            raise KnnError(min(bad, key=lambda column: column.problem_line).problem)

    def error_at(self, row: int, name: str, complaint: str) -> KnnError:
        column = self[name]
        return KnnError(
            about_cell(self.source, self.lines[row], column.name, column.text_of(row), complaint)
        )


def about_cell(source: str, line: int, column: str, cell: str, complaint: str) -> str:
    has_rows = source == FRAME or source.lower().endswith(_NAMES_WITHOUT_LINES)
    place = f"{source}, {'row' if has_rows else 'line'} {line}"
    if source == TYPED_ROWS:
        place = f"--row {line}"
    return f"{place}, column {quoted(column)}: {quoted(cell)} {complaint}"


def joined(columns: Sequence[Column]) -> Column:
    """Columns end to end, in each form that all of them have."""
    if columns[0].vectors is not None:
        vectors = np.concatenate([column.matrix for column in columns])
        return Column(columns[0].name, vectors=vectors, style=columns[0].style)
    numbers = [column.numbers for column in columns if column.numbers is not None]
    all_numbers = np.concatenate(numbers) if len(numbers) == len(columns) else None
    whole = replace(columns[0], numbers=all_numbers, derived={})
    if any(column.codes is None for column in columns):
        return replace(whole, codes=None, values=())
    places: dict[str, int] = {}
    codes = []
    for column in columns:
        moved = [places.setdefault(value, len(places)) for value in column.values]
        codes.append(np.array([*moved, MISSING], np.int32).take(column.text_codes))
    return replace(whole, codes=np.concatenate(codes), values=list(places))


def folded(text: str) -> str:
    """Text without differences of letter case, Unicode form or outer spaces."""
    if text.isascii():
        return text.strip().lower()
    return unicodedata.normalize("NFKC", text).casefold().strip()


class Names:
    """A file's column names."""

    def __init__(self, source: str, names: Sequence[str]) -> None:
        self.source, self.all = source, list(names)
        self.position = {name: position for position, name in enumerate(names)}

    @cached_property
    def _by_fold(self) -> dict[str, list[str]]:
        by_fold: dict[str, list[str]] = {}
        for name in self.all:
            by_fold.setdefault(folded(name), []).append(name)
        return by_fold

    @cached_property
    def _has_number_labels(self) -> bool:
        """In a frame whose labels are numbers, a number is a label and never a position."""
        return self.source == FRAME and all(map(str.isdecimal, self.all))

    def named(self, wanted: str) -> str | None:
        """The column with this header, ignoring letter case where that is unambiguous."""
        if wanted.strip() in self.position:
            return wanted.strip()
        matches = self._by_fold.get(folded(wanted), [])
        if len(matches) > 1:
            raise KnnError(
                f"{self.source}: {quoted(wanted)} could be {listed(matches)}. Type it exactly."
            )
        return matches[0] if matches else None

    def lookup(self, wanted: str) -> str | None:
        """The column that a flag names: by header, by position from 1, or as first or last."""
        if (name := self.named(wanted)) is not None:
            return name
        word = folded(wanted)
        position = {"first": 1, "last": len(self.all)}.get(word)
        if position is None and word.isdecimal() and len(word) < 10 and not self._has_number_labels:
            position = int(word)
        return self.all[position - 1] if position and position <= len(self.all) else None

    def find(self, wanted: str, flag: str) -> str:
        if (name := self.lookup(wanted)) is None:
            raise self.not_found(wanted, flag)
        return name

    def matching(self, wanted: str, skipped: Collection[str | None] = ()) -> list[str]:
        """One column; or else those in a range such as a:f, or that fit a pattern such as e*.

        Ranges and patterns pass over the `skipped` columns.
        """
        if (name := self.lookup(wanted)) is not None:
            return [name]
        for colon in re.finditer(":", wanted):
            first, last = self.lookup(wanted[: colon.start()]), self.lookup(wanted[colon.end() :])
            if first is not None and last is not None:
                start, end = sorted([self.position[first], self.position[last]])
                return [name for name in self.all[start : end + 1] if name not in skipped]
        pattern = folded(wanted).replace("[", "[[]")  # Names hold brackets, as in "mass [kg]".
        return [n for n in self.all if n not in skipped and fnmatchcase(folded(n), pattern)]

    def find_all(
        self, wanted: Iterable[str], flag: str, skipped: Collection[str | None] = ()
    ) -> tuple[str, ...]:
        found: list[str] = []
        for each in wanted:
            if not (names := self.matching(each, skipped)):
                raise self.not_found(each, flag)
            found += names
        return tuple(dict.fromkeys(found))

    def not_found(self, wanted: str, flag: str) -> KnnError:
        return KnnError(
            f"{self.source} has no column {quoted(wanted)} (given to {flag})."
            f"{suggestion(wanted, self.all)} Its columns are {listed(self.all)}."
        )
