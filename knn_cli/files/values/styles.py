"""Settling how a column is written: its decimal mark, its unit and its order of day and month.

This is done once per file, before any row is used, so a cell means the same in every batch. The
evidence is, in order: the column's first rows, any later rows that were looked at, the file's
other columns, and the training file. A cell that does not fit the result is an error.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from knn_cli.files.values.dates import first_year_of, proven_order, swappable
from knn_cli.files.values.numbers import (
    MissingTokens,
    is_number,
    marked,
    plain_numbers,
    proven_mark,
    usual_unit,
)
from knn_cli.files.values.units import bare
from knn_cli.table.column import Style

# Numbers that survey and weather files use for "missing".
MISSING_CODES = (-999.0, -999.9, -999.99, -9999.0, -9999.9, -99999.0, -999999.0)
_REGIONS = {"EMEA", "APAC", "LATAM", "MEA", "MENA", "APJ", "ANZ", "EU", "EUW", "OCE", "ROW"}


class FileStyles:
    """Works out how a file's columns are written, from filled cells without outer spaces."""

    def __init__(
        self, first_cells: Mapping[str, Sequence[str]], given_mark: str | None, assumes_point: bool
    ) -> None:
        """Take `given_mark` from --decimal, and `assumes_point` from the `Reader`."""
        self.first_cells, self.assumes_point = first_cells, assumes_point
        self.settled: dict[str, Style] = {}  # It is empty unless the file is read against a model.
        self._given_mark, self._proven_marks = given_mark, _marks_proven_by(first_cells.values())

    @property
    def known_mark(self) -> str | None:
        """The decimal mark that was given, or else the only one that the file's columns prove."""
        return self._given_mark or (min(marks) if len(marks := self._proven_marks) == 1 else None)

    @property
    def mark(self) -> str:
        """The decimal mark that plain numbers are parsed with, and that output is written with."""
        if self.known_mark or self._proven_marks or self.assumes_point:
            return self.known_mark or "."
        return "," if {style.mark for style in self.settled.values()} - {None} == {","} else "."

    def prove_mark(self, later_columns: Iterable[Sequence[str]]) -> None:
        """Look for the file's decimal mark in later cells, if the first rows proved none."""
        if not self._proven_marks and not self._given_mark:
            self._proven_marks = _marks_proven_by(later_columns)

    def is_undecided(self, name: str, kind: str, training: Style | None) -> bool:
        """Return whether a cell in the first rows has two readings, and nothing yet says which."""
        first, training = self.first_cells[name], training or Style()
        if kind == "date":
            return bool(swappable(first)) and not (proven_order(first) or training.date_order)
        first = bare(first, training).cells if kind == "number" else ()
        return bool(marked(first)) and not (self._column_mark(first) or training.mark)

    def settle(self, name: str, kind: str, training: Style | None, later: Sequence[str]) -> None:
        """Fix the style of a column whose kind is known, before any of it is read."""
        style = training or Style()
        # Numbers that the file stores as numbers give no cells to judge by.
        has_evidence = later or self.first_cells[name] or self.known_mark or style.unit is None
        if kind == "number" and has_evidence:
            style = self.number_style(name, bare(later, style).cells, style)
        self.settled[name] = self.date_style(name, later, training) if kind == "date" else style

    def number_style(self, name: str, later: Sequence[str], known: Style) -> Style:
        """Return the `known` style with a decimal mark, and with a unit if it had None."""
        first = bare(self.first_cells[name], known).cells
        mark = self._column_mark(first, later) or known.mark
        mark = mark or _assumed_mark(later or first, self.assumes_point)
        unit = usual_unit(later or first) if known.unit is None else known.unit
        return replace(known, mark=mark, unit=unit)

    def date_style(self, name: str, later: Sequence[str], training: Style | None) -> Style:
        order = proven_order(self.first_cells[name]) or proven_order(later)
        style = training or Style(first_year=first_year_of(later))
        return replace(style, date_order=order or style.date_order)

    def for_output(self, name: str, cells: Sequence[str], gaps: MissingTokens) -> Style:
        """Return the style in which to read cells that are only copied to a typed format."""
        first, mark = self.first_cells[name], self.settled.get(name, Style()).mark
        if mark is None and (not first or is_number(first[0])):
            later = () if self._column_mark(first) else gaps.filled(cells)
            mark = self.number_style(name, later, Style()).mark
            # Where commas separate the cells, 1,2 is likelier to be a list than a number.
            if mark == "," and self.assumes_point and not self._given_mark:
                mark = "."
        return Style(mark, "")

    def _column_mark(self, first: Sequence[str], later: Sequence[str] = ()) -> str | None:
        return self._given_mark or proven_mark(first) or proven_mark(later) or self.known_mark


def _marks_proven_by(columns: Iterable[Sequence[str]]) -> set[str]:
    """Return the decimal marks that are proved by those of the columns that hold numbers."""
    marks: set[str] = set()
    for cells in columns:
        text = "".join(cells) if cells and is_number(cells[0]) else ""
        may_be_new = "," in text or ("." in text and "." not in marks)
        if may_be_new and (plain_numbers(cells, ".") is not None or all(map(is_number, cells))):
            marks.update(proven_mark(cells) or "")
    return marks


def _assumed_mark(cells: Sequence[str], assumes_point: bool) -> str | None:
    """Assume that 1.200 has a decimal point, unless a cell such as 950 suggests it means 1200."""
    unproven = [cell for cell in marked(cells) if is_number(cell)]
    if not unproven or any("," in cell for cell in unproven):
        return None
    hundreds = re.compile(r"\D*\d{3}\D*")
    return "." if assumes_point or not any(map(hundreds.fullmatch, cells)) else None


def far_missing_codes(low: float, high: float) -> list[float]:
    """Return the `MISSING_CODES` too far from a column's range, `low` to `high`, to be values."""
    # Where amounts can be negative, a code must lie farther out than the amounts are spread.
    reach = low - (high - low) if low < 0 else low
    return [c for c in MISSING_CODES if (low > c / 2 and reach > c) or high < c * 1.5]


def are_region_codes(cells: Iterable[str]) -> bool:
    """Return whether the cells name regions, so that NA would be North America or Namibia."""
    codes = list(islice(cells, 1000))
    are_countries = all(len(code) == 2 and code.isalpha() and code.isupper() for code in codes)
    return bool(codes) and (are_countries or not _REGIONS.isdisjoint(codes))


def fixed_digit_count(cells: Sequence[str]) -> int:
    """Return the cells' length if all are equally long runs of two digits or more, or else 0."""
    length = len(cells[0]) if cells else 0
    return length if length > 1 and all(len(c) == length and c.isdecimal() for c in cells) else 0
