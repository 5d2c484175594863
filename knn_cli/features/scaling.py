"""Bringing a column of numbers to a common scale."""

import math
from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Floats, changes, spaced
from knn_cli.errors import KnnError, quoted
from knn_cli.table.table import Table

# Squares of larger numbers overflow.
LARGEST = 1e150
# Points on the curve from value to rank.
_KNOTS = 256


def check_size(table: Table, name: str) -> None:
    if max(map(abs, table[name].extremes)) > LARGEST:
        sizes = np.abs(table[name].matrix)
        row = int(np.nanargmax(sizes)) // sizes.shape[1]
        raise table.error_at(
            row, name, f"is beyond the limit of {LARGEST:g}. If it means missing, add it with --na."
        )


def check_spread(table: Table, name: str, spread: float) -> None:
    if 0 < spread < 1 / LARGEST**2:
        raise KnnError(f"{table.source}: the numbers in {quoted(name)} are too small to scale.")


def block_spread(spreads: Sequence[float], scale: str, norm: float) -> float:
    """One spread for several numbers, with which they together weigh as one scaled number does."""
    if scale == "none":
        return 1.0
    largest = max(spreads)
    return largest and largest * float(np.linalg.norm(np.divide(spreads, largest), norm))


def quantile(ordered: Floats, share: float) -> float:
    place = share * (len(ordered) - 1)
    low, high = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    return low + (high - low) * (place % 1)


def center_and_spread(ordered: Floats, scale: str) -> tuple[float, float]:
    """From a column's sorted values. The spread of a constant column is exactly 0."""
    if scale in ("none", "rank"):
        return 0.0, 1.0
    low, width = float(ordered[0]), float(ordered[-1]) - float(ordered[0])
    if scale == "minmax" or width == 0:
        return low, width
    unit = (ordered - low) / width  # Neither overflows nor underflows when squared.
    deviation = float(unit.std()) * width
    if scale == "robust":
        spread = quantile(ordered, 0.75) - quantile(ordered, 0.25)
        return quantile(ordered, 0.5), spread or deviation
    return low + float(unit.mean()) * width, deviation


def rank_curve(ordered: Floats) -> tuple[Floats, Floats]:
    """(values, their mid-ranks), with ranks spread as a standardised uniform column is."""
    values = ordered[np.concatenate([[0], spaced(len(ordered), _KNOTS), [-1]])]
    values = values[changes(values)]
    middle = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    return values, (middle / len(ordered) - 0.5) * math.sqrt(12)
