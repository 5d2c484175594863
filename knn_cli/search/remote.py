"""The search on a cluster. Workers find each block's neighbours, and the caller reduces them."""

import pickle
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError
from knn_cli.plain_data import plain_data
from knn_cli.runtime.heap import keep_some_freed_memory
from knn_cli.runtime.workers import Cluster, serial_blas, threads
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Rows
from knn_cli.search.searcher import Searcher
from knn_cli.version import __version__

# A task takes about this long: far longer than Dask needs to pass it on, yet soon cancelled.
_TASK_SECONDS = 0.3
# On a large cluster tasks are longer, or its one scheduler could not keep every thread busy.
_MAX_TASKS_PER_SECOND = 40
FIRST_TASK_CELLS = 10**10
MIN_QUERIES, _MAX_QUERIES = 64, 1 << 16
# A task stops at this many neighbours, however many rows tie, and its other queries are sent again.
_MAX_ENTRIES = 1 << 21


@plain_data
class WorkerSearch:
    """What each worker holds. Its algorithm is built there, when the first task comes."""

    searcher: Searcher[Any]
    n_queries: int  # About how many a worker will get in all.

    def run(self, job: bytes) -> tuple[list[tuple[Ints, Neighbors]], float]:
        """Blocks of neighbours for at least one of the queries, and the seconds that they took."""
        version, queries, k, radius = pickle.loads(job)
        if version != __version__:
            raise KnnError(f"A worker has knn {__version__}, but this is knn {version}.")
        keep_some_freed_memory()
        with threads(1), serial_blas():  # Dask gives each task a thread.
            request = self.searcher.request(queries, k, radius, max(self.n_queries, len(queries)))
            searches = (self.searcher.search(request, b) for b in self.searcher.blocks_of(request))
            blocks, n_entries, start = [], 0, time.perf_counter()
            for block, found in chain.from_iterable(searches):
                blocks.append((block, replace(found)))  # A copy, without what it has cached.
                if (n_entries := n_entries + len(found.row)) > _MAX_ENTRIES:
                    break
        return blocks, time.perf_counter() - start


class RemoteSearch:
    def __init__(self, cluster: Cluster, searcher: Searcher[Any], n_queries: int) -> None:
        self._cluster = cluster
        self._shared = cluster.share(WorkerSearch(searcher, n_queries // cluster.n_threads))
        n_cells = len(searcher.metric.rows) * (searcher.metric.width + 10)
        self._queries_a_task = FIRST_TASK_CELLS // n_cells

    def blocks(
        self, queries: Rows, k: int, radius: Floats | None
    ) -> Iterator[tuple[Ints, Neighbors]]:
        waiting = deque([np.arange(len(queries))])

        def next_job() -> tuple[Ints, object] | None:
            if not waiting:
                return None
            even_share = -(-len(queries) // self._cluster.n_threads)
            size = max(min(self._queries_a_task, even_share, _MAX_QUERIES), MIN_QUERIES)
            asked, rest = np.split(waiting.popleft(), [size])
            if len(rest):
                waiting.appendleft(rest)
            radii = None if radius is None else radius.take(asked)
            return asked, (__version__, queries.take(asked), k, radii)

        for asked, (blocks, seconds) in self._cluster.results(self._shared, next_job):
            done = np.concatenate([block for block, _ in blocks])
            if len(done) < len(asked):
                waiting.append(np.delete(asked, done))
                self._queries_a_task = len(done)
            elif 2 * len(done) >= min(self._queries_a_task, _MAX_QUERIES):
                wanted = max(_TASK_SECONDS, self._cluster.n_threads / _MAX_TASKS_PER_SECOND)
                self._queries_a_task = int(len(done) * wanted / seconds)
            for block, found in blocks:
                yield asked.take(block), found
