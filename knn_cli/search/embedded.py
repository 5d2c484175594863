"""Metrics that place rows in an embedded space, which has a 1-, 2- or infinity-norm."""

from functools import cached_property

import numpy as np

from knn_cli.arrays import Floats, Ints, column_medians, spaced
from knn_cli.search.metric import Geometry, Metric
from knn_cli.search.points import Points, norms, powered

# This many rows are sampled to find the centre of the data. The centre is a median, so that
# outliers do not move it.
_SAMPLE = 255


class EmbeddedMetric(Metric[Points]):
    """A metric that works with every algorithm. By default it is a norm of scaled differences.

    A subclass may measure distance in another way, as long as `embed` places two rows at distance d
    at most `embedded_radius(d)` apart.
    """

    norm = 2.0
    # The factor by which `embedded_radius` usually exceeds the real embedded distance. Too low a
    # value costs a second scan.
    margin = 1.0
    # `embed` misplaces a row by at most relative_error × its norm + absolute_error.
    relative_error = 2.0**-50
    absolute_error = 0.0

    def __init__(self, geometry: Geometry, rows: Points) -> None:
        self.factors = geometry.factors
        super().__init__(geometry, rows)
        self.n_differences = self.rows.width + self.rows.codes.shape[1] + 2 * len(rows.texts)
        self.width = self.n_differences + 2 * rows.words_per_row

    @property
    def has_tree_bounds(self) -> bool:
        return not self.rows.texts

    @property
    def p(self) -> float:
        """Return the order of the norm that `measure` takes, which may differ from `norm`."""
        return self.norm

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        return norms(self.differences(queries, query, row), self.norm)

    def contributions(self, queries: Points, query: Ints, row: Ints) -> Floats:
        terms = powered(self.differences(queries, query, row), self.norm)
        n_numbers, n_categories = self.rows.numbers.shape[1], self.rows.codes.shape[1]
        categories, texts = np.hsplit(terms[:, n_numbers:], [2 * n_categories])
        numbers = terms[:, : min(n_numbers, len(self.geometry.factors))]
        # Each category and each text has two terms, one in either half of its array.
        halves = np.hsplit(categories, 2), np.hsplit(texts, 2)
        return np.hstack([numbers, *(np.add(first, second) for first, second in halves)])

    def embedded_radius(self, distance: Floats) -> Floats:
        """Return how far apart two rows at this distance can be in the embedded space."""
        return distance

    def differences(self, queries: Points, query: Ints, row: Ints) -> Floats:
        """Return each pair's scaled differences, as (n_pairs, n_differences).

        A number has one difference. A category has two, because a mismatch differs in two one-hot
        dimensions, and so does a text.
        """
        differences = self.differences_without_texts(queries, query, row)
        if not self.rows.texts:
            return differences
        texts = queries.text_differences(query, self.rows, row, self.p)
        return np.hstack([differences, texts, texts])

    def differences_without_texts(self, queries: Points, query: Ints, row: Ints) -> Floats:
        """Return the `differences` of the numbers and categories."""
        # Subtracting before scaling preserves ties between large, close values such as timestamps.
        differences: Floats = queries.numbers.take(query, axis=0)
        differences -= self.rows.numbers.take(row, axis=0)
        if self._needs_scaling:
            differences *= self.factors
        if not self.rows.codes.shape[1]:
            return differences
        same = queries.codes.take(query, axis=0) == self.rows.codes.take(row, axis=0)
        row_values = self.rows.one_hot_values.take(row, axis=0)
        shared = row_values * same
        return np.hstack(
            [differences, queries.one_hot_values.take(query, 0) - shared, row_values - shared]
        )

    def embed(self, points: Points) -> Floats:
        """Return the points in the embedded space: (n, n_dimensions), centred, in float64.

        Texts and the categories in `code_columns` are left out. The screen adds them separately.
        """
        embedded: Floats = points.numbers - self._middle
        if self._needs_scaling:
            embedded *= self.factors
        if not len(self.one_hot_columns):
            return embedded
        return np.hstack(
            [embedded, points.one_hot(self.one_hot_columns, self.sizes[self.one_hot_columns])]
        )

    @property
    def sizes(self) -> Ints:
        """Return the number of values of each category in the prepared rows."""
        return self.geometry.sizes[: self.rows.codes.shape[1]]

    @property
    def max_one_hot(self) -> int:
        """Return the most values for which one-hot encoding is cheaper than comparing codes."""
        return 24 if self.norm == 2 else 4

    @cached_property
    def one_hot_columns(self) -> Ints:
        return np.flatnonzero(self.sizes <= self.max_one_hot)

    @cached_property
    def code_columns(self) -> Ints:
        """Return the categories that have too many values to embed, and are compared by code."""
        return np.flatnonzero(self.sizes > self.max_one_hot)

    @cached_property
    def sample(self) -> Points:
        return (
            self.rows
            if len(self.rows) <= _SAMPLE
            else self.rows.take(spaced(len(self.rows), _SAMPLE))
        )

    @cached_property
    def n_dimensions(self) -> int:
        return int(self.embed(self.rows.take(slice(0))).shape[1])

    @cached_property
    def _middle(self) -> Floats:
        middle = column_medians(self.sample.numbers)
        if not (is_huge := np.abs(middle) > 2.0**60).any():
            return middle
        # Most cells of a column may hold a placeholder such as 1e20. Subtracting that from the real
        # values would erase their digits, so such a column is not centred.
        is_placeholder = (self.sample.numbers == middle).mean(axis=0) > 0.5
        return np.where(is_huge & is_placeholder, 0, middle)

    @cached_property
    def _needs_scaling(self) -> bool:
        return bool((self.factors != 1).any())
