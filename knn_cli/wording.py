"""Wording that notes and reports share."""

import math
from collections.abc import Iterable
from typing import Self

SCORE_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}


def plain_number(value: float, digits: int = 4, has_commas: bool = False) -> str:
    """Write a number for a person: 9,000,000 and 0.8033, with an exponent only at the extremes.

    It keeps this many significant digits, or more before the point. Unless `has_commas` asks for
    them, commas start at 10,000, so that a year has none.
    """
    if not 1 <= abs(value) < 1e15:
        return f"{value:z.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    grouping = "," if has_commas or abs(value) >= 10_000 else ""
    text = f"{value:{grouping}.{decimals}f}"
    return text.rstrip("0").removesuffix(".") if decimals else text


class NoteOfKind(str):
    """A note that says one thing about some place, such as a file or a column.

    It reads "Statement: detail. Advice." `merged` joins the details of those that say the same.
    """

    parts: tuple[str, str, str]

    def __new__(cls, statement: str, detail: str, advice: str = "") -> Self:
        note = super().__new__(cls, f"{statement}: {detail}. {advice}".strip())
        note.parts = statement, detail, advice
        return note

    def __getnewargs__(self) -> tuple[str, str, str]:  # type: ignore[override]
        return self.parts


def merged(notes: Iterable[str]) -> list[str]:
    """Return the notes in order, without duplicates, and with those of one kind made into one."""
    by_kind: dict[str | tuple[str, str], list[str]] = {}
    for note in dict.fromkeys(notes):
        if isinstance(note, NoteOfKind):
            statement, detail, advice = note.parts
            by_kind.setdefault((statement, advice), []).append(detail)
        else:
            by_kind[note] = []
    return [
        kind if isinstance(kind, str) else str(NoteOfKind(kind[0], "; ".join(details), kind[1]))
        for kind, details in by_kind.items()
    ]
