"""Searching rows with gaps, one pattern of gaps at a time.

Take the queries that have the same gaps, and the rows that all share the same columns with them.
Between those, the search is an ordinary Euclidean one on the shared columns. That is quicker than
the search with gaps, and can use a tree.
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

# A pattern gets indexes of its own only if it has this many queries, and this many pairs of a query
# and a row. With fewer, building them takes longer than it saves.
MIN_QUERIES, MIN_PAIRS = 300, 1 << 20
_ENTRIES_PER_BLOCK = 1 << 19


class GapIndex(Index[Points]):
    """An index that searches common patterns of gaps separately, and the rest as usual."""

    metric: GapEuclidean

    def map[T](
        self, queries: Points, k: int, reduce: Reduce[T], radius: Floats | None = None
    ) -> list[tuple[Ints, T]]:
        min_queries = max(MIN_QUERIES, MIN_PAIRS // len(self.distinct))
        if radius is not None or queries.texts or len(queries) < min_queries:
            return super().map(queries, k, reduce, radius)
        present, results = present_in(queries), []
        is_remaining = np.ones(len(queries), bool)
        for same_gaps in _rows_by_common_pattern(present, min_queries):
            is_remaining[same_gaps] = False
            subsets = list(self._subsets_for(present[same_gaps[0]], len(same_gaps)))
            for block in (
                same_gaps[chunk] for chunk in slices(len(same_gaps), _ENTRIES_PER_BLOCK // k)
            ):
                results.append(
                    (block, reduce(self._nearest(queries.take(block), k, subsets), block))
                )
        remaining = np.flatnonzero(is_remaining)
        others = super().map(
            queries.take(remaining),
            k,
            lambda neighbors, block: reduce(neighbors, remaining.take(block)),
        )
        return results + [(remaining.take(block), result) for block, result in others]

    def _subsets_for(
        self, has_column: Bools, n_queries: int
    ) -> Iterator[tuple[Ints, Index[Points], Bools | None]]:
        """Split the training rows into subsets, for queries that have the columns in `has_column`.

        Yield (rows, their index, the columns in that index). The rows with uncommon patterns come
        last, in an index that handles gaps, and their columns are None. Rows that share too few
        features with the queries are left out.
        """
        metric, shared = self.metric, present_in(self.distinct) & has_column
        min_shared = metric.min_shared(metric.features_of(has_column[None]).sum())
        is_remaining = metric.features_of(shared).sum(axis=1) >= min_shared
        for rows in _rows_by_common_pattern(shared, MIN_PAIRS // n_queries):
            if is_remaining[rows[0]]:
                is_remaining[rows], columns = False, shared[rows[0]]
                numbers, categories = np.split(columns, [len(metric.geometry.factors)])
                geometry = replace(
                    metric.geometry,
                    center=metric.geometry.center[numbers],
                    factors=metric.geometry.factors[numbers],
                    sizes=metric.geometry.sizes[categories],
                )
                points = _select_columns(self.distinct.take(rows), columns)
                search = replace(self.search, algorithm="auto")
                yield rows, Index(euclidean.Distance, geometry, points, search), columns
        if len(rows := np.flatnonzero(is_remaining)):
            yield rows, self.over(self.distinct.take(rows)), None

    def _nearest(
        self, queries: Points, k: int, subsets: list[tuple[Ints, Index[Points], Bools | None]]
    ) -> Neighbors:
        """Return the k nearest rows overall, which must be among the k nearest of each subset."""
        pairs: list[tuple[Ints, Ints]] = [(np.empty(0, np.intp), np.empty(0, np.intp))]
        for rows, index, columns in subsets:
            query, row = index.nearest_pairs(
                queries if columns is None else _select_columns(queries, columns), k
            )
            pairs.append((query, rows.take(row)))
        query, row = map(np.concatenate, zip(*pairs))
        return exact.measured(self.metric, queries, query, row, self.counts).nearest(k)


def _rows_by_common_pattern(patterns: Bools, min_rows: int) -> Iterator[Ints]:
    """Yield the rows of each pattern that at least `min_rows` rows have."""
    _, pattern_of_row = np.unique(row_keys(patterns), return_inverse=True)
    counts, rows = np.bincount(pattern_of_row), stable_order(pattern_of_row)
    offsets = offsets_of(counts)
    return (
        rows[offsets[pattern] : offsets[pattern + 1]]
        for pattern in np.flatnonzero(counts >= min_rows)
    )


def _select_columns(points: Points, columns: Bools) -> Points:
    numbers, categories = np.split(columns, [points.numbers.shape[1]])
    return Points(
        np.ascontiguousarray(points.numbers[:, numbers]),
        np.ascontiguousarray(points.codes[:, categories]),
        np.ascontiguousarray(points.one_hot_values[:, categories]),
        condition_values=points.condition_values,
    )
