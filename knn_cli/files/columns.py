"""A column's cells to its meaning: numbers, dates or text, and what is missing."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Literal

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints
from knn_cli.files.cells import Cells
from knn_cli.files.dates import is_date, read_dates
from knn_cli.files.numbers import Gaps, is_number, read_numbers
from knn_cli.frozen import frozen
from knn_cli.table import MISSING, Column, DateOrder, about_cell

# A column is numeric when this share of its filled cells is, or all of them but one.
_NUMERIC_SHARE = 0.9
# Up to this many values such as 0, 1, 2, 3+ are a category.
_MOST_GRADES = 20
# Distinct cells looked at to rule out numbers or dates without reading them all.
_GLANCE = 200


@frozen
class Want:
    """How a column is to be read."""

    # "any" takes what the cells are; "measure" is the same but counts dates in days. The others
    # know the kind: a cell that is not a "number" or "date" is then a problem.
    kind: Literal["any", "measure", "number", "date", "text"] = "any"
    keep_text: bool = False  # Keep the cells as typed even if they are plain numbers.
    date_order: DateOrder = ""


@dataclass
class Interpreter:
    """Reads one file's columns. What a batch shows of a column's style holds for the next."""

    source: str
    gaps: Gaps
    usual_mark: str | None
    marks: dict[str, str] = field(default_factory=dict)

    def of_numbers(self, name: str, numbers: Floats) -> Column:
        for code in self.gaps.numbers:
            numbers = np.where(numbers == code, np.nan, numbers)
        return Column(name, numbers)

    def of_cells(self, name: str, cells: Cells, want: Want, lines: Ints) -> Column:
        column = self._as_text(name, cells)
        if want.kind == "text":
            return column
        if want.kind != "number" and (want.kind == "date" or _mostly_dates(column)):
            column = replace(column, is_date=True)
            return column if want.kind == "any" else self._as_dates(column, want, lines)
        if want.kind != "number" and _mostly_words(column):
            return column
        return self._as_numbers(column, want, lines)

    def _as_text(self, name: str, cells: Cells) -> Column:
        distinct = Cells.of(list(map(str.strip, cells.values)))
        values, moved, words = distinct.values, distinct.codes, self.gaps.words
        if not words.isdisjoint(map(str.lower, values)):
            filled = np.array([value.lower() not in words for value in values])
            moved = np.where(filled, filled.cumsum(dtype=np.int32) - 1, MISSING).take(moved)
            values = list(compress(values, filled.tolist()))
        return Column(name, None, moved.take(cells.codes), values)

    def _as_numbers(self, column: Column, want: Want, lines: Ints) -> Column:
        values = column.values
        filled = np.array([v[-1].isdigit() or not self.gaps.among_numbers(v) for v in values], bool)
        places = np.flatnonzero(filled)
        mark = self.gaps.reading.decimal or self.marks.get(column.name)
        read = read_numbers([values[place] for place in places.tolist()], mark, self.usual_mark)
        unread = np.isnan(read.values)
        if want.kind != "number":
            counts = column.counts[places]
            n_words, n_numbers = counts[~read.numeric].sum(), counts[read.numeric].sum()
            if not n_numbers and len(values):
                return column
            if n_words > 1 and n_numbers < _NUMERIC_SHARE * (n_numbers + n_words):
                return column
            words = [values[place] for place in places[~read.numeric][:_MOST_GRADES].tolist()]
            if len(places) <= _MOST_GRADES and words and all(_is_grade(w, n_words) for w in words):
                return column
        if read.ambiguous is not None:
            complaint = (
                "is ambiguous: the mark could separate decimals or thousands. "
                "Name the decimal mark with --decimal . or --decimal ,"
            )
            return self._with_problem(column, places[[read.ambiguous]], lines, complaint)
        if (unread & ~read.numeric).any():
            advice = "" if want.kind == "number" else "; or use --categorical or --ignore"
            complaint = (
                "is not a number, but the column holds numbers. "
                f"Mend or remove that row, or add --na if the cell means missing{advice}."
            )
            return self._with_problem(column, places[unread & ~read.numeric], lines, complaint)
        if unread.any():
            complaint = (
                "has another unit or decimal mark than the rest of the column. "
                "Write them all one way; --decimal names the mark."
            )
            return self._with_problem(column, places[unread], lines, complaint)
        if read.mark:
            self.marks[column.name] = read.mark
        numbers = np.full(len(values) + 1, np.nan)
        numbers[places] = self.of_numbers(column.name, read.values).numbers
        each = numbers.take(column.text_codes)
        return replace(
            column, numbers=each, codes=np.where(np.isnan(each), MISSING, column.text_codes)
        )

    def _as_dates(self, column: Column, want: Want, lines: Ints) -> Column:
        days, order, ambiguous = read_dates(column.values, want.date_order)
        if ambiguous is not None:
            complaint = "is ambiguous: the day or the month could be first. Write it as 2024-12-31."
            return self._with_problem(column, np.array([ambiguous]), lines, complaint)
        if np.isnan(days).any():
            complaint = "is not a date like the rest. Mend it, or add --na if it means missing."
            return self._with_problem(column, np.flatnonzero(np.isnan(days)), lines, complaint)
        numbers = np.append(days, np.nan).take(column.text_codes)
        return replace(column, numbers=numbers, date_order=order)

    def _with_problem(self, column: Column, values: Ints, lines: Ints, complaint: str) -> Column:
        """Complain of the first row that holds one of these values."""
        bad: Bools = np.zeros(len(column.values) + 1, bool)
        bad[values] = True
        row = int(bad.take(column.text_codes).argmax())
        problem = about_cell(self.source, lines[row], column.name, column.text_of(row), complaint)
        return replace(column, problem=problem)


def _glance(column: Column) -> list[str]:
    """The filled cells of rows from all through the column."""
    codes = column.text_codes[~column.missing]
    return [column.values[code] for code in codes[:: len(codes) // _GLANCE + 1].tolist()]


def _mostly_words(column: Column) -> bool:
    cells = [cell for cell in _glance(column) if cell.strip("-.*–—")]
    numbers = {cell for cell in set(cells) if is_number(cell)}
    return len(cells) > 10 and sum(cell in numbers for cell in cells) < len(cells) / 4


def _mostly_dates(column: Column) -> bool:
    cells = _glance(column)
    dates = {cell for cell in set(cells) if is_date(cell)}
    return bool(dates) and sum(cell in dates for cell in cells) >= _NUMERIC_SHARE * len(cells)


def _is_grade(cell: str, n_such: int) -> bool:
    """A value such as 3+ or <10; not a spreadsheet's #DIV/0!, nor a lone "about 40"."""
    is_remark = n_such == 1 and any(map(str.isalpha, cell))
    return any(map(str.isdigit, cell)) and not cell.startswith("#") and not is_remark
