"""Euclidean distance between rows with missing cells, for imputing."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints, reduce_rows
from knn_cli.search.metric import BruteForceMetric, Geometry, Precision, PreparedQueries, Screen
from knn_cli.search.points import Points
from knn_cli.search.screens.words import WordScreen

# Categories with more values are compared by their codes, not one-hot.
_MAX_ONE_HOT = 24
# The screen clips standardised values here, to avoid overflow. Clipping never raises an estimate.
_CLIP_AT = 2.0**40


def present_in(points: Points) -> Bools:
    """Return which cells are not gaps, as (n, n_columns).

    A gap is marked by NaN: in the number, in a category's one-hot value, or in a text's norm.
    """
    text_norms = (text.norm[:, None] for text in points.texts)
    return np.asarray(~np.isnan(np.hstack([points.numbers, points.one_hot_values, *text_norms])))


class GapEuclidean(BruteForceMetric[Points]):
    """Euclidean distance over the features that both rows have.

    The squared distance is scaled up to make up for the other features: it is doubled if the rows
    share half of them. A row that shares under half of the query's features, or none, is infinitely
    far away.
    """

    min_shared_fraction = 0.5

    def __init__(self, geometry: Geometry, rows: Points) -> None:
        super().__init__(geometry, rows)
        self.width = 2 * (rows.width + rows.words_per_row)
        self.n_features = len(geometry.first_columns)

    def features_of(self, present: Bools) -> Bools:
        """Turn a mask of columns into a mask of features.

        A feature's columns are all missing or all present, so its first column stands for it.
        """
        starts = self.geometry.feature_starts
        return present if starts is None else present.take(starts, axis=1)

    def min_shared(self, n_present: Array | np.integer) -> Floats:
        """Return how many features a row must share with a query that has `n_present` of them."""
        return np.asarray(np.maximum(np.ceil(n_present * self.min_shared_fraction), 1))

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        pair_queries = queries.without_texts.take(query)
        pair_rows = self.rows.without_texts.take(row)
        terms = np.square((pair_queries.numbers - pair_rows.numbers) * self.geometry.factors)
        if pair_queries.codes.shape[1]:
            mismatches = (pair_queries.one_hot_values**2 + pair_rows.one_hot_values**2) * (
                pair_queries.codes != pair_rows.codes
            )
            terms = np.hstack([terms, mismatches])
        present = present_in(pair_queries)
        if queries.texts:
            terms = np.hstack([terms, 2 * queries.text_differences(query, self.rows, row, 2) ** 2])
            present = np.column_stack(
                [present, *(~np.isnan(text.norm[query]) for text in queries.texts)]
            )
        shared = ~np.isnan(terms)
        n_shared = self.features_of(shared).sum(axis=1)
        total = reduce_rows(np.add, np.where(shared, terms, 0))
        distance = np.sqrt(total * self.n_features / np.maximum(n_shared, 1))
        min_shared = self.min_shared(self.features_of(present).sum(axis=1))
        return np.asarray(np.where(n_shared >= min_shared, distance, np.inf))

    def screen(self, precision: Precision) -> GapScreen:
        return GapScreen(self, np.float32 if precision == Precision.FLOAT32 else np.float64)


class AnyGapEuclidean(GapEuclidean):
    """A `GapEuclidean` for which one shared feature is enough."""

    min_shared_fraction = 0.0


class GapScreen(Screen[Points]):
    """A screen that estimates the mean squared difference over the features that a pair shares.

    Let m and n be the masks of a query q and a row x: 1 for a value, and 0 for a gap. Then one
    matrix product gives the sum over their shared columns:

        Σ m n (q − x)² = [m q², m, m q] · [n, n x², −2 n x]
    """

    tile_cells = 1 << 19

    def __init__(self, metric: GapEuclidean, dtype: type[np.floating]) -> None:
        self.metric, self.dtype = metric, dtype
        self.has_finer_form = dtype == np.float32
        sizes = metric.geometry.sizes
        self._one_hot_columns = np.flatnonzero(sizes <= _MAX_ONE_HOT)
        self._code_columns = np.flatnonzero(sizes > _MAX_ONE_HOT)
        n_terms = 3 * len(metric.geometry.weights) + sizes[self._one_hot_columns].sum() + 8
        self._rounding = float(n_terms * np.finfo(dtype).eps)
        self.stretch = 1 + 2.0**-10 + 5 * self._rounding
        self._texts = [
            WordScreen(text, lambda norm: 2 * norm**2, dtype) for text in metric.rows.texts
        ]

    def _feature_mask(self, points: Points) -> Floats:
        """Return a matrix that is 1 where a row has a feature, and 0 where it does not."""
        return self.metric.features_of(present_in(points)).astype(self.dtype)

    def _terms(self, points: Points) -> tuple[Floats, Floats, Floats]:
        """Return the columns' mask, their squares, and the scaled rows with one-hot categories."""
        geometry = self.metric.geometry
        with np.errstate(over="ignore"):
            numbers = ((points.numbers - geometry.center) * geometry.factors).clip(
                -_CLIP_AT, _CLIP_AT
            )
        numbers, one_hot_values = np.nan_to_num(numbers), np.nan_to_num(points.one_hot_values)
        one_hot = replace(points, one_hot_values=one_hot_values).one_hot(
            self._one_hot_columns, geometry.sizes[self._one_hot_columns]
        )
        squares = np.hstack([numbers, one_hot_values]) ** 2
        return (
            present_in(points.without_texts).astype(self.dtype),
            squares,
            np.hstack([numbers, one_hot]),
        )

    def arrange(self, order: Ints) -> None:
        super().arrange(order)
        rows = self.metric.rows.take(order)
        mask, squares, scaled = self._terms(rows)
        self._has_feature = self._feature_mask(rows)
        for text in self._texts:
            text.arrange(order)
        self._rows = np.hstack([mask, squares, -2 * scaled], dtype=self.dtype)
        self._codes = rows.codes[:, self._code_columns]
        self._one_hot_values = np.nan_to_num(rows.one_hot_values[:, self._code_columns]).astype(
            self.dtype
        )

    def prepare_queries(self, queries: Points) -> PreparedQueries:
        mask, squares, scaled = self._terms(queries)
        has_feature = self._feature_mask(queries)
        texts = tuple(map(WordScreen.prepare_queries, self._texts, queries.texts))
        min_shared = self.metric.min_shared(has_feature.sum(axis=1)).astype(self.dtype)
        # As in any Euclidean screen, the product's error over the shared columns is at most
        # rounding × (2‖q‖ + r)², where r is the distance over those columns. The estimate divides
        # that error by at least `min_shared`.
        error = sum((text.slack for text in texts), 5 * self._rounding * squares.sum(axis=1))
        slack = error / min_shared + 2.0**-100
        one_hot_values = np.nan_to_num(queries.one_hot_values[:, self._code_columns]).astype(
            self.dtype
        )
        extras = has_feature, min_shared, queries.codes[:, self._code_columns], one_hot_values
        return PreparedQueries(
            np.hstack([squares, mask, scaled], dtype=self.dtype), slack, extras, texts
        )

    def tile(self, prepared: PreparedQueries, rows: slice) -> Floats:
        has_feature, min_shared, codes, one_hot_values = prepared.extras
        estimates: Floats = self._rows[rows] @ prepared.values.T
        for column in range(len(self._code_columns)):
            same = self._codes[rows, column, None] == codes[:, column]
            estimates -= (
                same * (2 * self._one_hot_values[rows, column, None]) * one_hot_values[:, column]
            )
        for screen, text in zip(self._texts, prepared.texts):
            estimates += screen.tile(text, rows)
        n_shared = self._has_feature[rows] @ has_feature.T
        with np.errstate(divide="ignore", invalid="ignore"):
            estimates /= n_shared
        np.copyto(estimates, np.inf, where=n_shared < min_shared)
        return estimates

    def estimate_at(self, distance: Floats) -> Floats:
        estimate: Floats = distance**2 / self.metric.n_features
        return estimate
