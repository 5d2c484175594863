"""The statistics that bring columns of numbers to a common scale."""

import math
from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Floats, changes, spaced
from knn_cli.errors import KnnError, quoted
from knn_cli.table.table import Table

# Larger numbers are refused, because sums of their squares could overflow.
LARGEST = 1e150
# Rank scaling interpolates between the ranks of this many evenly spaced quantiles.
_KNOTS = 256


def check_size(table: Table, name: str) -> None:
    """Raise an error, naming the largest cell, if a column's numbers are too large to square."""
    if max(map(abs, table[name].extremes)) > LARGEST:
        sizes = np.abs(table[name].matrix)
        row = int(np.nanargmax(sizes)) // sizes.shape[1]
        raise table.error_at(
            row, name, f"is beyond the limit of {LARGEST:g}. If it means missing, add it with --na."
        )


def check_spread(table: Table, name: str, spread: float) -> None:
    """Raise an error if a spread is so small that dividing by it could overflow."""
    if 0 < spread < 1 / LARGEST**2:
        raise KnnError(f"{table.source}: the numbers in {quoted(name)} are too small to scale.")


def block_spread(spreads: Sequence[float], scale: str, norm: float) -> float:
    """Return one spread for several columns, such that together they weigh as one column.

    It is the p-norm of their separate spreads, where p is `norm`.
    """
    if scale == "none":
        return 1.0
    largest = max(spreads)
    if largest == 0:
        return 0.0
    # Dividing by the largest first keeps the powers from overflowing or underflowing.
    return largest * float(np.linalg.norm(np.divide(spreads, largest), norm))


def quantile(ordered: Floats, share: float) -> float:
    """Return a quantile of sorted values by linear interpolation. `share` is from 0 to 1."""
    place = share * (len(ordered) - 1)
    low, high = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    return low + (high - low) * (place % 1)


def center_and_spread(ordered: Floats, scale: str) -> tuple[float, float]:
    """Return (centre, spread) of a column's sorted values, for the named kind of scaling.

    The spread of a constant column is exactly 0, except that "none" and "rank" always give (0, 1).
    """
    if scale in ("none", "rank"):
        return 0.0, 1.0
    low, width = float(ordered[0]), float(ordered[-1]) - float(ordered[0])
    if scale == "minmax" or width == 0:
        return low, width
    # Values from 0 to 1 give a standard deviation that neither overflows nor underflows.
    normalized = (ordered - low) / width
    standard_deviation = float(normalized.std()) * width
    if scale == "robust":
        interquartile_range = quantile(ordered, 0.75) - quantile(ordered, 0.25)
        return quantile(ordered, 0.5), interquartile_range or standard_deviation
    return low + float(normalized.mean()) * width, standard_deviation


def rank_curve(ordered: Floats) -> tuple[Floats, Floats]:
    """Return (values, ranks): the points between which rank scaling interpolates.

    Equal values share their mean rank. The ranks are standardised as a uniform distribution would
    be, to a mean of 0 and a standard deviation of 1.
    """
    values = ordered[np.concatenate([[0], spaced(len(ordered), _KNOTS), [-1]])]
    values = values[changes(values)]
    mean_ranks = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    return values, (mean_ranks / len(ordered) - 0.5) * math.sqrt(12)
