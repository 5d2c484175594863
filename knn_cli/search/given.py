"""Distances that a Python caller supplies, as a function or as a matrix. Brute force only."""

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError
from knn_cli.search.metric import BruteForceMetric, Geometry, PreparedQueries, Screen
from knn_cli.search.points import Points


class GivenMetric(BruteForceMetric[Points]):
    width = 1

    def screen(self, in_float64: bool) -> "DirectScreen":
        return DirectScreen(self)

    def tile(self, queries: Floats, rows: Ints) -> Floats:
        """Every distance, (n_rows, n_queries)."""
        row, query = np.indices((len(rows), len(queries))).reshape(2, -1)
        return self.measure(Points.of_numbers(queries), query, rows.take(row)).reshape(
            len(rows), -1
        )


class FunctionMetric(GivenMetric):
    def __init__(self, geometry: Geometry, rows: Points) -> None:
        super().__init__(geometry, rows)
        self._each_row = list(rows.numbers)

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        function, mine, theirs = self.geometry.function, list(queries.numbers), self._each_row
        assert function is not None
        with np.errstate(all="warn", under="ignore"):
            each = [function(mine[q], theirs[r]) for q, r in zip(query.tolist(), row.tolist())]
        distance = np.array(each, float).reshape(len(query))
        # Rounding leaves a formula such as 1 − cos a little below 0.
        if not ((distance > -1e-9) & (distance < np.inf)).all():
            raise KnnError("The metric function must give finite distances of 0 or more.")
        return distance.clip(0, out=distance)


class Precomputed(GivenMetric):
    """A query is its distances to the training rows."""

    @staticmethod
    def training_rows(matrix: Floats) -> Points:
        """The rows' own distances, and a last column that keeps equal rows apart."""
        return Points.of_numbers(np.column_stack([matrix, np.arange(len(matrix))]))

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        distance: Floats = queries.numbers[query, row]
        return distance

    def tile(self, queries: Floats, rows: Ints) -> Floats:
        return np.ascontiguousarray(queries.take(rows, axis=1).T)


class DirectScreen(Screen[Points]):
    """Its estimates are the distances themselves."""

    dtype = np.float64
    stretch = 1 + 2.0**-20
    tile_queries = 128

    def __init__(self, metric: GivenMetric) -> None:
        self.metric = metric

    def prepare_queries(self, queries: Points) -> PreparedQueries:
        return PreparedQueries(queries.numbers, np.zeros(len(queries)))

    def tile(self, prepared: PreparedQueries, rows: slice) -> Floats:
        return self.metric.tile(prepared.coordinates, self.order[rows])

    def estimate_at(self, distance: Floats) -> Floats:
        return distance
