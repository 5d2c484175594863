"""Which spellings are one value, for categories and labels alike."""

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

# The code of a missing cell, where it must be told from an unseen value.
ABSENT = -2

# In a column of codes no longer than this, such as Aa and AA, letter case is meaning.
_SHORT_CODE = 2
_NUMBER = re.compile(r"[-+]?(?:\d{1,15}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?", re.ASCII)
_WHOLE = re.compile(r"[-+]?\d+(\.0*)?")
_PADDED = re.compile(r"[-+]?0\d")


def _number(text: str) -> float | None:
    return float(text) + 0.0 if _NUMBER.fullmatch(text) else None


def _key(text: str, folds: bool) -> str | float:
    """Equal for 1 and 1.0, and for Male and male; but a leading zero is part of a code."""
    if (number := _number(text)) is not None and not _PADDED.match(text):
        return number
    return folded(text) if folds else unicodedata.normalize("NFC", text)


def loose_key(text: str, folds: bool) -> str | float:
    """Also equal for what a spreadsheet changes between two files: 01 and 1, 1.5 and 1,5."""
    number = _number(text.replace(",", "."))
    return _key(text, folds) if number is None else number


def _folds(values: Sequence[str], case_sensitive: bool) -> bool:
    return not case_sensitive and any(len(value) > _SHORT_CODE for value in values)


@plain_data
class Categories:
    """A column's values in sorted order, each in its commonest spelling."""

    values: Sequence[str]
    case_sensitive: bool

    @classmethod
    def of(cls, column: Column, case_sensitive: bool) -> Categories:
        spellings = sorted((-n, v) for v, n in zip(column.values, column.counts.tolist()) if n)
        folds = _folds([value for _, value in spellings], case_sensitive)
        chosen: dict[str | float, str] = {}
        for _, value in spellings:
            # 3.1 and 3.10 may be versions or sections, but 1 and 1.0 are one number.
            is_decimal = _number(value) is not None and not _WHOLE.fullmatch(value)
            chosen.setdefault(value if is_decimal else _key(value, folds), value)
        values = sorted(chosen.values(), key=lambda value: unicodedata.normalize("NFC", value))
        if all(_number(value) is not None for value in values):
            values.sort(key=float)
        return cls(values, case_sensitive)

    def __len__(self) -> int:
        return len(self.values)

    def codes(self, column: Column) -> Ints:
        """Each cell's place in `values`, or UNSEEN or ABSENT."""
        places = [self.place(value) for value in column.values]
        codes: Ints = np.array([*places, ABSENT], np.int32)[column.text_codes]
        return codes

    def respelled(self, column: Column) -> list[tuple[str, str]]:
        """(cell, value) for the spellings that count as another; 1.0 for 1 goes without saying."""
        used = (value for value, count in zip(column.values, column.counts.tolist()) if count)
        others = ((v, self.place(v)) for v in used if v not in self._exact and _number(v) is None)
        return sorted((value, self.values[place]) for value, place in others if place != UNSEEN)

    def place(self, text: str) -> int:
        place = self._exact.get(text)
        if place is None:
            place = self._by_key.get(_key(text, self._folds))
        if place is None:
            place = self._by_loose_key.get(loose_key(text, self._folds_loosely), UNSEEN)
        return place

    @cached_property
    def _folds(self) -> bool:
        return _folds(self.values, self.case_sensitive)

    @cached_property
    def _folds_loosely(self) -> bool:
        """Short codes that are all in one case show that case is not what tells them apart."""
        text = "".join(self.values)
        one_case = text.isupper() or text.islower() or all(map(str.istitle, self.values))
        return self._folds or (one_case and not self.case_sensitive)

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {value: place for place, value in enumerate(self.values)}

    @cached_property
    def _by_key(self) -> dict[str | float, int]:
        return {_key(value, self._folds): place for value, place in self._exact.items()}

    @cached_property
    def _by_loose_key(self) -> dict[str | float, int]:
        places: dict[str | float, int] = {}
        for value, place in self._exact.items():
            key = loose_key(value, self._folds_loosely)
            places[key] = UNSEEN if key in places else place
        return places
