"""A local linear fit, as a change to the neighbours' votes.

A weighted mean is biased wherever the neighbours lie to one side of the query. Fitting a plane
through them removes that bias, and its value at the query is still a weighted sum of their
targets (Cleveland and Devlin, 1988), so the neighbours explain the answer as before.
"""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import CACHE_CELLS, TOLERANCE, Floats, positions_by_key, slices
from knn_cli.search.metric import Geometry
from knn_cli.search.points import Points
from knn_cli.voting.votes import NeighborVotes

# The work for one query grows as the cube of the number of inputs to the regression.
MAX_DIMENSIONS = 200
# A category with more values than this is not an input to the regression.
_MAX_ONE_HOT = 24
# The ridge penalty flattens the plane where few rows support it. It is this many rows' worth of the
# voters' spread. Labels are noisier than numbers, and need more.
RIDGE, CLASS_RIDGE = 0.15, 0.5


def regression_inputs(geometry: Geometry, points: Points) -> Floats:
    """Return the columns along which the plane may slope: scaled numbers and one-hot categories."""
    one_hot_columns = np.flatnonzero(geometry.sizes <= _MAX_ONE_HOT)
    numbers = (points.numbers - geometry.center) * geometry.factors
    return np.hstack([numbers, points.one_hot(one_hot_columns, geometry.sizes[one_hot_columns])])


def local_linear_votes(
    votes: NeighborVotes, query_inputs: Floats, row_inputs: Floats, are_classes: bool
) -> NeighborVotes:
    """Return the votes whose weighted mean is the value of the fitted plane at each query.

    The inputs are the `regression_inputs` of the queries and of the distinct training rows. Some
    votes may be negative. For classes those become 0, so that every share lies between 0 and 1.
    """
    voters, n_dimensions = votes.voters, row_inputs.shape[1]
    weight = voters.each_copy(votes.weighted)
    weight = weight / voters.total(weight).take(voters.query)
    # The sum of the squared weights is 1 over the effective number of voters.
    squares = voters.total(weight**2 if voters.copies is None else weight**2 / voters.copies)
    ridge = squares * (CLASS_RIDGE if are_classes else RIDGE)
    counts = np.diff(voters.offsets)
    factor = np.ones(len(weight))
    # Queries with equally many voters are solved together. Padding shorter lists instead would make
    # a query's rounding depend on the other queries.
    for count, same_length in positions_by_key(counts):
        cells_per_query = n_dimensions * max(count, n_dimensions)
        for part in slices(len(same_length), 4 * CACHE_CELLS // cells_per_query):
            entry = voters.offsets.take(same_length[part])[:, None] + np.arange(count)  # (n, count)
            offsets = row_inputs.take(voters.row.take(entry), axis=0)  # (n, count, n_dimensions)
            offsets -= query_inputs.take(same_length[part], axis=0)[:, None]
            factor[entry] = plane_factors(
                offsets, weight.take(entry), ridge.take(same_length[part])
            )
    if are_classes:
        factor[factor < TOLERANCE] = 0
    return replace(
        votes, unweighted=votes.unweighted * (factor != 0), weighted=votes.weighted * factor
    )


def plane_factors(offsets: Floats, weight: Floats, ridge: Floats) -> Floats:
    """Return what the regression multiplies each voter's weight by. `offsets` is overwritten.

    The factor is 1 − (xⱼ − m)ᵀ (C + ridge)⁻¹ m, where xⱼ is voter j's offset from the query, and m
    and C are the weighted mean and covariance of those offsets.
    """
    n_dimensions = offsets.shape[2]
    mean = weight[:, None] @ offsets  # (n, 1, n_dimensions)
    offsets -= mean
    covariance = (offsets * weight[:, :, None]).transpose(0, 2, 1) @ offsets
    diagonal = covariance.reshape(len(offsets), -1)[:, :: n_dimensions + 1]
    # The query's distance from the voters' mean counts as spread too. That gives a far query a
    # larger ridge, so the plane is not extrapolated to it.
    spread = diagonal.sum(axis=1) + np.square(mean[:, 0]).sum(axis=1)
    diagonal += np.where(spread > 0, ridge * spread, 1)[:, None]
    slope = np.linalg.solve(covariance, mean.transpose(0, 2, 1))
    factors: Floats = 1 - (offsets @ slope)[:, :, 0]
    return factors
