"""Metrics whose rows can be placed in a space with a 1-, 2- or infinity-norm."""

from functools import cached_property

import numpy as np

from knn_cli.arrays import Floats, Ints, middle_of, spaced
from knn_cli.search.metric import Geometry, Metric
from knn_cli.search.points import Points, norms, powered

# Rows sampled to find the middle of the data; a median, so that outliers do not move it.
_SAMPLE = 255


class EmbeddedMetric(Metric[Points]):
    """By default, a norm of the scaled differences. Any such metric works with every algorithm.

    A subclass may measure otherwise, so long as two rows at distance d are embedded at most
    `embedded_radius(d)` apart.
    """

    norm = 2.0
    # How far `embedded_radius` usually overshoots, as a factor. A low guess costs a second pass.
    margin = 1.0
    # `embed` misplaces a row by at most relative_error × its norm + absolute_error.
    relative_error = 2.0**-50
    absolute_error = 0.0

    def __init__(self, geometry: Geometry, rows: Points) -> None:
        self.factors = geometry.factors
        super().__init__(geometry, rows)
        self.n_differences = self.rows.width + self.rows.codes.shape[1] + 2 * len(rows.texts)
        self.width = self.n_differences + 2 * rows.words_a_row

    @property
    def has_tree_bounds(self) -> bool:
        return not self.rows.texts

    @property
    def p(self) -> float:
        """The norm that `measure` takes, which may not be that of the embedding."""
        return self.norm

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        return norms(self.differences(queries, query, row), self.norm)

    def contributions(self, queries: Points, query: Ints, row: Ints) -> Floats:
        terms = powered(self.differences(queries, query, row), self.norm)
        n_numbers, n_categories = self.rows.numbers.shape[1], self.rows.codes.shape[1]
        categories, texts = np.hsplit(terms[:, n_numbers:], [2 * n_categories])
        numbers = terms[:, : min(n_numbers, len(self.geometry.factors))]
        return np.hstack([numbers, *(np.add(*np.hsplit(each, 2)) for each in (categories, texts))])

    def embedded_radius(self, distance: Floats) -> Floats:
        return distance

    def differences(self, queries: Points, query: Ints, row: Ints) -> Floats:
        """(n_pairs, n_differences): one entry a number, then two a category and two a text."""
        differences = self.differences_without_texts(queries, query, row)
        if not self.rows.texts:
            return differences
        texts = queries.text_differences(query, self.rows, row, self.p)
        return np.hstack([differences, texts, texts])

    def differences_without_texts(self, queries: Points, query: Ints, row: Ints) -> Floats:
        """Subtracting before scaling keeps the ties of large, close values such as timestamps."""
        differences: Floats = queries.numbers.take(query, axis=0)
        differences -= self.rows.numbers.take(row, axis=0)
        if self._scales:
            differences *= self.factors
        if not self.rows.codes.shape[1]:
            return differences
        same = queries.codes.take(query, axis=0) == self.rows.codes.take(row, axis=0)
        theirs = self.rows.one_hot_values.take(row, axis=0)
        shared = theirs * same
        return np.hstack(
            [differences, queries.one_hot_values.take(query, 0) - shared, theirs - shared]
        )

    def embed(self, points: Points) -> Floats:
        """(n, n_dimensions) float64, centred, without texts or the categories in `code_columns`."""
        coordinates: Floats = points.numbers - self._middle
        if self._scales:
            coordinates *= self.factors
        if not len(self.one_hot_columns):
            return coordinates
        return np.hstack(
            [coordinates, points.one_hot(self.one_hot_columns, self.sizes[self.one_hot_columns])]
        )

    @property
    def sizes(self) -> Ints:
        return self.geometry.sizes[: self.rows.codes.shape[1]]

    @property
    def most_one_hot(self) -> int:
        """Up to this many values, a category is cheaper one-hot than compared by its codes."""
        return 24 if self.norm == 2 else 4

    @cached_property
    def one_hot_columns(self) -> Ints:
        return np.flatnonzero(self.sizes <= self.most_one_hot)

    @cached_property
    def code_columns(self) -> Ints:
        return np.flatnonzero(self.sizes > self.most_one_hot)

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
        middle = middle_of(self.sample.numbers)
        if not (is_huge := np.abs(middle) > 2.0**60).any():
            return middle
        # A code such as 1e20 in most cells, if taken from the others, would erase their digits.
        is_code = (self.sample.numbers == middle).mean(axis=0) > 0.5
        return np.where(is_huge & is_code, 0, middle)

    @cached_property
    def _scales(self) -> bool:
        return bool((self.factors != 1).any())
