"""The search: blocks of queries, on every core, each reduced before the next is begun."""

import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext

import numpy as np

from knn_cli.arrays import Floats, Ints, stable_order
from knn_cli.options import Search
from knn_cli.runtime import progress
from knn_cli.runtime.workers import Cluster, current_cluster, run_all, serial_blas, threads
from knn_cli.search import exact
from knn_cli.search.metric import Geometry, Metric
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Copies, Rows
from knn_cli.search.remote import RemoteSearch
from knn_cli.search.searcher import Searcher

# Turns the neighbours of some queries, and those queries' positions, into something small.
type Reduce[T] = Callable[[Neighbors, Ints], T]

# Below this many pairs of cells, starting threads costs more than the search.
SMALL_JOB = 1 << 22
# Below this many, measuring every pair is quicker than screening.
_TINY_JOB = 1 << 14


def _in_place(blocks: list[tuple[Ints, tuple[Floats, ...]]]) -> tuple[Floats, ...]:
    n_queries = sum(len(positions) for positions, _ in blocks)
    whole = tuple(np.empty((n_queries, *part.shape[1:]), part.dtype) for part in blocks[0][1])
    while blocks:
        positions, parts = blocks.pop()
        for array, part in zip(whole, parts):
            array[positions] = part
    return whole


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
        self.searcher = Searcher(self.metric, self.counts, search)
        self._expected = self._asked = 0
        self._remote = _Remote()

    def over(self, rows: R) -> Index[R]:
        """An index of other rows, measured and searched as these are."""
        return Index(type(self.metric), self.metric.geometry, rows, self.search)

    def expect(self, n_queries: int, k: int) -> None:
        """Get ready for this many queries in all, which tells `auto` whether a tree would pay."""
        self._expected = n_queries
        if n_queries and not self._needs_no_screen(n_queries) and not current_cluster():
            with serial_blas() if n_queries * len(self.distinct) > SMALL_JOB else nullcontext():
                self.searcher.algorithm(self.searcher.choose(n_queries, k))

    def map[T](
        self, queries: R, k: int, reduce: Reduce[T], radius: Floats | None = None
    ) -> list[tuple[Ints, T]]:
        """Reduce the k nearest rows of the queries, with all ties, or all within each `radius`.

        Gives (positions of a block's queries, its result), for blocks of no fixed size.
        """
        if not len(queries):
            return []
        self._asked += len(queries)
        if radius is None and self._needs_no_screen(len(queries)):
            asked, block = self.metric.prepare(queries), np.arange(len(queries))
            pairs = exact.nearest_pairs(self.metric, asked, k)
            found = exact.measured(self.metric, asked, *pairs, self.counts).nearest(k)
            return [(block, reduce(found, block))]
        is_small = len(queries) * len(self.distinct) * self.metric.width < SMALL_JOB
        n_in_all, results = max(self._asked, self._expected), []
        with (
            progress.stage("Searching", len(queries)) as stage,
            nullcontext() if is_small else serial_blas(),
            threads(1 if is_small else self.search.jobs),
        ):

            def reduce_all(blocks: Iterator[tuple[Ints, Neighbors]]) -> None:
                for block, found in blocks:
                    results.append((block, reduce(found, block)))
                    stage.done += len(block)

            if (cluster := current_cluster()) and not is_small:
                reduce_all(self._on(cluster, n_in_all).blocks(queries, k, radius))
            else:
                request = self.searcher.request(queries, k, radius, n_in_all)
                searches = (
                    self.searcher.search(request, b) for b in self.searcher.blocks_of(request)
                )
                run_all(reduce_all, searches)
        return sorted(results, key=lambda result: result[0][0])

    def gather(self, queries: R, k: int, reduce: Reduce[tuple[Floats, ...]]) -> tuple[Floats, ...]:
        """As `map`, for a reduction that gives arrays with one row a query. Needs a query."""
        return _in_place(self.map(queries, k, reduce))

    def regather(
        self, kept: list[tuple[Neighbors, Ints]], reduce: Reduce[tuple[Floats, ...]]
    ) -> tuple[Floats, ...]:
        """As `gather`, for the blocks that an earlier reduction kept."""
        return _in_place(run_all(lambda pair: (pair[1], reduce(*pair)), kept))

    def collect(
        self, queries: R, k: int, reduce: Reduce[tuple[Floats, ...]], radius: Floats | None = None
    ) -> tuple[Floats, ...]:
        """As `map`, for a reduction that gives arrays with one value an entry, the first being the
        entry's query within the block. They are joined in the order of the queries."""
        blocks = self.map(queries, k, reduce, radius)
        query = np.concatenate([block.take(parts[0]) for block, parts in blocks])
        order = stable_order(query)
        others = zip(*(parts[1:] for _, parts in blocks))
        return query.take(order), *(np.concatenate(parts).take(order) for parts in others)

    def nearest_pairs(self, queries: R, k: int) -> tuple[Ints, Ints]:
        """(query, training row) for each query's k nearest, with every tie and every copy."""

        def listed(found: Neighbors, _: Ints) -> tuple[Ints, ...]:
            each, _ = found.with_copies_listed(self.copies)
            return each.query, each.row

        query, row = self.collect(queries, k, listed)
        return query, row

    def _needs_no_screen(self, n_queries: int) -> bool:
        """Measuring every row is quickest for a tiny job, and for the first query or two."""
        tiny = n_queries * len(self.distinct) * self.metric.width <= _TINY_JOB
        return self.search.algorithm == "auto" and (tiny or max(self._asked, self._expected) <= 2)

    def _on(self, cluster: Cluster, n_queries: int) -> RemoteSearch:
        with self._remote.lock:
            if self._remote.search is None:
                self._remote.search = RemoteSearch(cluster, self.searcher, n_queries)
            return self._remote.search


class _Remote:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.search: RemoteSearch | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()
