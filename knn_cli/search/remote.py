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
from knn_cli.runtime.heap import keep_some_freed_memory
from knn_cli.runtime.workers import Cluster, serial_blas, threads
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Rows
from knn_cli.search.searcher import Searcher
from knn_cli.version import __version__

# Tasks are sized to take about this long. That is far longer than Dask needs to hand one over, yet
# short enough to cancel promptly.
_TASK_SECONDS = 0.3
# On a large cluster tasks are made longer, or its one scheduler could not keep every thread busy.
_MAX_TASKS_PER_SECOND = 40
# Until a task has been timed, tasks are sized to compare about this many cells.
FIRST_TASK_CELLS = 10**10
# These bound the number of queries in one task.
MIN_QUERIES, _MAX_QUERIES = 64, 1 << 16
# A task stops once it holds more neighbours than this, which can happen when many rows tie. The
# queries that it has not searched are sent again.
_MAX_ENTRIES = 1 << 21


class WorkerSearch:
    """The search as each worker holds it. The worker builds the algorithm at its first task."""

    def __init__(self, searcher: Searcher[Any], n_queries: int) -> None:
        self.searcher = searcher
        self.n_queries = n_queries  # About how many queries one worker thread will get in all.

    def run(self, job: bytes) -> tuple[list[tuple[Ints, Neighbors]], float]:
        """Search at least one of the job's queries. Return the blocks, and the seconds taken."""
        version, queries, k, radius = pickle.loads(job)
        if version != __version__:
            raise KnnError(f"A worker has knn {__version__}, but this is knn {version}.")
        keep_some_freed_memory()
        with threads(1), serial_blas():  # Dask gives each task a thread.
            request = self.searcher.request(queries, k, radius, max(self.n_queries, len(queries)))
            searches = (
                self.searcher.search(request, block) for block in self.searcher.blocks_of(request)
            )
            blocks, n_entries, start = [], 0, time.perf_counter()
            for block, neighbors in chain.from_iterable(searches):
                # `replace` makes a copy without the cached properties, which need not be sent back.
                blocks.append((block, replace(neighbors)))
                if (n_entries := n_entries + len(neighbors.row)) > _MAX_ENTRIES:
                    break
        return blocks, time.perf_counter() - start


class RemoteSearch:
    """The caller's side of the search, which cuts the queries into tasks for the workers."""

    def __init__(self, cluster: Cluster, searcher: Searcher[Any], n_queries: int) -> None:
        self._cluster = cluster
        self._shared = cluster.share(WorkerSearch(searcher, n_queries // cluster.n_threads))
        n_cells = len(searcher.metric.rows) * (searcher.metric.width + 10)
        self._queries_per_task = FIRST_TASK_CELLS // n_cells

    def blocks(
        self, queries: Rows, k: int, radius: Floats | None
    ) -> Iterator[tuple[Ints, Neighbors]]:
        """Yield (query indices, their neighbours) as tasks finish, sizing tasks by their speed."""
        waiting = deque([np.arange(len(queries))])

        def next_job() -> tuple[Ints, object] | None:
            if not waiting:
                return None
            even_share = -(-len(queries) // self._cluster.n_threads)
            size = max(min(self._queries_per_task, even_share, _MAX_QUERIES), MIN_QUERIES)
            sent, rest = np.split(waiting.popleft(), [size])
            if len(rest):
                waiting.appendleft(rest)
            radii = None if radius is None else radius.take(sent)
            return sent, (__version__, queries.take(sent), k, radii)

        for sent, (blocks, seconds) in self._cluster.results(self._shared, next_job):
            done = np.concatenate([block for block, _ in blocks])
            if len(done) < len(sent):
                waiting.append(np.delete(sent, done))
                self._queries_per_task = len(done)
            elif 2 * len(done) >= min(self._queries_per_task, _MAX_QUERIES):
                target_seconds = max(_TASK_SECONDS, self._cluster.n_threads / _MAX_TASKS_PER_SECOND)
                self._queries_per_task = int(len(done) * target_seconds / seconds)
            for block, neighbors in blocks:
                yield sent.take(block), neighbors
