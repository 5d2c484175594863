"""Cosine distance: 1 − cos, where cos is the cosine of the angle between two rows.

It is computed as half the squared distance between unit vectors. That is the same number, but it
loses no digits to cancellation near 0.
"""

import numpy as np

from knn_cli.arrays import Floats, Ints, reduce_rows
from knn_cli.runtime.workers import each_strip
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Geometry
from knn_cli.search.points import Points, norms

# A distance below this is only rounding error: the rows point the same way.
ZERO = 1e-30


def unit_vectors(points: Points, geometry: Geometry) -> Points:
    """Return the rows scaled by the geometry, and then normalised to length 1.

    Each text's norm is appended to the numbers, since normalising makes it differ between rows. One
    last dimension is 1 for a row of zeros and 0 for any other, which sets rows of zeros at right
    angles to all the rest.
    """
    n_numbers = points.numbers.shape[1] + len(points.texts)
    numbers = np.empty((len(points), n_numbers + 1))
    one_hot_values = np.empty(points.one_hot_values.shape)

    def fill(strip: slice) -> None:
        scaled = (points.numbers[strip] - geometry.center) * geometry.factors
        norm_columns = (text.norm[strip, None] for text in points.texts)
        zero_flag = np.zeros((len(scaled), 1))
        vectors = np.hstack([scaled, *norm_columns, points.one_hot_values[strip], zero_flag])
        largest = norms(vectors, np.inf)
        vectors[:, -1] = largest == 0
        # Dividing by the largest value first keeps the squares from overflowing.
        vectors /= np.where(largest > 0, largest, 1)[:, None]
        vectors /= norms(vectors, 2)[:, None]
        numbers[strip, :-1], numbers[strip, -1] = vectors[:, :n_numbers], vectors[:, -1]
        one_hot_values[strip] = vectors[:, n_numbers:-1]

    each_strip(fill, len(points), points.width + 1)
    text_norms = numbers[:, points.numbers.shape[1] : -1].T
    texts = tuple(text.with_norm(norm) for text, norm in zip(points.texts, text_norms))
    return Points(numbers, points.codes, one_hot_values, texts)


class Distance(EmbeddedMetric):
    default_scale = "none"

    def __init__(self, geometry: Geometry, rows: Points) -> None:
        super().__init__(geometry, rows)
        self.factors = np.ones(self.rows.numbers.shape[1])

    def prepare(self, rows: Points) -> Points:
        return unit_vectors(rows, self.geometry)

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        distance = reduce_rows(np.add, np.square(self.differences(queries, query, row))) / 2
        distance[distance < ZERO] = 0
        # A row of zeros is at exactly 1 from any row that is not all zeros.
        distance[queries.numbers[query, -1] != self.rows.numbers[row, -1]] = 1
        return distance

    def embedded_radius(self, distance: Floats) -> Floats:
        embedded_radius: Floats = np.sqrt(2 * (distance + ZERO))
        return embedded_radius
