"""A column of raw text, held as a list of values and a code for each row."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, count
from typing import Any

import numpy as np

from knn_cli.arrays import Array, Floats, Ints, code_counts, first_and_inverse
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Style
from knn_cli.table.stored import NUMBER_TYPES, Stored


def numbering() -> dict[str, int]:
    """Return a dict that numbers its keys 0, 1, 2, ... as each is first looked up."""
    return defaultdict(count().__next__)


@plain_data
class Cells:
    """The text of a column. Row i holds `values[codes[i]]`, or is a gap if its code is −1.

    A value may be listed more than once. If the file gave the values a type, as a workbook does,
    `values` is a `Stored`.
    """

    codes: Ints
    values: Sequence[str]
    # Where `cached` keeps its results. A caller supplies it when many batches have the same
    # `values`, so that work on those values is done only once.
    shared: dict[Any, Any] | None = None
    # How the cells were written in their own file. It is set when they are copied into the output
    # for another file, as a neighbour's cells are.
    style: Style | None = None

    @classmethod
    def of(cls, cells: Sequence[str]) -> Cells:
        codes = numbering()
        return cls(np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)), list(codes))

    @classmethod
    def end_to_end(cls, parts: Sequence[Cells]) -> Cells:
        """Concatenate several `Cells`, none of which may have a code of −1.

        Values are not merged, so one that occurs in several parts is listed once for each.
        """
        if len(parts) == 1:
            return parts[0]
        starts = accumulate((len(part.values) for part in parts), initial=0)
        codes, end = np.empty(sum(len(part.codes) for part in parts), np.int32), 0
        for part, start in zip(parts, starts):
            end += len(part.codes)
            np.add(part.codes, start, out=codes[end - len(part.codes) : end])
        stored = [part.values for part in parts if isinstance(part.values, Stored)]
        if len(stored) == len(parts):
            return cls(codes, Stored.joined(stored))
        return cls(codes, [value for part in parts for value in part.values])

    def each(self, convert: Callable[[str], Any]) -> Any:
        """Return an object array of `convert(text)` for every row. A gap's text is empty."""
        return np.array([*map(convert, self.values), convert("")], object).take(self.codes)

    def cached[T](self, key: Any, work: Callable[[Sequence[str]], T]) -> T:
        """Return `work(values)`, reusing the result for this key if `shared` holds one."""
        results = {} if self.shared is None else self.shared
        if key not in results:
            results[key] = work(self.values)
        result: T = results[key]
        return result

    @property
    def stored_type(self) -> str:
        """Return the values' type, or "" if the file holds only text, as a CSV file does."""
        return self.values.type if isinstance(self.values, Stored) else ""

    def stored_numbers(self) -> Floats | None:
        """Return each row's number if every value is stored as a number, or else None."""
        stored = self.values
        if (
            not isinstance(stored, Stored)
            or stored.type not in NUMBER_TYPES
            or stored.is_text.any()
        ):
            return None
        return stored.numbers.take(self.codes)

    def for_writing(self) -> Cells:
        """Return the same cells with as few values as possible to format.

        Shared values are left alone, since the cached results must still line up with them.
        """
        return self.compact().distinct() if self.shared is None else self

    def compact(self) -> Cells:
        """Return the same cells, without the values that no row uses."""
        used = np.flatnonzero(code_counts(self.codes, len(self.values)))
        if len(used) == len(self.values):
            return self
        new_codes = np.full(len(self.values) + 1, -1, np.int32)
        new_codes[used] = np.arange(len(used))
        if isinstance(self.values, Stored):
            return Cells(new_codes.take(self.codes), self.values.take(used))
        values = list(map(self.values.__getitem__, used.tolist()))
        return Cells(new_codes.take(self.codes), values, style=self.style)

    def distinct(self) -> Cells:
        """Return the same cells with each stored number listed once, to be formatted once."""
        stored = self.values
        if (
            not isinstance(stored, Stored)
            or stored.type not in (*NUMBER_TYPES, "date")
            or stored.is_text.any()
            or stored.has_more_digits
        ):
            return self
        first, inverse = first_and_inverse(stored.numbers)
        return Cells(
            np.append(inverse, -1).take(self.codes), replace(stored, arrow=None).take(first)
        )


def take_cells(column: Array | Cells, rows: Ints | slice) -> Array | Cells:
    return replace(column, codes=column.codes[rows]) if isinstance(column, Cells) else column[rows]
