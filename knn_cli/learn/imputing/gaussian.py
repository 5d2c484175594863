"""The covariance of columns that have gaps, and the likeliest values for those gaps."""

from collections.abc import Iterator

import numpy as np

from knn_cli.arrays import CACHE_CELLS, Bools, Floats, Ints, positions_by_key, slices

_MAX_ROWS = 20_000
_ROUNDS = 2
# A round of EM takes about this many multiplications at most. A wider table keeps its first
# estimate.
_MAX_WORK = 3e9
_MIN_RIDGE, _MIN_VARIANCE = 0.01, 1e-9


def with_ridge(covariance: Floats, n_rows: int) -> Floats:
    """Add to the diagonal, the more so the fewer rows there are for each column."""
    share = max(_MIN_RIDGE, len(covariance) / n_rows)
    return covariance + np.diag(share * covariance.diagonal() + _MIN_VARIANCE)


def mean_and_covariance(values: Floats) -> tuple[Floats, Floats]:
    """Estimate both by expectation-maximisation (EM), from the first rows. A gap is NaN."""
    values = values[:_MAX_ROWS]
    n_rows, is_present = len(values), ~np.isnan(values)
    mean = np.nansum(values, axis=0) / np.maximum(is_present.sum(axis=0), 1)
    # The first estimate takes each pair of columns from the rows that have both. It may then have
    # negative eigenvalues, which no covariance has.
    centered, present = np.where(is_present, values - mean, 0), is_present.astype(float)
    eigenvalues, vectors = np.linalg.eigh(centered.T @ centered / (present.T @ present + 1))
    covariance = (vectors * eigenvalues.clip(0)) @ vectors.T
    n_gaps = (~is_present).sum(axis=1).astype(float)
    for _ in range(_ROUNDS if (n_gaps**3).sum() + n_rows * len(mean) ** 2 < _MAX_WORK else 0):
        precision = np.linalg.inv(with_ridge(covariance, n_rows))
        filled, uncertainty = completed(values - mean, precision), np.zeros(precision.size)
        for _, cells in _gap_blocks(is_present, len(mean)):
            inverses = np.linalg.inv(precision.take(cells))
            uncertainty += np.bincount(cells.ravel(), inverses.ravel(), precision.size)
        shift = filled.mean(axis=0)
        mean, filled = mean + shift, filled - shift
        covariance = (filled.T @ filled + uncertainty.reshape(precision.shape)) / n_rows
    return mean, covariance


def completed(centered: Floats, precision: Floats) -> Floats:
    """Return the rows with each gap set to its expected value, given the row's other cells."""
    is_present = ~np.isnan(centered)
    filled: Floats = np.where(is_present, centered, 0)
    pulls = filled @ precision
    for rows, cells in _gap_blocks(is_present, len(precision)):
        gaps = rows[:, None], cells[:, 0] % len(precision)
        filled[gaps] = -np.linalg.solve(precision.take(cells), pulls[gaps][..., None])[..., 0]
    return filled


def _gap_blocks(is_present: Bools, width: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield rows that have equally many gaps, with the cells of a square matrix that those span.

    The cells are flat indices, as (n_rows, n_gaps, n_gaps).
    """
    for count, same_count in positions_by_key(width - is_present.sum(axis=1)):
        for part in slices(len(same_count) if count else 0, 8 * CACHE_CELLS // max(count, 1) ** 2):
            rows = same_count[part]
            columns = np.nonzero(~is_present[rows])[1].reshape(-1, count)
            yield rows, columns[:, :, None] * width + columns[:, None]
