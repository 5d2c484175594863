"""Settling how a column is written: its decimal mark, its unit and its order of day and month.

This is done once a file, before any row is used, so a cell means the same in every batch. The
evidence is, in order: the column's first rows, any later rows that were looked at, the file's
other columns, and the training file. A cell that does not fit the result is an error.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from knn_cli.files.values.dates import first_year_of, proven_order
from knn_cli.files.values.numbers import is_number, marked, plain_numbers, proven_mark, usual_unit
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Style

# Numbers that survey and weather files use for "missing".
MISSING_CODES = (-999.0, -999.9, -999.99, -9999.0, -9999.9, -99999.0, -999999.0)
_REGIONS = {"EMEA", "APAC", "LATAM", "MEA", "MENA", "APJ", "ANZ", "EU", "EUW", "OCE", "ROW"}


@plain_data
class Evidence:
    """What shows a column's style. The cells are filled, and without outer spaces."""

    first: Sequence[str]
    later: Sequence[str] = ()
    training: Style | None = None  # None if this is the training file.


@plain_data
class FileMarks:
    """What holds for the decimal marks of all a file's columns."""

    given: str | None  # By --decimal.
    proven: str | None
    # Programs write a point, so it is assumed unless semicolons or tabs hint at a spreadsheet.
    assumes_point: bool


def marks_proven_by(columns: Iterable[Sequence[str]]) -> set[str]:
    """The decimal marks that the columns of numbers among these prove."""
    marks: set[str] = set()
    for cells in columns:
        text = "".join(cells) if cells and is_number(cells[0]) else ""
        if ("," in text or ("." in text and "." not in marks)) and _are_numbers(cells):
            marks.update(proven_mark(cells) or "")
    return marks


def _are_numbers(cells: Sequence[str]) -> bool:
    return plain_numbers(cells, ".") is not None or all(map(is_number, set(cells)))


def only_mark(marks: set[str]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None


def number_style(evidence: Evidence, file: FileMarks) -> Style:
    training, cells = evidence.training or Style(), evidence.later or evidence.first
    mark = known_mark(evidence, file) or _assumed_mark(cells, file)
    unit = usual_unit(cells) if training.unit is None else training.unit
    return replace(training, mark=mark, unit=unit)


def date_style(evidence: Evidence) -> Style:
    order = proven_order(evidence.first) or proven_order(evidence.later)
    style = evidence.training or Style(first_year=first_year_of(evidence.later))
    return replace(style, date_order=order or style.date_order)


def known_mark(evidence: Evidence, file: FileMarks) -> str | None:
    own = file.given or proven_mark(evidence.first) or proven_mark(evidence.later)
    return own or file.proven or (evidence.training or Style()).mark


def _assumed_mark(cells: Sequence[str], file: FileMarks) -> str | None:
    """A point for cells such as 1.200, unless one such as 950 suggests that it groups thousands."""
    unproven = [cell for cell in marked(cells) if is_number(cell)]
    if not unproven or any("," in cell for cell in unproven):
        return None
    if file.assumes_point:
        return "."
    return None if any(map(re.compile(r"\D*\d{3}\D*").fullmatch, cells)) else "."


def far_missing_codes(low: float, high: float) -> list[float]:
    """The codes so far outside a column's other values that they cannot be among them."""
    # Where amounts can be negative, a code must lie farther out than the amounts are spread.
    reach = low - (high - low) if low < 0 else low
    return [c for c in MISSING_CODES if (low > c / 2 and reach > c) or high < c * 1.5]


def are_region_codes(cells: Iterable[str]) -> bool:
    """Whether NA would be one more code, as it is for North America or Namibia."""
    codes = list(islice(cells, 1000))
    are_countries = all(len(code) == 2 and code.isalpha() and code.isupper() for code in codes)
    return bool(codes) and (are_countries or not _REGIONS.isdisjoint(codes))


def code_length(cells: Sequence[str]) -> int:
    """How many digits every cell has, if they all have the same number and nothing else; or 0."""
    length = len(cells[0]) if cells else 0
    return length if length > 1 and all(len(c) == length and c.isdecimal() for c in cells) else 0
