"""A column's trend, from a regression on the other features, and the distance that suits it."""

import math
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Array, Floats, Ints, changes, stable_order
from knn_cli.learn.imputing import gaussian
from knn_cli.learn.imputing.inputs import Inputs
from knn_cli.plain_data import plain_data
from knn_cli.search.metric import Geometry
from knn_cli.search.points import Points

# A wide table's regression takes only the most telling features, up to this many columns.
_MAX_INPUTS = 96
# Distance takes at most this many columns, and none with less than this share of the variance.
_MAX_SEARCHED, _MIN_SEARCHED_SHARE = 32, 1e-3
# A feature may matter in ways that no regression sees, so each gets this share of the mean weight.
_EVEN_SHARE = 0.15
# A text has no place in the regression, so it gets a fixed weight in the distance.
_TEXT_WEIGHT = 0.4
# Places are rounded to this step, so that equal rows stay equal whatever the rounding of a product.
_STEP = 2.0**-20


@plain_data
class Placed:
    """Some rows, as one column's regression and search see them."""

    trend: Floats  # (n_rows, n_targets) as an offset from the column's mean
    points: Points
    inputs: Floats  # (n_rows, n_inputs) centred, with their gaps completed


class Covariance:
    """The training rows' inputs, with their mean and covariance."""

    def __init__(self, geometry: Geometry, rows: Points) -> None:
        self.rows, self.inputs = rows, Inputs(geometry, rows)
        values = self.inputs(rows)
        self.mean, self.matrix = gaussian.mean_and_covariance(values)
        self.centered = values - self.mean
        # The same with the covariance between different features set to 0, and its inverse.
        feature_of = self.inputs.feature_of
        self.within_features = self.matrix * (feature_of[:, None] == feature_of)
        self.within_inverse = np.linalg.inv(gaussian.with_ridge(self.within_features, 10**9))


class Trend:
    """The regression for one feature, and the weights that it gives the others."""

    def __init__(self, covariance: Covariance, feature: int, donors: Points, values: Array) -> None:
        """`values` holds the feature's number or code in each donor."""
        self._n_rows, inputs, matrix = len(donors), covariance.inputs, covariance.matrix
        self.targets = inputs.target_columns(feature)
        variance = matrix.diagonal()[self.targets].sum() or 1
        links = matrix[:, self.targets] / math.sqrt(variance)

        def by_feature(terms: Floats) -> Floats:
            return np.bincount(inputs.feature_of, terms.sum(axis=1), inputs.n_features).clip(0)

        alone = by_feature(links * (covariance.within_inverse @ links))  # Each one's R² by itself.
        self._columns = columns = _most_telling(inputs, feature, alone, self._n_rows)
        self._precision = np.linalg.inv(
            gaussian.with_ridge(matrix[np.ix_(columns, columns)], self._n_rows)
        )
        slopes = np.zeros_like(links)
        slopes[columns] = self._precision @ links[columns]
        self._slopes = slopes[columns] * math.sqrt(variance)

        # A feature's weight lies between what it explains alone, and what it adds to the trend.
        importance = np.sqrt(alone * by_feature(slopes * (covariance.within_features @ slopes)))
        importance += _EVEN_SHARE * importance.mean() * (np.arange(len(alone)) != feature)
        self._categories = [c for other, c in inputs.many_valued.items() if other != feature]
        is_category = feature in inputs.values_of
        agreements = [_agreement(donors.codes[:, c], values, is_category) for c in self._categories]
        total = importance.sum() + sum(agreements) or 1
        self._category_weights = np.sqrt(np.array(agreements) / total)
        variances = matrix.diagonal() * inputs.is_searched
        feature_variances = np.bincount(inputs.feature_of, variances, inputs.n_features)
        squared_weights = (importance / total / (feature_variances + 1e-9))[inputs.feature_of]
        shares = (squared_weights * variances)[columns]
        largest = np.argsort(-shares.round(9), kind="stable")[:_MAX_SEARCHED]
        self._searched = largest[shares[largest] >= _MIN_SEARCHED_SHARE]
        self._weights = np.sqrt(squared_weights[columns[self._searched]])

    def geometry(self, original: Geometry, n_texts: int) -> Geometry:
        """Return the geometry of the points that `place` gives."""
        plain, sizes = Geometry.plain(len(self._searched) + 1), original.sizes[self._categories]
        weights = np.concatenate([plain.weights, self._category_weights, [_TEXT_WEIGHT] * n_texts])
        return replace(plain, sizes=sizes, weights=weights, conditions=original.conditions)

    def place(self, centered: Floats, rows: Points) -> Placed:
        """`centered` holds all the inputs of the `rows`, less their mean."""
        inputs = gaussian.completed(centered[:, self._columns], self._precision)
        # The extra column is there because a search needs at least one.
        numbers = np.zeros((len(rows), len(self._searched) + 1))
        numbers[:, 1:] = np.rint(inputs[:, self._searched] * (self._weights / _STEP)) * _STEP
        codes = np.ascontiguousarray(rows.codes[:, self._categories])
        texts = tuple(text.with_norm(_TEXT_WEIGHT) for text in rows.texts)
        points = Points(numbers, codes, (codes >= 0) * self._category_weights, texts)
        return Placed(
            inputs @ self._slopes, replace(points, condition_values=rows.condition_values), inputs
        )

    def without_own_row(self, trend: Floats, inputs: Floats, truth: Floats) -> Floats:
        """Return the trend that some donors would have if each were left out of the regression."""
        leverage = (1 + ((inputs @ self._precision) * inputs).sum(axis=1)) / self._n_rows
        return np.asarray(truth - (truth - trend) / (1 - leverage.clip(0, 0.9))[:, None])


def _most_telling(inputs: Inputs, feature: int, r_squared: Floats, n_rows: int) -> Ints:
    """Return the columns of the other features, or in a wide table those of the best few."""
    widths = np.bincount(inputs.feature_of, minlength=inputs.n_features)
    others = np.delete(np.arange(inputs.n_features), feature)
    if widths[others].sum() > _MAX_INPUTS:
        # Among many features some correlate by luck, and picking those would mislead the
        # regression.
        beyond_luck = r_squared - (widths + 2 * math.log(inputs.n_features)) / n_rows
        others = others[np.argsort(-beyond_luck[others].round(9), kind="stable")]
        n_before = widths[others].cumsum() - widths[others]
        others = others[(n_before < _MAX_INPUTS) & (beyond_luck[others] > 0)]
    return np.flatnonzero(np.isin(inputs.feature_of, others))


def _agreement(codes: Ints, values: Array, is_category: bool) -> float:
    """Return from 0 to 1 how much more alike the values are in rows that share a code."""
    order = stable_order(codes + 1)[np.count_nonzero(codes < 0) :]
    later = np.flatnonzero(~changes(codes.take(order)))
    left, right = values.take(order[later - 1]), values.take(order[later])
    if is_category:
        by_chance = 1 - np.square(np.bincount(values) / len(values)).sum()
        differences = (left != right).astype(float)
    else:
        by_chance, differences = 2 * values.var(), np.square(left - right)
    if not (len(later) and by_chance):
        return 0.0
    return max(float(1 - differences.mean() / by_chance), 0) * math.sqrt(len(later) / len(codes))
