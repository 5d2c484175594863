"""--thorough: filling a gap with its donors' values, adjusted for how its row differs from them."""

import math

import numpy as np

from knn_cli.arrays import CACHE_CELLS, Array, Floats, Ints, ranks_within, slices
from knn_cli.learn.imputing.donors import ColumnToFill, drawn_entries
from knn_cli.learn.imputing.trend import Covariance, Trend
from knn_cli.options import Search
from knn_cli.plain_data import plain_data
from knn_cli.search.index import Index
from knn_cli.search.listing import Wanted, find
from knn_cli.search.metric import Geometry
from knn_cli.search.metrics import euclidean
from knn_cli.search.points import Points
from knn_cli.voting.local import plane_factors

_N_DONORS, _N_NEAREST = 30, 10
# The farthest donor counts exp(−3) times as much as one at distance 0.
_KERNEL_FALL = 3.0
_PLANE_RIDGE = 0.05
# These are the terms that are added to a row's trend. The first three are weighted sums of the
# donors' residuals, which are their values less their own trends.
_ALL_DONORS, _NEAREST, _PLANE, _DONORS_TREND, _LESS_TREND = range(5)
_USUAL_STRENGTHS = np.array([0.5, 0.3, 0.5, 0.0, 0.0])
_MAX_STRENGTH = 1.25
# The usual strengths count for as much as this many known cells.
_PRIOR_CELLS = 20


@plain_data
class _Donors:
    """The donors of some queries. Each query's list is padded with donors that have no weight."""

    row: Ints  # (n_queries, _N_DONORS)
    weights: Floats  # (n_queries, 3, _N_DONORS) for the first three terms
    terms: Floats  # (n_queries, 5, n_targets)
    trend: Floats  # (n_queries, n_targets)


class AdjustedColumn:
    """Fills the gaps of one feature. Of equally near donors it takes the earlier."""

    def __init__(
        self,
        covariance: Covariance,
        geometry: Geometry,
        search: Search,
        column: ColumnToFill,
        known: Ints,
    ) -> None:
        """`known` lists the training rows on which the terms' strengths are fitted."""
        self._covariance, self._feature = covariance, column.feature
        self._is_category, self._has_conditions = (
            column.n_classes is not None,
            geometry.conditions is not None,
        )
        rows = np.flatnonzero(column.is_donor)
        points, self._values = covariance.rows.take(rows), column.values.take(rows)
        self._trend = trend = Trend(covariance, column.feature, points, self._values)
        centered = covariance.centered.take(rows, axis=0)
        self._placed = placed = trend.place(centered, points)
        truth = centered[:, trend.targets]
        self._residuals = truth - placed.trend
        own_geometry = trend.geometry(geometry, len(points.texts))
        self._index = Index(euclidean.Distance, own_geometry, placed.points, search)
        self._index.expect(len(known) + int(column.is_gap.sum()), _N_DONORS)

        own = rows.searchsorted(known)
        own_trend = trend.without_own_row(placed.trend[own], placed.inputs[own], truth[own])
        self._known = self._donors_of(placed.points.take(own), own_trend, own)
        self._strengths = self._fit_strengths(self._known, truth[own])

    def known_estimates(self, draws: Floats | None) -> Floats:
        """Return what would be filled in for each known cell, if it were a gap."""
        return self._estimates(self._known, draws)

    def estimates(self, queries: Points, draws: Floats | None) -> Floats:
        """Return each query's number or code, or NaN if it has no donor.

        With `draws`, each query gets the value of one donor, which its number from 0 to 1 picks.
        """
        parts: list[Floats] = [np.empty(0)]
        for part in slices(len(queries), 4 * CACHE_CELLS // _N_DONORS):
            rows = queries.take(part)
            placed = self._trend.place(self._covariance.inputs(rows) - self._covariance.mean, rows)
            donors = self._donors_of(placed.points, placed.trend, None)
            parts.append(self._estimates(donors, None if draws is None else draws[part]))
        return np.concatenate(parts)

    def _donors_of(self, queries: Points, trend: Floats, own_rows: Ints | None) -> _Donors:
        found = find(
            self._index, queries, np.arange(len(queries)), Wanted(_N_DONORS, None), own_rows
        )
        row = np.zeros((len(queries), _N_DONORS), np.intp)
        squares, is_listed = np.zeros(row.shape), np.zeros(row.shape, bool)
        cells = found.query, ranks_within(found.query)
        row[cells], squares[cells], is_listed[cells] = found.row, found.distance**2, True
        farthest = squares.max(axis=1, keepdims=True)
        relative = squares / np.where(farthest > 0, farthest, 1)
        by_kernel = _as_shares(np.exp(-_KERNEL_FALL * relative) * is_listed)
        by_nearness = _as_shares(
            is_listed * (np.arange(_N_DONORS) < _N_NEAREST) / (relative + 1e-6)
        )

        weights = np.stack([by_kernel, by_nearness, by_kernel], axis=1)
        terms = np.empty((len(queries), len(_USUAL_STRENGTHS), trend.shape[1]))
        width = max(queries.numbers.shape[1], trend.shape[1])
        for part in slices(len(queries), 4 * CACHE_CELLS // (_N_DONORS * width)):
            offsets = (
                self._placed.points.numbers.take(row[part], axis=0) - queries.numbers[part, None]
            )
            ridge = np.full(len(offsets), _PLANE_RIDGE)
            weights[part, _PLANE] *= plane_factors(offsets, by_kernel[part], ridge) - 1
            terms[part, :_DONORS_TREND] = weights[part] @ self._residuals.take(row[part], axis=0)
            donors_trend = by_kernel[part, None] @ self._placed.trend.take(row[part], axis=0)
            terms[part, _DONORS_TREND] = donors_trend[:, 0] - trend[part]
        terms[:, _LESS_TREND] = -trend
        return _Donors(row, weights, terms, trend)

    def _fit_strengths(self, known: _Donors, truth: Floats) -> Floats:
        has_donors = known.weights[:, _ALL_DONORS, 0] > 0
        terms, errors = known.terms[has_donors], (truth - known.trend)[has_donors]
        ridge = _PRIOR_CELLS * np.square(errors).sum() / max(len(errors), 1) + 1e-12
        products = np.einsum("nst,nut->su", terms, terms) + ridge * np.eye(len(_USUAL_STRENGTHS))
        pulls = np.einsum("nst,nt->s", terms, errors) + ridge * _USUAL_STRENGTHS
        # Fit one strength at a time, over and over, which keeps each within its range.
        strengths = _USUAL_STRENGTHS.copy()
        for _ in range(50):
            for term in range(len(strengths)):
                step = (pulls[term] - products[term] @ strengths) / products[term, term]
                strengths[term] = min(max(strengths[term] + step, 0), _MAX_STRENGTH)
        if self._has_conditions:
            # The trend comes from all the rows, so it may only adjust the admitted donors' values.
            strengths[_NEAREST] = min(strengths[_NEAREST], 1)
            strengths[_ALL_DONORS], strengths[_LESS_TREND] = 1 - strengths[_NEAREST], 0
        return strengths

    def _estimates(self, donors: _Donors, draws: Floats | None) -> Floats:
        shares, values = donors.weights[:, _ALL_DONORS], self._values.take(donors.row)
        if draws is not None:
            estimates = values.take(
                drawn_entries(np.arange(len(values) + 1) * _N_DONORS, shares.ravel(), draws)
            )
        else:
            scores = donors.trend + self._strengths @ donors.terms
            scores += self._covariance.mean[self._trend.targets]
            decide = self._best_codes if self._is_category else self._numbers
            estimates = decide(scores, donors, values)
        return np.where(shares[:, 0] > 0, estimates, np.nan)

    def _numbers(self, scores: Floats, donors: _Donors, values: Floats) -> Floats:
        numbers = self._covariance.inputs.in_own_units(self._feature, scores[:, 0])
        low, high = self._values.min(), self._values.max()
        if spread := float(self._values.std()):  # Further digits would only be rounding error.
            numbers = numbers.round(4 - math.floor(math.log10(spread)))
        if self._has_conditions:
            listed = np.where(donors.weights[:, _ALL_DONORS] > 0, values, values[:, :1])
            low, high = listed.min(axis=1), listed.max(axis=1)
        return numbers.clip(low, high)

    def _best_codes(self, scores: Floats, donors: _Donors, codes: Ints) -> Ints:
        """Return the value with the highest score. A rare one is scored by its votes alone."""
        common = self._covariance.inputs.values_of[self._feature]
        is_listed = donors.weights[:, _ALL_DONORS] > 0
        if self._has_conditions:
            is_offered = ((codes[:, :, None] == common) & is_listed[:, :, None]).any(axis=1)
            scores = np.where(is_offered, scores, -np.inf)
        choices: Array = np.broadcast_to(common, scores.shape)
        if self._feature in self._covariance.inputs.many_valued:
            votes = self._strengths[:_DONORS_TREND] @ donors.weights
            totals = np.einsum("nij,nj->ni", codes[:, :, None] == codes[:, None], votes)
            totals[np.isin(codes, common) | ~is_listed] = -np.inf
            scores, choices = np.hstack([scores, totals]), np.hstack([choices, codes])
        best: Ints = choices[np.arange(len(scores)), scores.round(9).argmax(axis=1)]
        return best


def _as_shares(weights: Floats) -> Floats:
    totals = weights.sum(axis=1, keepdims=True)
    shares: Floats = weights / np.where(totals > 0, totals, 1)
    return shares
