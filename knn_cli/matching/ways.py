"""The ways in which a column can be compared, and the rules that choose one."""

import re
from dataclasses import replace
from typing import Literal

import numpy as np

from knn_cli.arrays import Ints, spaced
from knn_cli.features.encodings.trigrams import simplified
from knn_cli.features.kinds import is_named_like_quantity, words_in
from knn_cli.files.values.dates import date_text
from knn_cli.files.values.numbers_or_text import mostly
from knn_cli.table.cells import Cells
from knn_cli.table.column import MISSING, Column

type Way = Literal[
    "spelling", "digits", "category", "number", "date", "vector", "latitude", "longitude"
]

_MAX_CATEGORIES = 30
_SAMPLED_VALUES = 200
# Four digits or more, with the punctuation of a phone number or a date, but no decimal number.
_DIGITS = re.compile(r"(?!\d+\.\d+$)[+(]*(?:\d[ ()./-]*){4,}")
_NOT_A_DIGIT = re.compile(r"\D")
# The last word of a name such as home_phone, whose numbers name things and measure nothing.
_CODE_NAME = re.compile(
    r"\w*phone|tel|telefon\w*|mobile|fax|zip|\w*code|postal|plz|acct|account|iban|ssn|isbn|ean|upc|"
    r"sku|id|no|nr|number"
)
_BIRTHDAY_NAME = re.compile(r"dob|born|birth\w*|\w+birth|geb\w*|naissance|nacimiento|nascimento")
_EIGHT_DIGITS = 10**7  # A birthday may be written as 19801231.
# Whole numbers of one length are codes if they have this many digits, as phones do. Beside text
# four digits are enough, as in a postcode, if there are enough rows to rule out chance.
_LONG_CODE, _SHORT_CODE, _MIN_ROWS_FOR_SHORT_CODE = 9, 4, 50


def way_of_text(column: Column, is_alone: bool, is_categorical: bool) -> Way:
    """Choose for a column of text. `is_alone` says that no other column is compared."""
    values, n_filled = column.used_values, int(np.count_nonzero(~column.missing))
    if _are_digits(column):
        return "digits"
    if is_categorical or (column.declared == "category" and len(values) <= _MAX_CATEGORIES):
        return "category"
    if is_alone or len(values) > _MAX_CATEGORIES:
        return "spelling"
    # In a short file a person's name may well recur twice, but it then has several words.
    min_repeats = 4 if any(" " in value for value in values) else 2
    return "category" if 1 < len(values) <= n_filled / min_repeats else "spelling"


def way_of_numbers(column: Column, is_beside_text: bool) -> Way:
    """Choose for a column of numbers, dates or vectors, which may have a cell that is none."""
    words = [word for word in words_in(column.name) if word.isalpha()] or [""]
    if column.style.length:
        return "vector"
    is_birthday = any(map(_BIRTHDAY_NAME.fullmatch, words))
    if column.is_date:
        has_typos = bool(rows_with_odd_dates(column).size)
        return "digits" if is_beside_text and (is_birthday or has_typos) else "date"
    is_named_code = bool(_CODE_NAME.fullmatch(words[-1])) and words != ["number"]
    if column.problem:
        return "digits" if is_named_code else "spelling" if is_beside_text else "number"
    if not column.is_whole or column.extremes[0] < 0 or column.style.unit:
        return "number"
    if is_named_code or (is_beside_text and is_birthday and column.extremes[1] > _EIGHT_DIGITS):
        return "digits"
    if is_named_like_quantity(column.name):
        return "number"
    shortest, longest = (len(f"{extreme:.0f}") for extreme in column.extremes)
    may_be_short = is_beside_text and len(column.missing) >= _MIN_ROWS_FOR_SHORT_CODE
    is_code = shortest == longest >= (_SHORT_CODE if may_be_short else _LONG_CODE)
    return "digits" if is_code else "number"


def _are_digits(column: Column) -> bool:
    values = sorted(column.used_values)
    sample = [values[place] for place in spaced(len(values), _SAMPLED_VALUES).tolist()]
    return mostly(lambda value: bool(_DIGITS.fullmatch(value)), sample)


def rows_with_odd_dates(column: Column) -> Ints:
    """Return the rows of a column of dates that have digits, but no date that exists."""
    if column.codes is None or column.numbers is None or not column.missing.any():
        return np.empty(0, np.intp)
    has_digits = np.array([*(any(map(str.isdigit, value)) for value in column.values), False])
    return np.flatnonzero(column.missing & has_digits.take(column.codes))


def as_text(column: Column) -> Column:
    """Return the column as text. A date is written in ISO form, so that its spellings agree."""
    if column.numbers is None or (column.codes is not None and not column.is_date):
        return column.as_text()
    numbers, codes = np.unique(column.floats, return_inverse=True)
    write = date_text if column.is_date else "{:.16g}".format
    values = [write(number) for number in numbers[~np.isnan(numbers)].tolist()]
    # A date that does not exist, such as 31 June, stays as it was typed.
    typed = MISSING if column.codes is None else column.codes
    odd_codes = np.where(typed == MISSING, MISSING, typed + len(values))
    codes = np.where(column.missing, odd_codes, codes)
    return Column(column.name, codes=codes, values=[*values, *column.values])


def plain_text(column: Column, way: Way) -> Column:
    """Return the column's text without whatever this way of comparing ignores."""
    column = as_text(column)
    values = list(map(_digits_of, column.values)) if way == "digits" else simplified(column.values)
    return recoded(column, values)


def recoded(column: Column, new_values: list[str]) -> Column:
    """Replace a column's values. Those that become equal are merged, and an empty one is a gap."""
    # The empty text comes first, so that it gets the code 0, which then becomes MISSING.
    cells = Cells.of(["", *new_values])
    codes = cells.codes.take(column.text_codes + 1) + MISSING
    return replace(column, codes=codes, values=cells.values[1:], values_cache={})


def _digits_of(text: str) -> str:
    """Return a cell's digits. Leading zeros are dropped, since spreadsheets drop them too."""
    digits = _NOT_A_DIGIT.sub("", text)
    return digits.lstrip("0") or digits[:1]
