"""Distances that a Python caller supplies, as a function or as a matrix. Brute force only."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError
from knn_cli.search import exact
from knn_cli.search.index import Index, Reduce
from knn_cli.search.metric import BruteForceMetric, Geometry, Precision, PreparedQueries, Screen
from knn_cli.search.points import Points


class GivenMetric(BruteForceMetric[Points]):
    width = 1

    def screen(self, precision: Precision) -> DirectScreen:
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
    """A query is its distances to the training rows: all of them as its numbers, or only the
    nearest as its text, in which a word is a row and its weight that row's distance."""

    @staticmethod
    def training_rows(rows: Points) -> Points:
        """The rows' own distances, and a last column that keeps equal rows apart."""
        return replace(rows, numbers=np.column_stack([rows.numbers, np.arange(len(rows))]))

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        if queries.texts:
            return queries.texts[0].weights_of(query, row)
        distance: Floats = queries.numbers[query, row]
        return distance

    def tile(self, queries: Floats, rows: Ints) -> Floats:
        return np.ascontiguousarray(queries.take(rows, axis=1).T)


class PrecomputedIndex(Index[Points]):
    """Where a query lists only some rows, those are its candidates."""

    def map[T](
        self, queries: Points, k: int, reduce: Reduce[T], radius: Floats | None = None
    ) -> list[tuple[Ints, T]]:
        if not queries.texts:
            return super().map(queries, k, reduce, radius)
        (listed,), block = queries.texts, np.arange(len(queries))
        if listed.lengths.min() < k:
            raise KnnError(
                f"{k} neighbors per samples are required, but some samples have only "
                f"{listed.lengths.min()}. Lower n_neighbors, or list more rows."
            )
        found = exact.measured(
            self.metric, queries, block.repeat(listed.lengths), listed.word, None
        )
        return [(block, reduce(found.nearest(k), block))]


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
