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
NUMBER_TYPES, DATE_TYPES, CLOCK_TYPES = (
    ("whole", "number"),
    ("date", "datetime"),
    ("time", "duration"),
)
TEXT_TYPES = ("text", "category")


def common_type(one: CellType, other: CellType) -> CellType:
    """The type of a column that holds cells of both types."""
    if one == other or "empty" in (one, other):
        return other if one == "empty" else one
    for narrow, wide in NUMBER_TYPES, DATE_TYPES, CLOCK_TYPES:
        if {one, other} == {narrow, wide}:
            return wide  # type: ignore[return-value]
    return "text"


def main_type(types: Sequence[CellType]) -> CellType:
    """The first of these that is not text, widened to hold its like: whole numbers and others."""
    typed = [each for each in types if each not in ("empty", *TEXT_TYPES)]
    kind = (typed or [each for each in types if each != "empty"] or types)[0]
    for other in typed:
        kind = kind if (wider := common_type(kind, other)) == "text" else wider
    return kind


def is_of_type(cell: CellType, column: CellType) -> bool:
    return common_type(column, cell) == column != "text"


@plain_data
class Stored(Sequence[str]):
    """Typed values. As a sequence it gives their text, which is printed only if it is asked for."""

    type: CellType
    # One for each value, and NaN for a gap or for text. Dates are seconds since 1970 in UTC, times
    # and durations are seconds, and true is 1. Vectors have a row each.
    numbers: Floats
    print_at: Callable[[Ints], list[str]]  # Gives the text of the values at these places.
    is_text: Bools  # Which values are not of the type, as a word among numbers is not.
    zones: Floats | None = None  # For dates, how many seconds their clock is ahead of UTC.
    arrow: Any = None  # The values as Arrow holds them, if they came from there.
    arrow_field: Any = None  # Their Arrow type, which outlasts any change to the values.

    @classmethod
    def of_texts(
        cls, texts: Sequence[str], type: CellType = "text", numbers: Floats | None = None
    ) -> Stored:
        """Values whose text is known. Those with no number are text, unless they are empty."""
        numbers = np.full(len(texts), np.nan) if numbers is None else numbers
        is_text = np.isnan(numbers) & np.fromiter(map(bool, texts), bool, len(texts))
        return cls(type, numbers, lambda places: [texts[n] for n in places.tolist()], is_text)

    @classmethod
    def joined(cls, parts: Sequence[Stored]) -> Stored:
        """The values end to end. A part of another type than the first is text among them."""
        kind = main_type([part.type for part in parts])
        if kind == "vector" and len({part.numbers.shape[1:] for part in parts}) > 1:
            kind = "text"
        arrows = [part.arrow for part in parts]
        field = next((p.arrow_field for p in parts if p.arrow_field is not None), None)
        parts = [
            part if is_of_type(part.type, kind) else cls.of_texts(part.texts) for part in parts
        ]
        starts = np.cumsum([0, *map(len, parts)])

        def print_at(places: Ints) -> list[str]:
            part_of, texts = starts.searchsorted(places, "right") - 1, np.empty(len(places), object)
            for number in np.unique(part_of).tolist():
                is_own = part_of == number
                texts[is_own] = parts[number].print_at(places[is_own] - starts[number])
            return list(texts.tolist())

        zones = [part.zones for part in parts if part.zones is not None]
        arrow = None
        if all(each is not None for each in arrows):
            arrow = pyarrow.concat_arrays(arrows)
        return cls(
            kind,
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
        """Whether two values may differ by less than a float can show, as Arrow's decimals may."""
        return self.arrow is not None and pyarrow.types.is_decimal(self.arrow.type)

    def take(self, places: Ints) -> Stored:
        return Stored(
            self.type,
            self.numbers.take(places, axis=0),
            lambda own: self.print_at(places.take(own)),
            self.is_text.take(places),
            None if self.zones is None else self.zones.take(places),
            None if self.arrow is None else self.arrow.take(places),
            self.arrow_field,
        )

    def __len__(self) -> int:
        return len(self.is_text)

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)

    def __getitem__(self, place: Any) -> Any:
        return self.texts[place]
