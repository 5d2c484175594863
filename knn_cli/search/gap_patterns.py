"""Searching rows with gaps, pattern by pattern.

Queries with one pattern of gaps, and rows that share the same columns with them, are an ordinary
euclidean search on those columns. That is quicker than the search with gaps, and may use a tree.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, offsets_of, row_keys, slices, stable_order
from knn_cli.search import exact
from knn_cli.search.gaps import GapEuclidean, present_in
from knn_cli.search.index import Index, Reduce
from knn_cli.search.metrics import euclidean
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Points

# Fewer queries, or fewer pairs, do not repay an index of their own.
MIN_QUERIES, MIN_PAIRS = 300, 1 << 20
_ENTRIES_PER_BLOCK = 1 << 19


class GapIndex(Index[Points]):
    metric: GapEuclidean

    def map[T](
        self, queries: Points, k: int, reduce: Reduce[T], radius: Floats | None = None
    ) -> list[tuple[Ints, T]]:
        least = max(MIN_QUERIES, MIN_PAIRS // len(self.distinct))
        if radius is not None or queries.texts or len(queries) < least:
            return super().map(queries, k, reduce, radius)
        present, results = present_in(queries), []
        is_left = np.ones(len(queries), bool)
        for alike in _large_groups(present, least):
            is_left[alike] = False
            parts = list(self._parts_for(present[alike[0]], len(alike)))
            for block in (alike[s] for s in slices(len(alike), _ENTRIES_PER_BLOCK // k)):
                results.append((block, reduce(self._nearest(queries.take(block), k, parts), block)))
        left = np.flatnonzero(is_left)
        others = super().map(queries.take(left), k, lambda found, b: reduce(found, left.take(b)))
        return results + [(left.take(block), result) for block, result in others]

    def _parts_for(
        self, has_column: Bools, n_queries: int
    ) -> Iterator[tuple[Ints, Index[Points], Bools | None]]:
        """Sets of rows, each with its index and the columns that this has; None if it has gaps."""
        metric, shared = self.metric, present_in(self.distinct) & has_column
        n_needed = metric.needed(metric.features_of(has_column[None]).sum())
        is_left = metric.features_of(shared).sum(axis=1) >= n_needed
        for rows in _large_groups(shared, MIN_PAIRS // n_queries):
            if is_left[rows[0]]:
                is_left[rows], columns = False, shared[rows[0]]
                numbers, categories = np.split(columns, [len(metric.geometry.factors)])
                geometry = replace(
                    metric.geometry,
                    center=metric.geometry.center[numbers],
                    factors=metric.geometry.factors[numbers],
                    sizes=metric.geometry.sizes[categories],
                )
                points = _only(self.distinct.take(rows), columns)
                search = replace(self.search, algorithm="auto")
                yield rows, Index(euclidean.Distance, geometry, points, search), columns
        if len(rows := np.flatnonzero(is_left)):
            yield rows, self.over(self.distinct.take(rows)), None

    def _nearest(
        self, queries: Points, k: int, parts: list[tuple[Ints, Index[Points], Bools | None]]
    ) -> Neighbors:
        """The k nearest of all are among the k nearest of each part."""
        pairs = [(np.empty(0, np.intp), np.empty(0, np.intp))]
        for rows, index, columns in parts:
            query, row = index.nearest_pairs(
                queries if columns is None else _only(queries, columns), k
            )
            pairs.append((query, rows.take(row)))
        query, row = map(np.concatenate, zip(*pairs))
        return exact.measured(self.metric, queries, query, row, self.counts).nearest(k)


def _large_groups(patterns: Bools, least: int) -> Iterator[Ints]:
    """The rows of each pattern that at least so many have."""
    _, group = np.unique(row_keys(patterns), return_inverse=True)
    counts, rows = np.bincount(group), stable_order(group)
    offsets = offsets_of(counts)
    return (rows[offsets[each] : offsets[each + 1]] for each in np.flatnonzero(counts >= least))


def _only(points: Points, columns: Bools) -> Points:
    numbers, categories = np.split(columns, [points.numbers.shape[1]])
    return Points(
        np.ascontiguousarray(points.numbers[:, numbers]),
        np.ascontiguousarray(points.codes[:, categories]),
        np.ascontiguousarray(points.one_hot_values[:, categories]),
    )
