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
# Covariances are built a few at a time, to stay in the cache, and solved many at a time.
_CELLS_AT_ONCE, _CELLS_SOLVED_AT_ONCE = 1 << 16, 1 << 20
_HUGE = 1e300


def pairwise_distances(z: Floats) -> Floats:
    """Return the Euclidean distances between rows: from (..., n, n_dimensions) to (..., n, n)."""
    # One product gives them all, since ‖a − b‖² = [a, ‖a‖², 1] · [−2b, 1, ‖b‖²].
    squared_norms = np.square(z).sum(axis=-1, keepdims=True)
    ones = np.ones_like(squared_norms)
    left = np.concatenate([z, squared_norms, ones], axis=-1)
    right = np.concatenate([-2 * z, ones, squared_norms], axis=-1)
    squares: Floats = left @ np.ascontiguousarray(right.swapaxes(-1, -2))
    _diagonal(squares)[:] = 0
    distances: Floats = np.sqrt(np.abs(squares, out=squares), out=squares)  # Rounding may give < 0.
    return distances


def _diagonal(matrices: Floats) -> Floats:
    """Return a view of each matrix's diagonal, which can be written to."""
    diagonal: Floats = np.einsum("...ii->...i", matrices)
    return diagonal


def correlation(r: Floats, size: float = 1.0) -> Floats:
    """Return how alike two rows are at distance r in kriging space: `size` at 0, falling to 0."""
    decay = np.negative(r)
    value: Floats = r * (size * _SMOOTHNESS)
    value += size
    value *= np.exp(decay, out=decay)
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
        for part in slices(len(same_length), _CELLS_SOLVED_AT_ONCE // count**2):
            query = same_length[part]
            entry = voters.offsets.take(query)[:, None] + np.arange(count)  # (n, count)
            to_query = correlation(voters.distance.take(entry), size)
            # Two more rows and columns are left around each covariance matrix, for
            # `kriging_weights`.
            bordered = np.zeros((len(query), count + 2, count + 2))
            for few in slices(len(query), _CELLS_AT_ONCE // count**2):
                row, covariance = voters.row.take(entry[few]), bordered[few, :count, :count]
                z = rows.numbers.take(row, axis=0)
                z -= queries.numbers.take(query[few], axis=0)[:, None]
                # Each u is measured from the query's, which makes the query's own u zero. The
                # weights add up to 1, so this shift does not change them.
                u = rows.carried.take(row, axis=0).astype(float)
                u -= queries.carried.take(query[few], axis=0)[:, None].astype(float)
                np.add(
                    correlation(pairwise_distances(z), size), u @ u.swapaxes(1, 2), out=covariance
                )
            _diagonal(bordered)[:, :count] += noises.take(entry)
            weights = kriging_weights(bordered, to_query)
            weighted[entry] = (
                weights if voters.copies is None else weights / voters.copies.take(entry)
            )
    return replace(votes, weighted=weighted)


def kriging_weights(bordered: Floats, to_query: Floats) -> Floats:
    """Return K⁻¹(k + λ1) for each query, with the λ that makes these weights add up to 1.

    K is the top left of `bordered`, and k is `to_query`. Cholesky's K = LLᵀ takes half the time of
    a general solver, but NumPy cannot solve with L. So k and 1 are put below K, where factoring
    turns them into L⁻¹k and L⁻¹1, and only the substitution with Lᵀ is done here.
    """
    count = to_query.shape[1]
    bordered[:, count, :count], bordered[:, count + 1, :count] = to_query, 1
    _diagonal(bordered)[:, count:] = _HUGE
    factor = _cholesky(bordered)
    for_query, for_mean = factor[:, count, :count], factor[:, count + 1, :count]
    shortfall = (1 - (for_query * for_mean).sum(axis=1)) / np.square(for_mean).sum(axis=1)
    weights: Floats = for_query + for_mean * shortfall[:, None]
    for place in reversed(range(count)):
        weights[:, place] /= factor[:, place, place]
        weights[:, :place] -= factor[:, place, :place] * weights[:, place, None]
    return weights


def _cholesky(matrices: Floats) -> Floats:
    """Factor each matrix. If rounding has left one with no factor, its diagonal is raised."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        if len(matrices) > 1:  # Only the matrix that failed may change.
            return np.concatenate([_cholesky(matrix[None]) for matrix in matrices])
        diagonal = _diagonal(matrices)[0, :-2]
        diagonal += diagonal.max() * 1e-12
        return np.linalg.cholesky(matrices)
