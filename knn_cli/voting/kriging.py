"""The covariance, and the votes that are best under it."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, by_value, slices
from knn_cli.search.points import Points
from knn_cli.voting.votes import NeighborVotes

# Always added to the noise, so that the covariance can be solved.
MIN_NOISE = 1e-3
_SMOOTHNESS = 0.7
# Where ties make a list this many times longer than k, the plain votes stand: the work is cubic.
_MAX_TIED = 4
_CELLS_AT_ONCE = 1 << 17


def distances_among(z: Floats) -> Floats:
    """From (..., n, n_dimensions) to (..., n, n)."""
    squares: Floats = z @ z.swapaxes(-1, -2)
    own = squares.diagonal(axis1=-1, axis2=-2).copy()
    squares *= -2
    squares += own[..., None]
    squares += own[..., None, :]
    distances: Floats = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
    return distances


def nearness(r: Floats) -> Floats:
    value: Floats = (1 + _SMOOTHNESS * r) * np.exp(-r)
    return value


def nearness_slope(r: Floats) -> Floats:
    """Its derivative in r², which is kept finite near 0."""
    slope: Floats = (_SMOOTHNESS - 1 - _SMOOTHNESS * r) * np.exp(-r) / (2 * np.maximum(r, 0.01))
    return slope


def kriged(
    votes: NeighborVotes, queries: Points, rows: Points, size: float, noise: float, k: int
) -> NeighborVotes:
    """Votes that add up to 1. Copies of a row enter once, as one row with less noise."""
    assert queries.carried is not None and rows.carried is not None
    voters, weighted = votes.voters, votes.weighted.copy()
    noises = (noise + MIN_NOISE) / voters.each_copy(votes.unweighted)
    counts = np.diff(voters.offsets)
    # Queries with equally many voters go together, so that no padding can change a rounding.
    for count, alike in by_value(counts):
        if count > _MAX_TIED * k:
            break
        for part in slices(len(alike), _CELLS_AT_ONCE // count**2):
            asked = alike[part]
            entry = voters.offsets.take(asked)[:, None] + np.arange(count)  # (n, count)
            row = voters.row.take(entry)
            z = rows.numbers.take(row, axis=0) - queries.numbers.take(asked, axis=0)[:, None]
            # Each u is taken from the query's. The weights add up to 1, so that changes nothing.
            u = rows.carried.take(row, axis=0).astype(float)
            u -= queries.carried.take(asked, axis=0)[:, None]
            covariance = nearness(distances_among(z))
            covariance *= size
            covariance += u @ u.transpose(0, 2, 1)
            covariance.reshape(len(asked), -1)[:, :: count + 1] += noises.take(entry)
            sides = np.ones((*entry.shape, 2))
            sides[:, :, 0] = size * nearness(voters.distance.take(entry))
            simple, of_mean = np.linalg.solve(covariance, sides).transpose(2, 0, 1).copy()
            lacking = (1 - simple.sum(axis=1)) / of_mean.sum(axis=1)
            weights = simple + of_mean * lacking[:, None]
            weighted[entry] = (
                weights if voters.copies is None else weights / voters.copies.take(entry)
            )
    return replace(votes, weighted=weighted)
