"""A local linear fit, as a change to the neighbours' votes.

A weighted mean is biased wherever the neighbours lie to one side of the query. Fitting a plane
through them removes that bias, and its value at the query is still a weighted sum of their
targets (Cleveland and Devlin, 1988), so the neighbours explain the answer as before.
"""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import CACHE_CELLS, TOLERANCE, Floats, by_value, slices
from knn_cli.search.metric import Geometry
from knn_cli.search.points import Points
from knn_cli.voting.votes import NeighborVotes

# The work for one query grows as the cube of this.
MAX_DIMENSIONS = 200
# Categories with more values get no slope.
_MAX_ONE_HOT = 24
# Flattens the plane where few rows support it: a ridge of this many rows' worth of spread. Labels
# are noisier than numbers, and need more.
RIDGE, CLASS_RIDGE = 0.15, 0.5


def coordinates(geometry: Geometry, points: Points) -> Floats:
    """The scaled columns along which the plane may slope."""
    one_hot_columns = np.flatnonzero(geometry.sizes <= _MAX_ONE_HOT)
    numbers = (points.numbers - geometry.center) * geometry.factors
    return np.hstack([numbers, points.one_hot(one_hot_columns, geometry.sizes[one_hot_columns])])


def tilted(votes: NeighborVotes, queries: Floats, rows: Floats, classes: bool) -> NeighborVotes:
    """The votes that give the plane's value.

    Some may be negative. For classes those become 0, so that shares of the vote stay shares.
    """
    voters, n_dimensions = votes.voters, rows.shape[1]
    weight = voters.each_copy(votes.weighted)
    weight = weight / voters.total(weight).take(voters.query)
    squares = voters.total(weight**2 if voters.copies is None else weight**2 / voters.copies)
    ridge = squares * (CLASS_RIDGE if classes else RIDGE)
    counts = np.diff(voters.offsets)
    factor = np.ones(len(weight))
    # Queries with equally many voters go together, so that no padding can change a rounding.
    for count, alike in by_value(counts):
        cells_a_query = n_dimensions * max(count, n_dimensions)
        for part in slices(len(alike), 4 * CACHE_CELLS // cells_a_query):
            entry = voters.offsets.take(alike[part])[:, None] + np.arange(count)  # (n, count)
            offsets = rows.take(voters.row.take(entry), axis=0)  # (n, count, n_dimensions)
            offsets -= queries.take(alike[part], axis=0)[:, None]
            factor[entry] = _factors(offsets, weight.take(entry), ridge.take(alike[part]))
    if classes:
        factor[factor < TOLERANCE] = 0
    return replace(
        votes, unweighted=votes.unweighted * (factor != 0), weighted=votes.weighted * factor
    )


def _factors(offsets: Floats, weight: Floats, ridge: Floats) -> Floats:
    """1 − (xⱼ − m)ᵀ (C + ridge)⁻¹ m, with m and C the voters' weighted mean and covariance."""
    n_dimensions = offsets.shape[2]
    middle = weight[:, None] @ offsets  # (n, 1, n_dimensions)
    offsets -= middle
    covariance = (offsets * weight[:, :, None]).transpose(0, 2, 1) @ offsets
    diagonal = covariance.reshape(len(offsets), -1)[:, :: n_dimensions + 1]
    # The distance to the voters' middle counts as spread, so a far query does not extrapolate.
    spread = diagonal.sum(axis=1) + np.square(middle[:, 0]).sum(axis=1)
    diagonal += np.where(spread > 0, ridge * spread, 1)[:, None]
    slope = np.linalg.solve(covariance, middle.transpose(0, 2, 1))
    factors: Floats = 1 - (offsets @ slope)[:, :, 0]
    return factors
