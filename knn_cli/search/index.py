"""The entry point of the search.

Queries are searched in blocks, on every core. Each block's neighbours are reduced to a small result
before its thread takes the next block, which keeps memory low.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints, stable_order
from knn_cli.options import Search
from knn_cli.runtime import progress
from knn_cli.runtime.workers import Cluster, current_cluster, run_all, serial_blas, threads
from knn_cli.search import exact
from knn_cli.search.conditions import ConditionRows
from knn_cli.search.metric import Geometry, Metric
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Copies, Rows
from knn_cli.search.remote import RemoteSearch
from knn_cli.search.searcher import Searcher

# A function that turns a block's neighbours, and the indices of its queries, into a small result.
type Reduce[T] = Callable[[Neighbors, Ints], T]

# A job's size is queries × rows × the metric's width. Below this size, starting threads takes
# longer than the search.
SMALL_JOB = 1 << 22
# Up to this size, measuring every pair is quicker than screening.
_TINY_JOB = 1 << 17


def _join_in_query_order(blocks: list[tuple[Ints, tuple[Array, ...]]]) -> tuple[Array, ...]:
    """Join the blocks' arrays, putting each query's row at its index. This empties `blocks`."""
    n_queries = sum(len(block) for block, _ in blocks)
    joined = tuple(
        np.empty((n_queries, *block_array.shape[1:]), block_array.dtype)
        for block_array in blocks[0][1]
    )
    while blocks:
        block, block_arrays = blocks.pop()
        for array, block_array in zip(joined, block_arrays):
            array[block] = block_array
    return joined


class Index[R: Rows]:
    """Training rows, ready to be searched. Copies of a row are searched once."""

    def __init__(
        self,
        metric: type[Metric[R]],
        geometry: Geometry,
        rows: R,
        search: Search,
        copies: Copies | None = None,
    ) -> None:
        with threads(search.jobs):
            self.copies = copies or rows.copies()
            self.distinct = rows.take(self.copies.first) if self.copies.any else rows
            self.metric = metric(geometry, self.distinct)
        self.search, self.counts = search, self.copies.counts if self.copies.any else None
        conditions = None
        if geometry.conditions is not None:
            assert self.distinct.condition_values is not None
            conditions = ConditionRows(geometry.conditions, self.distinct.condition_values)
        self.searcher = Searcher(self.metric, self.counts, search, conditions)
        self._n_expected = self._n_searched = 0
        self._remote = _RemoteSlot()

    @property
    def has_conditions(self) -> bool:
        """Whether a query may have fewer neighbours than were asked for, or none."""
        return self.searcher.conditions is not None

    def over(self, rows: R) -> Index[R]:
        """Return an index of other rows, with the same metric and search options."""
        return Index(type(self.metric), self.metric.geometry, rows, self.search)

    def expect(self, n_queries: int, k: int) -> None:
        """Prepare for this many queries in all, which tells `auto` whether a tree would pay."""
        self._n_expected = max(self._n_expected, n_queries)
        if n_queries and not self._needs_no_screen(n_queries) and not current_cluster():
            with serial_blas() if n_queries * len(self.distinct) > SMALL_JOB else nullcontext():
                self.searcher.algorithm(self.searcher.choose(n_queries, k))

    def map[T](
        self, queries: R, k: int, reduce: Reduce[T], radius: Floats | None = None
    ) -> list[tuple[Ints, T]]:
        """Search the queries in blocks, and return (query indices, `reduce`'s result) for each.

        The search finds each query's k nearest rows with all their ties or, if `radius` is given,
        every row within the query's radius. The blocks have no fixed size.
        """
        if not len(queries):
            return []
        self._n_searched += len(queries)
        if radius is None and self._needs_no_screen(len(queries)):
            prepared, block = self.metric.prepare(queries), np.arange(len(queries))
            neighbors = exact.nearest(
                self.metric, prepared, k, self.counts, self._admitted(queries)
            )
            return [(block, reduce(neighbors, block))]
        is_small = len(queries) * len(self.distinct) * self.metric.width < SMALL_JOB
        total_queries, results = max(self._n_searched, self._n_expected), []
        with (
            progress.stage("Searching", len(queries)) as stage,
            nullcontext() if is_small else serial_blas(),
            threads(1 if is_small else self.search.jobs),
        ):

            def reduce_all(blocks: Iterator[tuple[Ints, Neighbors]]) -> None:
                for block, neighbors in blocks:
                    results.append((block, reduce(neighbors, block)))
                    stage.done += len(block)

            if (cluster := current_cluster()) and not is_small:
                reduce_all(self._remote_search(cluster, total_queries).blocks(queries, k, radius))
            else:
                request = self.searcher.request(queries, k, radius, total_queries)
                searches = (
                    self.searcher.search(request, block)
                    for block in self.searcher.blocks_of(request)
                )
                run_all(reduce_all, searches)
        return sorted(results, key=lambda result: result[0][0])

    def gather(self, queries: R, k: int, reduce: Reduce[tuple[Array, ...]]) -> tuple[Array, ...]:
        """Search as `map` does, and return arrays with one row for each query, in query order.

        `reduce` must return such arrays for its block. There must be at least one query.
        """
        return _join_in_query_order(self.map(queries, k, reduce))

    def regather(
        self, kept: list[tuple[Neighbors, Ints]], reduce: Reduce[tuple[Array, ...]]
    ) -> tuple[Array, ...]:
        """Do as `gather` does, but reuse the (neighbours, block) pairs of an earlier search."""

        def reduce_again(pair: tuple[Neighbors, Ints]) -> tuple[Ints, tuple[Array, ...]]:
            neighbors, block = pair
            return block, reduce(neighbors, block)

        return _join_in_query_order(run_all(reduce_again, kept))

    def collect(
        self, queries: R, k: int, reduce: Reduce[tuple[Array, ...]], radius: Floats | None = None
    ) -> tuple[Array, ...]:
        """Search as `map` does, and return arrays with one value for each entry, in query order.

        `reduce` must return such arrays for its block. The first must hold each entry's query,
        numbered within the block. In the result, it is numbered within `queries`.
        """
        blocks = self.map(queries, k, reduce, radius)
        query = np.concatenate([block.take(arrays[0]) for block, arrays in blocks])
        order = stable_order(query)
        other_arrays = zip(*(arrays[1:] for _, arrays in blocks))
        return query.take(order), *(np.concatenate(arrays).take(order) for arrays in other_arrays)

    def nearest_pairs(self, queries: R, k: int) -> tuple[Ints, Ints]:
        """Return (query, training row) for each query's k nearest, with every tie and copy."""

        def listed(neighbors: Neighbors, _: Ints) -> tuple[Ints, ...]:
            expanded, _ = neighbors.with_copies_listed(self.copies)
            return expanded.query, expanded.row

        query, row = self.collect(queries, k, listed)
        return query, row

    def _admitted(self, queries: R) -> Bools | None:
        """Return whether each query admits each row, as (n_queries, n_rows), if any might not."""
        if (windows := self.searcher.windows(queries)) is None:
            return None
        assert self.distinct.condition_values is not None
        return windows.admit(self.distinct.condition_values.T, np.arange(len(queries))[:, None])

    def _needs_no_screen(self, n_queries: int) -> bool:
        """Say whether to measure every row, which is quickest for a tiny job or a query or two."""
        tiny = n_queries * len(self.distinct) * self.metric.width <= _TINY_JOB
        return self.search.algorithm == "auto" and (
            tiny or max(self._n_searched, self._n_expected) <= 2
        )

    def _remote_search(self, cluster: Cluster, n_queries: int) -> RemoteSearch:
        with self._remote.lock:
            if self._remote.search is None:
                self._remote.search = RemoteSearch(cluster, self.searcher, n_queries)
            return self._remote.search


class _RemoteSlot:
    """A slot for the search on a cluster, which is started on first use. It pickles as empty."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.search: RemoteSearch | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()
