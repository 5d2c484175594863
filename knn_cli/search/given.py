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
        """Return the distance from each of the rows to each query, as (n_rows, n_queries)."""
        row, query = np.indices((len(rows), len(queries))).reshape(2, -1)
        return self.measure(Points.of_numbers(queries), query, rows.take(row)).reshape(
            len(rows), -1
        )


class FunctionMetric(GivenMetric):
    def __init__(self, geometry: Geometry, rows: Points) -> None:
        super().__init__(geometry, rows)
        self._row_list = list(rows.numbers)

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        function = self.geometry.function
        query_list, row_list = list(queries.numbers), self._row_list
        assert function is not None
        with np.errstate(all="warn", under="ignore"):
            pairs = zip(query.tolist(), row.tolist())
            results = [function(query_list[q], row_list[r]) for q, r in pairs]
        distance = np.array(results, float).reshape(len(query))
        # Rounding can leave a formula such as 1 − cos a little below 0, which is allowed.
        if not ((distance > -1e-9) & (distance < np.inf)).all():
            raise KnnError("The metric function must give finite distances of 0 or more.")
        return distance.clip(0, out=distance)


class Precomputed(GivenMetric):
    """A metric whose queries already hold their distances to the training rows.

    A dense query holds all of its distances as its numbers. A sparse query holds only the nearest,
    in the form of a text: each word is a training row, and the word's weight is that row's
    distance.
    """

    @staticmethod
    def training_rows(rows: Points) -> Points:
        """Return the rows with their index as a last column, so that none are merged as copies."""
        return replace(rows, numbers=np.column_stack([rows.numbers, np.arange(len(rows))]))

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        if queries.texts:
            return queries.texts[0].weights_of(query, row)
        distance: Floats = queries.numbers[query, row]
        return distance

    def tile(self, queries: Floats, rows: Ints) -> Floats:
        return np.ascontiguousarray(queries.take(rows, axis=1).T)


class PrecomputedIndex(Index[Points]):
    """An index for `Precomputed`. A sparse query's candidates are just the rows that it lists."""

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
        neighbors = exact.measured(
            self.metric, queries, block.repeat(listed.lengths), listed.word, None
        )
        return [(block, reduce(neighbors.nearest(k), block))]


class DirectScreen(Screen[Points]):
    """A screen whose estimates are the exact distances."""

    dtype = np.float64
    stretch = 1 + 2.0**-20
    tile_queries = 128

    def __init__(self, metric: GivenMetric) -> None:
        self.metric = metric

    def prepare_queries(self, queries: Points) -> PreparedQueries:
        return PreparedQueries(queries.numbers, np.zeros(len(queries)))

    def tile(self, prepared: PreparedQueries, rows: slice) -> Floats:
        return self.metric.tile(prepared.values, self.order[rows])

    def estimate_at(self, distance: Floats) -> Floats:
        return distance
