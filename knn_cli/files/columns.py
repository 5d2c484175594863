"""A column's cells to its meaning: numbers, dates or text, and what is missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Literal

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints
from knn_cli.errors import listed
from knn_cli.files import styles
from knn_cli.files.cells import Cells
from knn_cli.files.dates import is_date, read_dates
from knn_cli.files.numbers import MissingTokens, ReadNumbers, is_number, read_numbers
from knn_cli.files.styles import Evidence, FileMarks
from knn_cli.plain_data import plain_data
from knn_cli.table import MISSING, Column, Style, about_cell

# A column is numeric when this share of its filled cells is, or all of them but one.
_NUMERIC_SHARE = 0.9
# Up to this many values such as 0, 1, 2, 3+ are a category.
_MOST_GRADES = 20
# In a short column, this many distinct numbers are many if they seldom recur.
_LEAST_MANY = 8
# Distinct cells looked at to rule out numbers or dates without reading them all.
_GLANCE = 200

_MARK_NAMES = {".": "point", ",": "comma"}


@plain_data
class ColumnRequest:
    """How a column is to be read."""

    # "any" takes what the cells are; "measure" is the same but counts dates in days, and "target"
    # the same but keeps None as a label. The others know the kind: a cell that is not a "number"
    # or "date" is then a problem, and a "flag" may be 0/1 or a word.
    kind: Literal["any", "measure", "target", "number", "date", "flag", "text"] = "any"
    keep_text: bool = False  # Keep the cells as typed even if they are plain numbers.
    training: Style | None = None  # How the training file wrote it, if this is another file.


@dataclass
class Interpreter:
    """Reads one file's columns.

    A column that is in `settled` is read in that style, in batches of any size. Any other must be
    given whole, since all its rows are evidence of its kind and style.
    """

    source: str
    missing_tokens: MissingTokens
    marks: FileMarks
    first_cells: Mapping[str, Sequence[str]]  # The filled cells of each column's first rows.
    settled: dict[str, Style] = field(default_factory=dict)
    _codes_met: set[tuple[float, str]] = field(default_factory=set)

    @property
    def notes(self) -> list[str]:
        met = sorted(self._codes_met)
        return [
            f"{self.source}: took {code:g} for a missing value in "
            f"{listed((name for each, name in met if each == code), 8)}, since it lies far "
            "outside the other values; --no-default-na keeps it."
            for code in sorted({code for code, _ in met})
        ]

    def evidence(self, name: str, request: ColumnRequest, later: Sequence[str] = ()) -> Evidence:
        return Evidence(self.first_cells[name], later, request.training)

    def settle(self, name: str, request: ColumnRequest, later: Sequence[str] = ()) -> None:
        """Fix the style of a column whose kind is known, before any of it is read."""
        evidence = self.evidence(name, request, later)
        if request.kind == "number":
            self.settled[name] = styles.number_style(evidence, self.marks)
        elif request.kind == "date":
            self.settled[name] = styles.date_style(evidence)
        else:
            self.settled[name] = request.training or Style()

    def of_numbers(self, name: str, numbers: Floats) -> Column:
        """A column whose cells were all plain numbers."""
        style = self.settled.get(name) or Style(self.marks.given or self.marks.proven, "")
        column = self._without_codes(Column(name, numbers, style=style))
        if style.mark is None and name not in self.settled and not column.is_whole:
            return column.styled(mark=".")
        return column

    def of_cells(self, name: str, cells: Cells, request: ColumnRequest, lines: Ints) -> Column:
        # Numbered classes are read as text, but write their gaps as numbers do.
        was_numbers = request.training is not None and request.training.unit is not None
        is_numbered = request.kind == "flag" or (request.kind == "text" and was_numbers)
        column = self._as_text(name, cells, among_numbers=is_numbered)
        if request.kind in ("text", "flag"):
            return column
        if request.kind != "number" and (request.kind == "date" or self._mostly_dates(column)):
            column = replace(column, is_date=True)
            return (
                column
                if request.kind in ("any", "target")
                else self._as_dates(column, request, lines)
            )
        if request.kind != "number" and self._mostly_words(column):
            return column
        return self._as_numbers(column, request, lines)

    def _as_text(self, name: str, cells: Cells, among_numbers: bool) -> Column:
        distinct = Cells.of(list(map(str.strip, cells.values)))
        values, moved, words = distinct.values, distinct.codes, self.missing_tokens.words
        style = self.settled.get(name) or Style(
            na_is_value=styles.are_two_letter_codes(v for v in values if v.lower() not in words)
        )
        if among_numbers:
            codes = {f"{code:g}" for code in style.missing_codes}
            filled = [not (self.missing_tokens.among_numbers(v) or v in codes) for v in values]
        elif words.isdisjoint(map(str.lower, values)):
            return Column(name, None, moved.take(cells.codes), values, style=style)
        else:
            kept = (
                "NA" if style.na_is_value and "NA" not in self.missing_tokens.reading.na else None
            )
            filled = [value.lower() not in words or value == kept for value in values]
        moved = np.where(filled, np.cumsum(filled, dtype=np.int32) - 1, MISSING).take(moved)
        values = list(compress(values, filled))
        return Column(name, None, moved.take(cells.codes), values, style=style)

    def _filled_among_numbers(self, column: Column) -> tuple[Ints, list[str]]:
        """The places of the values that are not a way of writing "missing", and those values."""
        filled = [
            v[-1].isdigit() or not self.missing_tokens.among_numbers(v) for v in column.values
        ]
        return np.flatnonzero(filled), list(compress(column.values, filled))

    def _as_numbers(self, column: Column, request: ColumnRequest, lines: Ints) -> Column:
        places, cells = self._filled_among_numbers(column)
        style = self.settled.get(column.name) or styles.number_style(
            self.evidence(column.name, request, cells), self.marks
        )
        read = read_numbers(cells, style.mark)
        if request.kind != "number" and _is_text(column, request, places, cells, read.numeric):
            return column
        if complaints := self._about_numbers(read, cells, style, request):
            return self._with_problem(column, places, lines, complaints)
        numbers = np.full(len(column.values) + 1, np.nan)
        numbers[places] = read.values
        column = replace(column, numbers=numbers.take(column.text_codes), style=style)
        column = self._without_codes(column)
        return replace(column, codes=np.where(column.missing, MISSING, column.text_codes))

    def _about_numbers(
        self, read: ReadNumbers, cells: list[str], style: Style, request: ColumnRequest
    ) -> dict[str, Bools]:
        """Each complaint that there is, and the cells that it is about."""
        others = "the rest of the column" if request.training is None else "the training file"
        by_mark = others if request.training is None else "the first rows or the training file"
        advice = "" if request.kind == "number" else "; or use --categorical or --ignore"
        ambiguous = read.ambiguous
        if self.marks.assumes_point and ambiguous.any():
            ambiguous = ambiguous & ["," in cell for cell in cells]
        complaints = {
            "is not a number, but the column holds numbers. Mend or remove that row, or add --na "
            f"if the cell means missing{advice}.": ~read.numeric,
            "is ambiguous: the mark could separate decimals or thousands. Name the decimal mark "
            "with --decimal . or --decimal ,": ambiguous,
            f"has another unit or decimal mark than {by_mark}, where the mark is a "
            f"{_MARK_NAMES[style.mark or '.']}. Write them all one way; --decimal names the "
            "mark.": np.isnan(read.values),
        }
        unit = style.unit or ""
        if read.units or unit == "%":
            # US$ and $ are one sign.
            signs = np.array([each[-1:] for each in read.units] or [""] * len(cells), str)
            if unit == "%":
                complaint = f"has no % sign, but {others} has percentages. Write it with its %."
                complaints[complaint] = (signs != "%") & (read.values != 0)
            else:
                complaint = f"is a percentage, but {others} has no % signs. Write them one way."
                complaints[complaint] = signs == "%"
            if unit not in ("", "%"):
                complaint = f"is in another currency than {others}, which has {unit}."
                complaints[complaint] = (signs != unit[-1]) & (signs != "")
        return {complaint: bad for complaint, bad in complaints.items() if bad.any()}

    def _without_codes(self, column: Column) -> Column:
        """Numbers that mean missing become NaN: those given to --na, and far-off ones like −999."""
        column = column.without(self.missing_tokens.numbers)
        if self.missing_tokens.reading.no_default_na:
            return column
        may_hold_codes = column.extremes[0] <= max(styles.MISSING_CODES)
        if column.name not in self.settled:
            others = column.without(styles.MISSING_CODES) if may_hold_codes else column
            column = column.styled(missing_codes=styles.far_missing_codes(*others.extremes))
        if not may_hold_codes:
            return column
        met = [code for code in column.style.missing_codes if code in column.floats]
        self._codes_met.update((code, column.name) for code in met)
        return column.without(met)

    def _as_dates(self, column: Column, request: ColumnRequest, lines: Ints) -> Column:
        places, cells = self._filled_among_numbers(column)
        style = self.settled.get(column.name) or styles.date_style(
            self.evidence(column.name, request, cells)
        )
        days, ambiguous = read_dates(cells, style.date_order)
        if (unread := np.isnan(days)).any() or ambiguous.any():
            first = style.date_order.removesuffix("_first")
            others = (
                "the rest" if request.training is None else "the first rows or the training file"
            )
            swapped = np.array([bad and is_date(cell) for bad, cell in zip(unread, cells)])
            complaints = {
                "is ambiguous: the day or the month could be first. Write it as 2024-12-31.": (
                    ambiguous
                ),
                f"does not put the {first} first, unlike {others}. Write dates as 2024-12-31.": (
                    swapped
                ),
                "is not a date like the rest. Mend it, or add --na if it means missing.": unread,
            }
            return self._with_problem(column, places, lines, complaints)
        numbers = np.full(len(column.values) + 1, np.nan)
        numbers[places] = days
        return replace(column, numbers=numbers.take(column.text_codes), style=style)

    def _with_problem(
        self, column: Column, places: Ints, lines: Ints, complaints: Mapping[str, Bools]
    ) -> Column:
        """Complain of the first bad row. Each mask covers the column's values at `places`."""
        found = np.full(len(column.values) + 1, -1)
        for number, bad in reversed(list(enumerate(complaints.values()))):
            found[places[bad]] = number
        by_row = found.take(column.text_codes)
        row = int((by_row >= 0).argmax())
        complaint = list(complaints)[by_row[row]]
        problem = about_cell(self.source, lines[row], column.name, column.text_of(row), complaint)
        return replace(column, problem=problem, problem_line=int(lines[row]))

    def _glance(self, column: Column) -> list[str]:
        """The filled cells of rows from all through the column."""
        codes = column.text_codes[~column.missing]
        cells = [column.values[code] for code in codes[:: len(codes) // _GLANCE + 1].tolist()]
        missing_tokens = set(filter(self.missing_tokens.among_numbers, set(cells)))
        return [cell for cell in cells if cell not in missing_tokens]

    def _mostly_words(self, column: Column) -> bool:
        cells = self._glance(column)
        numbers = set(filter(is_number, set(cells)))
        return len(cells) > 10 and sum(cell in numbers for cell in cells) < len(cells) / 4

    def _mostly_dates(self, column: Column) -> bool:
        cells = self._glance(column)
        dates = set(filter(is_date, set(cells)))
        return bool(dates) and sum(cell in dates for cell in cells) >= _NUMERIC_SHARE * len(cells)


def _is_text(
    column: Column, request: ColumnRequest, places: Ints, cells: list[str], numeric: Bools
) -> bool:
    """Whether a column is categories or text, although some or all of its cells are numbers."""
    counts = column.counts[places]
    n_words, n_numbers = int(counts[~numeric].sum()), int(counts[numeric].sum())
    if not n_numbers:
        return bool(column.values)
    if styles.code_length(cells) and any(cell.startswith("0") for cell in cells):
        return True
    n_distinct = np.count_nonzero(numeric)
    has_many = n_distinct > _MOST_GRADES or n_distinct >= max(_LEAST_MANY, n_numbers / 2)
    if request.kind == "target" and not has_many and "none" in map(str.lower, column.values):
        return True
    if not n_words:
        return False
    words = list(compress(cells, (~numeric).tolist()))
    if len(cells) <= _MOST_GRADES and all(_is_grade(word, n_words) for word in words):
        return True
    if n_words == 1 or n_numbers >= _NUMERIC_SHARE * (n_numbers + n_words):
        return False
    if not has_many or n_numbers <= n_words:
        return True
    # Tickets such as "PC 17609" beside "113803" are mostly numbers, but name things.
    numbered = [word for word in words if _has_digit(word)]
    are_varied = len(cells) >= 0.4 * counts.sum() and len(numbered) > len(words) / 2
    return are_varied or sum(word[0].isupper() for word in numbered) > _MOST_GRADES


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _is_grade(cell: str, n_such: int) -> bool:
    """A value such as 3+ or <10; not a spreadsheet's #DIV/0!, nor a lone "about 40"."""
    is_remark = n_such == 1 and any(map(str.isalpha, cell))
    return _has_digit(cell) and not cell.startswith("#") and not is_remark
