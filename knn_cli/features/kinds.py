"""Infers a column's kind: number, category, date, free text, vector, identifier or empty."""

import re
import unicodedata
from typing import Literal

import numpy as np

from knn_cli.arrays import changes
from knn_cli.features.categories import Categories
from knn_cli.table.column import Column

Kind = Literal["number", "category", "date", "cycle", "text", "vector", "id", "empty"]

# A target of whole numbers is taken for classes only if it has at most this many values.
MAX_CLASSES = 20
# With fewer rows than this, one word among numbers is not evidence that the word is a mistake.
MIN_ROWS_TO_JUDGE = 4
# An identifier has at least this many distinct values for each filled cell.
_ID_DISTINCT_SHARE = 0.95
# A column with fewer rows than this is never taken for row numbers.
_MIN_ROWS_FOR_ROW_NUMBERS = 30
# Free text has more distinct values than the first of these, and at least the second for each
# filled cell.
_TEXT_MIN_VALUES = 20
_TEXT_DISTINCT_SHARE = 0.4
# Phrases have at least this many words on average.
_PHRASE_WORDS = 3

_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier"}
# Names of identifiers, with their words run together. The words that may come before "id" are
# listed, because paid, acid and humid end in "id" too.
_ID_NAME = re.compile(
    r"(row|record|serial|sr|sl|s)(no|num|number|names?)|row|index|idx|no|unnamed\d*|"
    r"(row|record|user|customer|client|passenger|patient|person|student|employee|member|account|"
    r"order|item|product|movie|sample|subject|case|loan|transaction|session|object)id"
)

# Names of real quantities that may run 1, 2, 3 down a file, just as row numbers do.
_QUANTITY_NAME = re.compile(
    r"(day|week|month|quarter|year|yr|hour|hr|minute|second|sec|ms|time|date|period|season|"
    r"age|step|epoch|iteration|generation|cycle|lag|duration|tenure|size|length|height|weight|"
    r"width|depth|distance|dose|count|amount|price|score|temp|temperature|speed|experience|"
    r"tag|woche|monat|jahr|zeit|alter|jour|semaine|mois|annee|dia|semana|mes|ano|edad)"
    r"(s|no|num|number|of\w+|step|stamp)?|t"
)


def words_in(name: str) -> list[str]:
    """Split a column's name into lower-case ASCII words: "userID_2" gives user, id and 2."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", plain)]


def is_named_like_id(name: str) -> bool:
    if not (words := words_in(name)):
        return name == "#"
    return bool({words[0], words[-1]} & _ID_WORDS or _ID_NAME.fullmatch("".join(words)))


def is_named_like_quantity(name: str) -> bool:
    return any(map(_QUANTITY_NAME.fullmatch, words_in(name)))


def kind_of(column: Column, unnamed: bool, case_sensitive: bool) -> Kind:
    """Infer a column's kind from its name and cells. `unnamed` says that it had no header."""
    n_filled = len(column.missing) - np.count_nonzero(column.missing)
    if not n_filled and not column.problem:
        return "empty"
    if column.declared in ("id", "category"):
        return column.declared
    if column.style.length:
        return "vector"
    could_be_id = unnamed or column.numbers is None or column.is_whole
    if (
        could_be_id
        and (unnamed or is_named_like_id(column.name))
        and column.n_distinct >= _ID_DISTINCT_SHARE * n_filled
    ):
        return "id"
    if column.is_date:
        return "date"
    if column.numbers is not None or column.problem:
        return "number"
    min_distinct = max(_TEXT_MIN_VALUES + 1, _TEXT_DISTINCT_SHARE * n_filled)
    # Merging spellings, such as "Red" and "red", may leave few enough values for a category. That
    # is slow, so it is not tried if nearly all the cells differ.
    if column.n_distinct >= min_distinct and (
        column.n_distinct >= 0.9 * n_filled
        or len(Categories.of(column, case_sensitive)) >= min_distinct
    ):
        return "text"
    return "category"


def holds_phrases(column: Column) -> bool:
    """Return whether a category's values are phrases, as the names of products are.

    The values must be many, or nearly all different, and several words long on average. If the user
    names such a column as a feature, it is compared as free text.
    """
    values, n_filled = column.used_values, int(np.count_nonzero(~column.missing))
    are_many = len(values) > _TEXT_MIN_VALUES or len(values) >= 0.9 * n_filled
    return are_many and sum(len(value.split()) for value in values) >= _PHRASE_WORDS * len(values)


def looks_like_row_numbers(column: Column) -> bool:
    """Return whether a column looks like row numbers, even if a split has removed some rows."""
    n_rows = len(column.missing)
    return (
        n_rows >= _MIN_ROWS_FOR_ROW_NUMBERS
        and column.is_whole
        and column.extremes[0] >= 0
        and n_rows - 1 <= column.extremes[1] <= 2 * n_rows
        and not is_named_like_quantity(column.name)
        and column.n_distinct == n_rows
    )


def could_be_classes(column: Column) -> bool:
    """Return whether a target might be classes, judging by what may be only its first rows."""
    if column.numbers is None:
        return True
    is_amount = column.declared == "number" or bool(column.style.clock)
    return not is_amount and column.is_whole and column.n_distinct <= MAX_CLASSES


def holds_classes(column: Column) -> bool:
    """Return whether a target holds classes rather than amounts.

    Text always does. Numbers do if they are whole and have few distinct values, and at least half
    of the rows share their value with another row.
    """
    if column.numbers is None:
        return True
    if not could_be_classes(column):
        return False
    # In sorted order, a value occurs only once if it differs from those on both sides.
    is_new = np.append(changes(column.sorted_numbers()), True)
    n_filled, n_single = len(is_new) - 1, np.count_nonzero(is_new[:-1] & is_new[1:])
    return bool(n_single <= n_filled / 2)
