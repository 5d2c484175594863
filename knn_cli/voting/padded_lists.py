"""Summing over each query's voters at many values of k, in time that is linear in the largest k."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.plain_data import plain_data
from knn_cli.voting.votes import KERNEL_FALL, kernel

# This many terms of the series for exp(x) reach rounding error, for any x up to `KERNEL_FALL`.
_N_TERMS = 34
# Up to this k, weighing the voters afresh is quicker than the series.
_MAX_K_WEIGHED_AFRESH = 64
_TINY = np.finfo(float).smallest_subnormal


@plain_data
class PaddedLists:
    """The neighbours of some queries, padded into the rows of a matrix.

    Each row is summed apart and in order, so that one query cannot change another's rounding.
    """

    queries: Ints
    entries: Ints  # (n_queries, length); those past the end of a list are never counted
    # These are (n_ks, n_queries). The first two count the entries before those that tie with the
    # k-th, and up to the last of those. Each tied row gets `tie_share` of a vote.
    n_before: Ints
    n_through: Ints
    tie_share: Floats

    def totals(self, values: Floats) -> Floats:
        """Sum over the voters at each k: from (m, n_queries, length) to (m, n_ks, n_queries)."""
        sums = np.empty((*values.shape[:2], values.shape[2] + 1))
        sums[:, :, 0] = 0
        values.cumsum(axis=2, out=sums[:, :, 1:])
        starts = np.arange(len(self.queries)) * sums.shape[2]
        sums = sums.reshape(len(values), -1)
        totals: Floats = sums.take(starts + self.n_through, axis=1, mode="clip")
        if (self.tie_share == 1).all():
            return totals
        before = sums.take(starts + self.n_before, axis=1, mode="clip")
        shared: Floats = before * (1 - self.tie_share) + totals * self.tie_share
        return shared

    def kernel_totals(self, values: Floats, distances: Floats, ks: Ints) -> Floats:
        """Return the `totals`, with each voter weighted by the kernel."""
        # A query's reach at some k is the distance to its farthest voter there.
        reach = distances[np.arange(len(distances)), self.n_through - 1]
        totals = np.zeros((len(values), *reach.shape))
        for place in np.flatnonzero(ks <= _MAX_K_WEIGHED_AFRESH).tolist():
            length = self.n_through[place].max()
            weights = kernel(_relative_squares(distances[:, :length], reach[place, :, None]))
            totals[:, [place]] = self._at([place]).totals(values[:, :, :length] * weights)
        is_left = np.broadcast_to((ks > _MAX_K_WEIGHED_AFRESH)[:, None], reach.shape)
        while is_left.any():
            top = (reach * is_left).max(axis=0)
            relative_reach = np.where(top > 0, _relative_squares(reach, top), 1)
            is_now = is_left & (relative_reach >= 0.5)
            places, length = np.flatnonzero(is_now.any(axis=1)), self.n_through[is_now].max()
            by_series = self._at(places)._by_series(
                values[:, :, :length],
                _relative_squares(distances[:, :length], top[:, None]),
                relative_reach[places].clip(0.5),
            )
            totals[:, places] = np.where(is_now[places], by_series, totals[:, places])
            is_left = is_left & ~is_now
        return totals

    def _by_series(self, values: Floats, squares: Floats, reach: Floats) -> Floats:
        """Return the kernel's totals, given squared distances s and squared reaches r from ½ to 1.

        A weight is exp(−5 s / r). No running sum can hold that, since r depends on k. But it equals
        exp(−10 s) × exp(5 s (2 − 1 / r)). Each term of the second factor's series is a power of s,
        which has a running sum, times a number that depends only on k. No term is negative, so no
        digits are lost.
        """
        terms, rate = values * kernel(2 * squares), KERNEL_FALL * (2 - 1 / reach)
        totals, factor = self.totals(terms), np.ones(reach.shape)
        for power in range(1, _N_TERMS):
            terms *= squares
            factor *= rate / power
            totals += self.totals(terms) * factor
        return totals

    def _at(self, places: Ints | list[int]) -> PaddedLists:
        """Return the lists at only some of the values of k."""
        return replace(
            self,
            n_before=self.n_before[places],
            n_through=self.n_through[places],
            tie_share=self.tie_share[places],
        )


def _relative_squares(distances: Floats, unit: Floats) -> Floats:
    """Return (distance / unit)², but at most 1. It is 0 if the unit is."""
    squares: Floats = np.square(np.minimum(distances, unit) / np.maximum(unit, _TINY))
    return squares
