"""Every feature as columns of numbers, for a linear regression. A gap is NaN in all its columns."""

from collections.abc import Callable

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints, code_counts, spaced
from knn_cli.learn.kriging.basis import MAX_VALUES, bent
from knn_cli.search.metric import Geometry
from knn_cli.search.points import Points

# A number's bent curve is straight between this many of its values.
_KNOTS = 64
# With fewer rows than this for each number, curves would fit mostly noise, so lines are used.
_MIN_ROWS_PER_CURVE = 10


class Inputs:
    """Turns rows into columns. The features are numbered as `Geometry.first_columns` lists them.

    A number gives its z-score, a bent copy, and that copy's distance from the middle, which
    together let a regression follow a curve, even a U. A category gives a 0/1 column for each of
    its commonest values. A text gives none.
    """

    def __init__(self, geometry: Geometry, training: Points) -> None:
        self._geometry, self._n_numbers = geometry, training.numbers.shape[1]
        self._makers: list[Callable[[Points], Floats]] = []
        self.values_of: dict[int, Ints] = {}  # The codes that have a column, for each category.
        # The categories that have other values too, each with its place in `Points.codes`.
        self.many_valued: dict[int, int] = {}
        feature_of: list[int] = []
        is_searched: list[bool] = []
        widths = np.diff(geometry.first_columns, append=len(geometry.weights)).tolist()
        for feature, (first, width) in enumerate(zip(geometry.first_columns.tolist(), widths)):
            if first < self._n_numbers:
                searched = self._add_numbers(training, slice(first, first + width))
            elif first < training.width:
                searched = self._add_category(training, feature, first - self._n_numbers)
            else:
                searched = []
            feature_of += [feature] * len(searched)
            is_searched += searched
        self.n_features = len(widths)
        self.feature_of: Ints = np.array(feature_of, np.intp)
        self.is_searched: Bools = np.array(is_searched, bool)  # Whether distance uses the column.

    def __call__(self, points: Points) -> Floats:
        return np.column_stack([make(points) for make in self._makers])

    def _add_numbers(self, training: Points, columns: slice) -> list[bool]:
        center, factors = self._geometry.center[columns], self._geometry.factors[columns]
        numbers = training.numbers[:, columns]
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        self._makers.append(
            lambda rows: (rows.numbers[:, columns].clip(low, high) - center) * factors
        )
        if numbers.shape[1] > 1:  # It is a vector or a cycle.
            return [True] * numbers.shape[1]
        distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        if len(distinct) <= 2 or len(numbers) < _MIN_ROWS_PER_CURVE * self._n_numbers:
            return [True]
        knots = np.append(spaced(len(distinct) - 2, _KNOTS) + 1, [0, len(distinct) - 1])
        knots.sort()
        curve = bent((distinct - center) * factors, counts).take(knots)

        def bent_and_folded(rows: Points) -> Floats:
            values = np.interp(rows.numbers[:, columns], distinct.take(knots), curve)
            return np.hstack([values, np.abs(values)])

        self._makers.append(bent_and_folded)
        return [False, True, False]

    def _add_category(self, training: Points, feature: int, column: int) -> list[bool]:
        counts = code_counts(training.codes[:, column], int(self._geometry.sizes[column]))
        n_values = int(np.count_nonzero(counts))
        values = self.values_of[feature] = np.argsort(-counts, kind="stable")[
            : min(n_values, MAX_VALUES)
        ]
        if n_values > MAX_VALUES:
            self.many_valued[feature] = column

        def one_hot(rows: Points) -> Floats:
            # A gap's one-hot value is NaN, and stays NaN when it is multiplied by 0.
            gaps = rows.one_hot_values[:, [column]] * 0
            return np.asarray((rows.codes[:, [column]] == values) + gaps)

        self._makers.append(one_hot)
        return [True] * len(values)

    def target_columns(self, feature: int) -> Ints:
        """Return the columns that hold a feature's own value: its z-score, or its 0/1 columns."""
        columns = np.flatnonzero(self.feature_of == feature)
        return columns if feature in self.values_of else columns[:1]

    def in_own_units(self, feature: int, scores: Array) -> Floats:
        """Turn a number's z-scores back into numbers."""
        column = self._geometry.first_columns[feature]
        numbers: Floats = self._geometry.center[column] + scores / (
            self._geometry.factors[column] or np.inf
        )
        return numbers
