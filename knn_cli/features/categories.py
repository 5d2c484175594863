"""Decides which spellings count as one value, both for categories and for class labels.

A cell is matched to a known value in up to three steps: by its exact text, then by `_key`, which
equates "Male" with "male", and last by `loose_key`, which also equates 01 with 1.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.plain_data import plain_data
from knn_cli.search.points import UNSEEN
from knn_cli.table.column import Column
from knn_cli.table.names import folded

# The code of a gap, where that must differ from UNSEEN, the code of a value that training lacked.
ABSENT = -2

# If no value in a column is longer than this, letter case matters, as in the genotypes Aa and AA.
_MAX_SHORT_LENGTH = 2
_NUMBER = re.compile(r"[-+]?(?:\d{1,15}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?", re.ASCII)
_WHOLE = re.compile(r"[-+]?\d+(\.0*)?")
_LEADING_ZERO = re.compile(r"[-+]?0\d")


def _parse_number(text: str) -> float | None:
    return float(text) + 0.0 if _NUMBER.fullmatch(text) else None  # Adding 0.0 turns −0 into 0.


def _key(text: str, folds: bool) -> str | float:
    """Return a key that is equal for 1 and 1.0 and, if `folds`, for "Male" and "male".

    A leading zero is significant, as it is in a postcode, so 01 and 1 have different keys.
    """
    if (number := _parse_number(text)) is not None and not _LEADING_ZERO.match(text):
        return number
    return folded(text) if folds else unicodedata.normalize("NFC", text)


def loose_key(text: str, folds: bool) -> str | float:
    """Return a key like `_key`'s that is also equal for 01 and 1, and for 1.5 and 1,5.

    A spreadsheet may make such changes between one file and another. `folds` says whether to ignore
    letter case.
    """
    number = _parse_number(text.replace(",", "."))
    return _key(text, folds) if number is None else number


def _ignores_case(values: Sequence[str], case_sensitive: bool) -> bool:
    return not case_sensitive and any(len(value) > _MAX_SHORT_LENGTH for value in values)


@plain_data
class Categories:
    """A column's distinct values in sorted order, each in its commonest spelling."""

    values: Sequence[str]
    case_sensitive: bool

    @classmethod
    def of(cls, column: Column, case_sensitive: bool) -> Categories:
        # The commonest spelling comes first, and so is the one that is chosen for its key.
        counted = zip(column.values, column.counts.tolist())
        spellings = sorted((-count, value) for value, count in counted if count)
        folds = _ignores_case([value for _, value in spellings], case_sensitive)
        chosen: dict[str | float, str] = {}
        for _, value in spellings:
            # 1 and 1.0 are merged. 3.1 and 3.10 are not, since they may be versions or sections.
            is_decimal = _parse_number(value) is not None and not _WHOLE.fullmatch(value)
            chosen.setdefault(value if is_decimal else _key(value, folds), value)
        values = sorted(chosen.values(), key=lambda value: unicodedata.normalize("NFC", value))
        if all(_parse_number(value) is not None for value in values):
            values.sort(key=float)
        return cls(values, case_sensitive)

    def __len__(self) -> int:
        return len(self.values)

    def codes(self, column: Column) -> Ints:
        """Return each cell's index in `values`: UNSEEN if it has none, and ABSENT for a gap."""
        places = [self.place(value) for value in column.values]
        codes: Ints = np.array([*places, ABSENT], np.int32)[column.text_codes]
        return codes

    def respelled(self, column: Column) -> list[tuple[str, str]]:
        """Return sorted pairs of (spelling, value) for the cells that match a value inexactly.

        Numbers are left out, because a user need not be told that 1.0 counts as 1.
        """
        used = (cell for cell, count in zip(column.values, column.counts.tolist()) if count)
        inexact = (
            (cell, self.place(cell))
            for cell in used
            if cell not in self._by_text and _parse_number(cell) is None
        )
        return sorted((cell, self.values[place]) for cell, place in inexact if place != UNSEEN)

    def place(self, text: str) -> int:
        """Return the index in `values` of the value that this text spells, or UNSEEN."""
        place = self._by_text.get(text)
        if place is None:
            place = self._by_key.get(_key(text, self._folds_case))
        if place is None:
            place = self._by_loose_key.get(loose_key(text, self._folds_case_loosely), UNSEEN)
        return place

    @cached_property
    def _folds_case(self) -> bool:
        return _ignores_case(self.values, self.case_sensitive)

    @cached_property
    def _folds_case_loosely(self) -> bool:
        """Return whether the last step of matching ignores letter case.

        It can do so even for short values if all are in the same case, as M and F are, because case
        is then not what tells them apart.
        """
        text = "".join(self.values)
        one_case = text.isupper() or text.islower() or all(map(str.istitle, self.values))
        return self._folds_case or (one_case and not self.case_sensitive)

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {value: place for place, value in enumerate(self.values)}

    @cached_property
    def _by_key(self) -> dict[str | float, int]:
        return {_key(value, self._folds_case): place for value, place in self._by_text.items()}

    @cached_property
    def _by_loose_key(self) -> dict[str | float, int]:
        places: dict[str | float, int] = {}
        for value, place in self._by_text.items():
            key = loose_key(value, self._folds_case_loosely)
            # A key that two values share is ambiguous, so it matches neither.
            places[key] = UNSEEN if key in places else place
        return places
