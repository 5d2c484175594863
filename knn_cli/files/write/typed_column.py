"""Choosing the type of a column of output, for a typed file or a data frame."""

import re
from dataclasses import field
from itertools import compress
from typing import Any

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.files.values.dates import seconds_since_1970
from knn_cli.files.values.number_text import as_written
from knn_cli.files.values.numbers import MissingTokens, read_numbers
from knn_cli.files.values.stored_values import of_numbers, of_seconds, of_written, one_per_row
from knn_cli.plain_data import plain_data
from knn_cli.table.cells import Cells
from knn_cli.table.column import Style
from knn_cli.table.stored import (
    CLOCK_TYPES,
    NUMBER_TYPES,
    TEXT_TYPES,
    CellType,
    Stored,
)

# In a column with at most this many distinct values, the word None is a label and not a gap.
_MAX_LABELS = 20
# A cell with a leading zero or plus, or more digits than a float holds, is kept as text.
_DIGITS = r"-?(?!0\d|\d{16})\d"
_DAY = r"[1-9]\d{3}-\d\d-\d\d"
_PATTERNS: dict[CellType, str] = {
    "whole": _DIGITS + r"++",
    "number": rf"(?:{_DIGITS}|-?[.,]\d)[\d.,]*+(?:[eE][-+]\d+|(?<=[.,]\d)[eE]\d+|e\d+)?",
    "boolean": r"TRUE|FALSE|True|False|true|false",
    "date": _DAY,
    "datetime": _DAY + r"(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?",
}


@plain_data
class TypedColumn:
    """One column of one part, with the narrowest type that fits those cells."""

    type: CellType
    # (n_rows,) in the units of `Stored.numbers`. Text and Arrow arrays have no numbers.
    numbers: Floats = field(default_factory=lambda: np.empty(0))
    cells: Cells | None = None  # The text. It is None if it can be printed from the numbers.
    # The type that the input stored the numbers as. A sheet keeps it even in a column with words.
    stored_type: CellType | None = None
    arrow: Any = None  # The cells as an Arrow array, if they came from one.
    metadata: Any = None  # The metadata of that array's field.

    def as_cells(self) -> Cells:
        if self.cells is not None:
            return self.cells
        if self.type in NUMBER_TYPES:
            return one_per_row(of_numbers(self.numbers))
        return one_per_row(of_seconds(self.type, self.numbers))


def typed_column(column: Floats | Cells, gaps: MissingTokens) -> TypedColumn:
    """Return a column of output under the narrowest type that fits all its cells."""
    if not isinstance(column, Cells):
        if column.dtype.kind == "f":
            return TypedColumn("number", as_written(column))
        return TypedColumn("whole", column.astype(np.float64))
    # A short list of values is kept whole, so that labels get the same type in every part.
    column = column.compact() if len(column.values) > 1000 else column
    if isinstance(column.values, Stored):
        return _of_stored(column.codes, column.values, gaps)
    cells, style = Cells(column.codes, column.values), column.style or Style()
    if style.stored_as in CLOCK_TYPES:
        stored = of_written(cells.values, style.stored_as)
        return _of_stored(cells.codes, stored, gaps)
    if style.stored_as:
        kind: CellType = "category" if style.stored_as == "category" else "text"
        return TypedColumn(kind, cells=cells)
    # Labels are kept as typed. A word such as NA is a gap only in what may be amounts.
    are_labels = style.unit is None
    has_none = len(cells.values) <= _MAX_LABELS and "None" in cells.values
    is_filled = gaps.are_filled(cells.values)
    if are_labels or has_none:
        is_filled = list(map(bool, cells.values))
    if not (filled := list(map(str.strip, compress(cells.values, is_filled)))):
        return TypedColumn("empty", np.full(len(cells.codes), np.nan), cells)
    kind, values = _values_of(filled, style)
    if values is None:
        return TypedColumn("text", cells=cells)
    numbers = np.full(len(cells.values) + 1, np.nan)
    numbers[np.flatnonzero(is_filled)] = values
    return TypedColumn(kind, numbers.take(cells.codes), cells)


def _of_stored(codes: Ints, stored: Stored, gaps: MissingTokens) -> TypedColumn:
    has_zones = stored.zones is not None and bool(np.nan_to_num(stored.zones).any())
    if stored.type in (*TEXT_TYPES, "vector") or has_zones:  # A sheet has no time zones.
        kind: CellType = "category" if stored.type == "category" else "text"
        return TypedColumn(kind, cells=Cells(codes, stored.texts))
    words = stored.print_at(np.flatnonzero(stored.is_text))
    kind = "text" if any(gaps.are_filled(words)) else stored.type
    cells = Cells(codes, stored.texts) if words or kind in ("boolean", "empty") else None
    return TypedColumn(kind, np.append(stored.numbers, np.nan).take(codes), cells, stored.type)


def _values_of(filled: list[str], style: Style) -> tuple[CellType, Floats | None]:
    """Return the first type that fits all the cells, and their values, or None to keep the text."""
    text = "\0".join([*filled, ""])
    fitting = (k for k, p in _PATTERNS.items() if re.fullmatch(f"(?:(?:{p})\0)++", text, re.ASCII))
    kind: CellType = next(fitting, "text")
    if kind == "boolean":
        return kind, np.array([cell.lower() == "true" for cell in filled], float)
    if kind in NUMBER_TYPES:
        read = read_numbers(filled, style.mark)
        if style.unit is None:  # A label is a number only if it can be written back as it was.
            is_safe = [str(number).removesuffix(".0") for number in read.values.tolist()] == filled
        else:
            is_safe = not ((np.isnan(read.values) | read.ambiguous).any() or _are_versions(filled))
        return kind, read.values if is_safe else None
    try:
        return kind, None if kind == "text" else seconds_since_1970(filled)
    except ValueError:  # Such as the 30th of February.
        return kind, None


def _are_versions(cells: list[str]) -> bool:
    """Return whether the cells have a pair like 1.1 and 1.10, and no sure amount such as 1.05."""
    is_possible = not re.search(r"\.0\d", "\0".join(cells))
    return is_possible and not set(cells).isdisjoint(f"{cell}0" for cell in cells if "." in cell)
