"""Jaccard distance: 1 − the size of two sets' intersection ÷ the size of their union.

A row's set holds its 0/1 columns that are 1, and its value of each category.
"""

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints, reduce_rows
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Geometry
from knn_cli.search.metrics.cosine import unit_vectors
from knn_cli.search.points import Points


class Distance(EmbeddedMetric):
    default_scale = "none"
    scalable = weighable = False
    reads = "sets"
    margin = 1.03

    def __init__(self, geometry: Geometry, rows: Points) -> None:
        super().__init__(geometry, rows)
        self.factors = np.ones(self.rows.numbers.shape[1])

    def prepare(self, rows: Points) -> Points:
        # `unit_vectors` gives empty sets a member that only they have. They are thus at distance 0
        # from each other, and at 1 from all other rows.
        return unit_vectors(rows, self.geometry)

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        in_query, in_row = queries.numbers.take(query, 0) > 0, self.rows.numbers.take(row, 0) > 0
        same = queries.codes.take(query, axis=0) == self.rows.codes.take(row, axis=0)
        seen = queries.one_hot_values.take(query, axis=0) > 0
        n_both = _count(in_query & in_row) + _count(same)
        n_either = _count(in_query | in_row) + _count(seen & ~same) + same.shape[1]
        distance: Floats = (n_either - n_both) / n_either
        return distance

    def embedded_radius(self, distance: Floats) -> Floats:
        # With similarity s = 1 − d, cos = both / √(|A||B|) ≥ 2 both / (|A| + |B|) = 2s / (1 + s).
        # So the unit vectors' squared distance, 2 − 2 cos, is at most 2d / (2 − d).
        capped = np.minimum(distance, 1)
        embedded_radius: Floats = np.sqrt(2 * capped / (2 - capped))
        return embedded_radius


def _count(members: Bools) -> Array:
    ones: Array = members.astype(np.int32)
    return reduce_rows(np.add, ones)
