"""Kriging's covariance, and the votes that give the least expected squared error under it.

`learn/kriging/__init__.py` gives the formula, and explains z, u, the size and the noise.
"""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, positions_by_key, slices
from knn_cli.search.points import Points
from knn_cli.voting.votes import NeighborVotes

# This is always added to the noise, so that the covariance matrix is never singular.
MIN_NOISE = 1e-3
_SMOOTHNESS = 0.7
# The work grows as the cube of the number of voters. So a query keeps its plain votes if ties make
# its list more than this many times as long as k.
_MAX_VOTERS_PER_K = 4
_CELLS_AT_ONCE = 1 << 17


def pairwise_distances(z: Floats) -> Floats:
    """Return the Euclidean distances between rows: from (..., n, n_dimensions) to (..., n, n)."""
    squares: Floats = z @ z.swapaxes(-1, -2)
    squared_norms = squares.diagonal(axis1=-1, axis2=-2).copy()
    squares *= -2
    squares += squared_norms[..., None]
    squares += squared_norms[..., None, :]
    distances: Floats = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
    return distances


def correlation(r: Floats) -> Floats:
    """Return how alike two rows are at the distance r in kriging space: 1 at 0, falling to 0."""
    value: Floats = (1 + _SMOOTHNESS * r) * np.exp(-r)
    return value


def correlation_slope(r: Floats) -> Floats:
    """Return the derivative of `correlation` with respect to r², kept finite near r = 0."""
    slope: Floats = (_SMOOTHNESS - 1 - _SMOOTHNESS * r) * np.exp(-r) / (2 * np.maximum(r, 0.01))
    return slope


def kriging_votes(
    votes: NeighborVotes, queries: Points, rows: Points, size: float, noise: float, k: int
) -> NeighborVotes:
    """Return the votes with the weights of ordinary kriging, which add up to 1 for a query.

    A query with more than `_MAX_VOTERS_PER_K * k` voters keeps its plain votes. The copies of a row
    enter the equations once, as one row with less noise.
    """
    assert queries.carried is not None and rows.carried is not None
    voters, weighted = votes.voters, votes.weighted.copy()
    noises = (noise + MIN_NOISE) / voters.each_copy(votes.unweighted)
    counts = np.diff(voters.offsets)
    # Queries with equally many voters are solved together. Padding shorter lists instead would make
    # a query's rounding depend on the other queries.
    for count, same_length in positions_by_key(counts):
        if count > _MAX_VOTERS_PER_K * k:
            break
        for part in slices(len(same_length), _CELLS_AT_ONCE // count**2):
            query = same_length[part]
            entry = voters.offsets.take(query)[:, None] + np.arange(count)  # (n, count)
            row = voters.row.take(entry)
            z = rows.numbers.take(row, axis=0) - queries.numbers.take(query, axis=0)[:, None]
            # Each u is measured from the query's, which makes the query's own u zero. The weights
            # add up to 1, so this shift does not change them.
            u = rows.carried.take(row, axis=0).astype(float)
            u -= queries.carried.take(query, axis=0)[:, None]
            covariance = correlation(pairwise_distances(z))
            covariance *= size
            covariance += u @ u.transpose(0, 2, 1)
            covariance.reshape(len(query), -1)[:, :: count + 1] += noises.take(entry)
            # Solve for two things at once: simple kriging's weights, and those that best estimate
            # the mean. Enough of the second is added to bring the sum to 1.
            right_sides = np.ones((*entry.shape, 2))
            right_sides[:, :, 0] = size * correlation(voters.distance.take(entry))
            simple_weights, mean_weights = (
                np.linalg.solve(covariance, right_sides).transpose(2, 0, 1).copy()
            )
            shortfall = (1 - simple_weights.sum(axis=1)) / mean_weights.sum(axis=1)
            weights = simple_weights + mean_weights * shortfall[:, None]
            weighted[entry] = (
                weights if voters.copies is None else weights / voters.copies.take(entry)
            )
    return replace(votes, weighted=weighted)
