"""What a column is: a number, a category, a date, free text, a vector, an identifier, or empty."""

import re
import unicodedata
from typing import Literal

import numpy as np

from knn_cli.arrays import changes
from knn_cli.features.categories import Categories
from knn_cli.table.column import Column

Kind = Literal["number", "category", "date", "cycle", "text", "vector", "id", "empty"]

MAX_CLASSES = 20
# In fewer rows, one word among numbers does not show that it is a stray.
MIN_ROWS_TO_JUDGE = 4
_ID_DISTINCT_SHARE = 0.95
_MIN_ROWS_TO_COUNT = 30
_TEXT_MIN_VALUES = 20
_TEXT_DISTINCT_SHARE = 0.4
_PHRASE_WORDS = 3

_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier"}
# Run together, since paid, acid and humid end in "id" too.
_ID_NAME = re.compile(
    r"(row|record|serial|sr|sl|s)(no|num|number|names?)|row|index|idx|no|unnamed\d*|"
    r"(row|record|user|customer|client|passenger|patient|person|student|employee|member|account|"
    r"order|item|product|movie|sample|subject|case|loan|transaction|session|object)id"
)

# Quantities that may well count 1, 2, 3 down a file.
_QUANTITY_NAME = re.compile(
    r"(day|week|month|quarter|year|yr|hour|hr|minute|second|sec|ms|time|date|period|season|"
    r"age|step|epoch|iteration|generation|cycle|lag|duration|tenure|size|length|height|weight|"
    r"width|depth|distance|dose|count|amount|price|score|temp|temperature|speed|experience|"
    r"tag|woche|monat|jahr|zeit|alter|jour|semaine|mois|annee|dia|semana|mes|ano|edad)"
    r"(s|no|num|number|of\w+|step|stamp)?|t"
)


def _words_in(name: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", plain)]


def is_named_like_id(name: str) -> bool:
    if not (words := _words_in(name)):
        return name == "#"
    return bool({words[0], words[-1]} & _ID_WORDS or _ID_NAME.fullmatch("".join(words)))


def kind_of(column: Column, unnamed: bool, case_sensitive: bool) -> Kind:
    """The kind that a column shows by itself."""
    n_filled = len(column.missing) - np.count_nonzero(column.missing)
    if not n_filled and not column.problem:
        return "empty"
    if column.declared in ("id", "category"):
        return column.declared
    if column.style.length:
        return "vector"
    could_name_rows = unnamed or column.numbers is None or column.is_whole
    if (
        could_name_rows
        and (unnamed or is_named_like_id(column.name))
        and column.n_distinct >= _ID_DISTINCT_SHARE * n_filled
    ):
        return "id"
    if column.is_date:
        return "date"
    if column.numbers is not None or column.problem:
        return "number"
    least = max(_TEXT_MIN_VALUES + 1, _TEXT_DISTINCT_SHARE * n_filled)
    if column.n_distinct >= least and (
        column.n_distinct >= 0.9 * n_filled or len(Categories.of(column, case_sensitive)) >= least
    ):
        return "text"
    return "category"


def is_phrases(column: Column) -> bool:
    """Whether a category's values are many, or nearly all different, and several words long, as
    the names of products are. Named as a feature, it is then compared as free text."""
    values, n_filled = column.used_values, int(np.count_nonzero(~column.missing))
    are_many = len(values) > _TEXT_MIN_VALUES or len(values) >= 0.9 * n_filled
    return are_many and sum(len(value.split()) for value in values) >= _PHRASE_WORDS * len(values)


def counts_rows(column: Column) -> bool:
    """Whether a column looks like row numbers, even those left after a split."""
    n_rows = len(column.missing)
    return (
        n_rows >= _MIN_ROWS_TO_COUNT
        and column.is_whole
        and column.extremes[0] >= 0
        and n_rows - 1 <= column.extremes[1] <= 2 * n_rows
        and not any(map(_QUANTITY_NAME.fullmatch, _words_in(column.name)))
        and column.n_distinct == n_rows
    )


def could_be_classes(column: Column) -> bool:
    """Whether a target that starts like this might turn out to be a class."""
    if column.numbers is None:
        return True
    is_amount = column.declared == "number" or bool(column.style.clock)
    return not is_amount and column.is_whole and column.n_distinct <= MAX_CLASSES


def is_classes(column: Column) -> bool:
    """Text, or a few whole numbers of which most rows' value occurs again."""
    if column.numbers is None or not could_be_classes(column):
        return column.numbers is None
    new = np.append(changes(column.sorted_numbers()), True)
    return bool(np.count_nonzero(new[:-1] & new[1:]) <= (len(new) - 1) / 2)
