"""A column of text, held as its distinct cells."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, count
from typing import Any

import numpy as np

from knn_cli.arrays import Floats, Ints, code_counts
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Style
from knn_cli.table.stored import NUMBER_TYPES, Stored


def numbering() -> dict[str, int]:
    """Gives each key a number when it is first looked up."""
    return defaultdict(count().__next__)


@plain_data
class Cells:
    """A column's text: row i holds values[codes[i]], or nothing if its code is −1.

    A value may be listed more than once. The values are `Stored` if their file gave them a type.
    """

    codes: Ints
    values: Sequence[str]
    # For values that many batches share: what has been worked out from them, so it is done once.
    shared: dict[Any, Any] | None = None
    style: Style | None = None  # How their own file wrote them, if they go into another's output.

    @classmethod
    def of(cls, cells: Sequence[str]) -> Cells:
        codes = numbering()
        return cls(np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)), list(codes))

    @classmethod
    def end_to_end(cls, parts: Sequence[Cells]) -> Cells:
        """Parts with no code of −1. A value that several hold is listed for each."""
        if len(parts) == 1:
            return parts[0]
        starts = accumulate((len(part.values) for part in parts), initial=0)
        codes, end = np.empty(sum(len(part.codes) for part in parts), np.int32), 0
        for part, start in zip(parts, starts):
            end += len(part.codes)
            np.add(part.codes, start, out=codes[end - len(part.codes) : end])
        if len(stored := [p.values for p in parts if isinstance(p.values, Stored)]) == len(parts):
            return cls(codes, Stored.joined(stored))
        return cls(codes, [value for part in parts for value in part.values])

    def each(self, convert: Callable[[str], Any]) -> Any:
        """An array with the converted text of every row, in which a missing cell is empty."""
        return np.array([*map(convert, self.values), convert("")], object).take(self.codes)

    def cached[T](self, key: Any, work: Callable[[Sequence[str]], T]) -> T:
        results = {} if self.shared is None else self.shared
        if key not in results:
            results[key] = work(self.values)
        result: T = results[key]
        return result

    @property
    def stored_type(self) -> str:
        """It is empty if the file stores only text, as a CSV file does."""
        return self.values.type if isinstance(self.values, Stored) else ""

    def stored_numbers(self) -> Floats | None:
        """Each row's number, if the values are all stored as numbers."""
        stored = self.values
        if (
            not isinstance(stored, Stored)
            or stored.type not in NUMBER_TYPES
            or stored.is_text.any()
        ):
            return None
        return stored.numbers.take(self.codes)

    def for_writing(self) -> Cells:
        return self.compact().distinct() if self.shared is None else self

    def compact(self) -> Cells:
        """The same cells, without the values that none of them holds."""
        used = np.flatnonzero(code_counts(self.codes, len(self.values)))
        if len(used) == len(self.values):
            return self
        moved = np.full(len(self.values) + 1, -1, np.int32)
        moved[used] = np.arange(len(used))
        if isinstance(self.values, Stored):
            return Cells(moved.take(self.codes), self.values.take(used))
        values = list(map(self.values.__getitem__, used.tolist()))
        return Cells(moved.take(self.codes), values, style=self.style)

    def distinct(self) -> Cells:
        """The same cells, with each stored number listed once, so that it is printed only once."""
        stored = self.values
        if (
            not isinstance(stored, Stored)
            or stored.type not in (*NUMBER_TYPES, "date")
            or stored.is_text.any()
        ):
            return self
        if stored.has_more_digits:
            return self
        _, first, place = np.unique(stored.numbers, return_index=True, return_inverse=True)
        return Cells(np.append(place, -1).take(self.codes), replace(stored, arrow=None).take(first))


def take_cells(column: Floats | Cells, rows: Ints | slice) -> Floats | Cells:
    return replace(column, codes=column.codes[rows]) if isinstance(column, Cells) else column[rows]
