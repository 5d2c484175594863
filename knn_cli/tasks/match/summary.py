"""The notes that tell the user how a match went."""

from collections.abc import Mapping, Sequence

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.errors import quoted
from knn_cli.matching.balance import standardised_differences
from knn_cli.matching.ways import as_text
from knn_cli.search.listing import Listing
from knn_cli.table.column import Column
from knn_cli.wording import plain_number

# The quantiles of the distances that the summary gives.
_QUANTILES = {"a quarter": 0.25, "half": 0.5, "three quarters": 0.75, "90%": 0.9, "all": 1}
_N_DOUBTFUL = 3
_LONGEST_CELL, _MAX_CELLS = 50, 8
# A pair with a higher score than the first, or a lower one than the second, is not in doubt.
_SURE_MATCH, _SURE_MISMATCH = 0.9, 0.1


def about_distances(subject: str, distances: Floats) -> str:
    """Return a sentence, with a space before it, on the least distance and some quantiles."""
    if not len(distances):
        return ""
    ordered = np.sort(distances)
    within = ", ".join(
        f"{name} within {plain_number(ordered[round(share * (len(ordered) - 1))])}"
        for name, share in _QUANTILES.items()
    )
    return f" {subject} start at {plain_number(ordered[0], 3)}: {within}."


def about_doubtful_pairs(
    first: Sequence[Column],
    second: Sequence[Column],
    accepted: tuple[Ints, Ints, Floats],
    refused: tuple[Ints, Ints, Floats],
) -> list[str]:
    """Return a note on each of the pairs nearest to the cut. A pair is (row, row, score)."""
    notes = []
    for label, (left, right, score), direction, sure in (
        ("Barely matched", accepted, 1, _SURE_MATCH),
        ("Nearly matched", refused, -1, _SURE_MISMATCH),
    ):
        for pair in np.argsort(direction * score, kind="stable")[:_N_DOUBTFUL].tolist():
            if direction * score[pair] < direction * sure:
                one, other = _row_text(first, int(left[pair])), _row_text(second, int(right[pair]))
                # Rounding down keeps a score just below the cut from seeming to reach it.
                notes.append(
                    f"{label} ({np.floor(score[pair] * 100) / 100:.2f}): {one} and {other}."
                )
    return notes


def _row_text(columns: Sequence[Column], row: int) -> str:
    cells = (as_text(column.take(np.array([row]))).text_of(0) for column in columns[:_MAX_CELLS])
    return f"'{', '.join(_shortened(cell) for cell in cells if cell)}'"


def _shortened(cell: str) -> str:
    return cell if len(cell) <= _LONGEST_CELL else f"{cell[:_LONGEST_CELL]}…"


def about_balance(
    cases: Mapping[str, Column], controls: Mapping[str, Column], matches: Listing
) -> list[str]:
    """Return a note on each numeric column's standardised difference, before and after matching."""
    parts = []
    for name, column in controls.items():
        before, after = standardised_differences(
            cases[name].floats, column.floats, matches.query, matches.row
        )
        if not np.isnan(after):
            parts.append(f"{quoted(name)} {before:z.3f} before and {after:z.3f} after")
    if not parts:
        return []
    return [
        f"Standardised differences, where under 0.1 is usually called balanced: {'; '.join(parts)}."
    ]
