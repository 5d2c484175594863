"""The items of --within, such as 1km, age=2 and sold=180d."""

import re

from knn_cli.flags import non_negative
from knn_cli.plain_data import plain_data

KILOMETRES = {"km": 1.0, "m": 0.001, "mi": 1.609344}
SECONDS = {"s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}

_AMOUNT = re.compile(r"\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*([^\d\s.,]*)\s*")
_WANTED = (
    "COLUMN=AMOUNT, as in age=2 or sold=180d, or a distance in km, m or mi, as in 1km, with an "
    "amount of 0 or more that has a point for its decimal mark"
)


@plain_data
class Within:
    column: str  # It is empty for a distance between coordinates.
    amount: float
    unit: str  # It is empty if none was typed.
    typed_amount: str  # The amount and the unit together, as in "180d".

    @classmethod
    def of(cls, text: str) -> Within:
        """Parse one item. If it is not valid, raise a ValueError that says what would be."""
        column, equals, typed = text.rpartition("=")
        if (match := _AMOUNT.fullmatch(typed)) is None:
            raise ValueError(_WANTED)
        if not (column.strip() if equals else match[2].lower() in KILOMETRES):
            raise ValueError(_WANTED)
        try:
            return cls(column.strip(), non_negative(match[1]), match[2], match[1] + match[2])
        except ValueError:
            raise ValueError(_WANTED) from None

    def __str__(self) -> str:
        return f"{self.column}={self.typed_amount}" if self.column else self.typed_amount
