"""Values that a workbook, a Parquet file or a data frame stores with a type."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
lazy import pyarrow

from knn_cli.arrays import Bools, Floats, Ints
from knn_cli.plain_data import plain_data

CellType = Literal[
    "empty", "whole", "number", "boolean", "date", "datetime", "time", "duration", "vector",
    "text", "category",
]  # fmt: skip
# In each of these three pairs, the second type is wider: it can hold the values of the first.
NUMBER_TYPES: tuple[CellType, CellType] = ("whole", "number")
DATE_TYPES: tuple[CellType, CellType] = ("date", "datetime")
CLOCK_TYPES: tuple[CellType, CellType] = ("time", "duration")
TEXT_TYPES = ("text", "category")


def common_type(one: CellType, other: CellType) -> CellType:
    """Return the narrowest type that can hold cells of both types. Text can hold anything."""
    if one == other or "empty" in (one, other):
        return other if one == "empty" else one
    for narrow, wide in NUMBER_TYPES, DATE_TYPES, CLOCK_TYPES:
        if {one, other} == {narrow, wide}:
            return wide
    return "text"


def main_type(types: Sequence[CellType]) -> CellType:
    """Return the type for a column whose cells have these types.

    That is the first type that is neither text nor empty, if there is one, widened where a later
    type calls for it. For example, ["text", "whole", "date", "number"] gives "number".
    """
    filled = [cell_type for cell_type in types if cell_type != "empty"]
    not_text = [cell_type for cell_type in filled if cell_type not in TEXT_TYPES]
    main = (not_text or filled or types)[0]
    for other in not_text:
        if (wider := common_type(main, other)) != "text":
            main = wider
    return main


def is_of_type(cell: CellType, column: CellType) -> bool:
    """Return whether a cell's type fits within the column's. Nothing fits a column of text."""
    return common_type(column, cell) == column != "text"


@plain_data
class Stored(Sequence[str]):
    """Values that have a type. They also act as a sequence of strings, formatted on demand."""

    type: CellType
    # Each value as a number, or NaN for a gap or for text. Dates are seconds since 1970 in UTC,
    # times and durations are seconds, and true is 1. For vectors this is a matrix, with a row each.
    numbers: Floats
    print_at: Callable[[Ints], list[str]]  # Returns the text of the values at the given indices.
    is_text: Bools  # Which values do not fit the type, such as a word in a column of numbers.
    zones: Floats | None = None  # Each date's offset from UTC, in seconds.
    arrow: Any = None  # The values as an Arrow array, if they were read from one.
    arrow_field: Any = None  # The column's Arrow type, which is kept even if the values change.
    # Returns the values at the given indices as a pandas array, if they were read from one.
    original_at: Callable[[Ints], Any] | None = None

    @classmethod
    def of_texts(
        cls, texts: Sequence[str], type: CellType = "text", numbers: Floats | None = None
    ) -> Stored:
        """Make values from their text. A value with text but no number is marked `is_text`."""
        numbers = np.full(len(texts), np.nan) if numbers is None else numbers
        is_text = np.isnan(numbers) & np.fromiter(map(bool, texts), bool, len(texts))
        return cls(type, numbers, lambda places: [texts[n] for n in places.tolist()], is_text)

    @classmethod
    def joined(cls, parts: Sequence[Stored]) -> Stored:
        """Concatenate values. A part that does not fit the `main_type` becomes text among them."""
        cell_type = main_type([part.type for part in parts])
        if cell_type == "vector" and len({part.numbers.shape[1:] for part in parts}) > 1:
            cell_type = "text"
        arrows = [part.arrow for part in parts]
        field = next((p.arrow_field for p in parts if p.arrow_field is not None), None)
        parts = [
            part if is_of_type(part.type, cell_type) else cls.of_texts(part.texts) for part in parts
        ]
        starts = np.cumsum([0, *map(len, parts)])

        def print_at(places: Ints) -> list[str]:
            part_of = starts.searchsorted(places, "right") - 1
            texts = np.empty(len(places), object)
            for index in np.unique(part_of).tolist():
                is_in_part = part_of == index
                texts[is_in_part] = parts[index].print_at(places[is_in_part] - starts[index])
            return list(texts.tolist())

        zones = [part.zones for part in parts if part.zones is not None]
        arrow = None
        if all(array is not None for array in arrows):
            arrow = pyarrow.concat_arrays(arrows)
        return cls(
            cell_type,
            np.concatenate([part.numbers for part in parts]),
            print_at,
            np.concatenate([part.is_text for part in parts]),
            np.concatenate(zones) if len(zones) == len(parts) else None,
            arrow,
            field,
        )

    @cached_property
    def texts(self) -> list[str]:
        return self.print_at(np.arange(len(self)))

    @property
    def has_more_digits(self) -> bool:
        """Return whether the values are Arrow decimals, which may differ where floats cannot."""
        return self.arrow is not None and pyarrow.types.is_decimal(self.arrow.type)

    def take(self, places: Ints) -> Stored:
        original_at = self.original_at
        return Stored(
            self.type,
            self.numbers.take(places, axis=0),
            lambda subset: self.print_at(places.take(subset)),
            self.is_text.take(places),
            None if self.zones is None else self.zones.take(places),
            None if self.arrow is None else self.arrow.take(places),
            self.arrow_field,
            original_at and (lambda subset: original_at(places.take(subset))),
        )

    def __len__(self) -> int:
        return len(self.is_text)

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)

    def __getitem__(self, place: Any) -> Any:
        return self.texts[place]
