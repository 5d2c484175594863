"""1 − cos, as half the squared distance between unit vectors, which does not cancel near 0."""

import numpy as np

from knn_cli.arrays import Floats, Ints, reduce_rows
from knn_cli.runtime.workers import each_strip
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Geometry
from knn_cli.search.points import Points, norms

# Distances below this are rounding: the rows point the same way.
ZERO = 1e-30


def unit_vectors(points: Points, geometry: Geometry) -> Points:
    """The scaled rows at length 1.

    Each text's norm joins the numbers, since it now differs between rows. A last dimension is 1 for
    zero rows, and sets them at right angles to all others.
    """
    n_numbers = points.numbers.shape[1] + len(points.texts)
    numbers = np.empty((len(points), n_numbers + 1))
    one_hot_values = np.empty(points.one_hot_values.shape)

    def fill(part: slice) -> None:
        scaled = (points.numbers[part] - geometry.center) * geometry.factors
        of_texts = (text.norm[part, None] for text in points.texts)
        last = np.zeros((len(scaled), 1))
        whole = np.hstack([scaled, *of_texts, points.one_hot_values[part], last])
        largest = norms(whole, np.inf)
        whole[:, -1] = largest == 0
        whole /= np.where(largest > 0, largest, 1)[:, None]  # Or the squares might overflow.
        whole /= norms(whole, 2)[:, None]
        numbers[part, :-1], numbers[part, -1] = whole[:, :n_numbers], whole[:, -1]
        one_hot_values[part] = whole[:, n_numbers:-1]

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
        distance[queries.numbers[query, -1] != self.rows.numbers[row, -1]] = 1
        return distance

    def embedded_radius(self, distance: Floats) -> Floats:
        embedded_radius: Floats = np.sqrt(2 * (distance + ZERO))
        return embedded_radius
