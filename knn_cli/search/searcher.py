"""Finding the neighbours of one block of queries: scan, measure, and scan again if need be."""

import threading
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints, slices
from knn_cli.options import Search
from knn_cli.plain_data import plain_data
from knn_cli.runtime.workers import n_threads
from knn_cli.search import exact
from knn_cli.search.algorithms.brute import Algorithm
from knn_cli.search.algorithms.candidates import (
    MAX_CANDIDATES,
    MAX_QUERIES,
    Candidates,
    NeedsFinerScreen,
    TooManyCandidates,
    scanning_subset,
)
from knn_cli.search.algorithms.choice import build_algorithm, choose_algorithm, usable_algorithm
from knn_cli.search.conditions import ConditionRows, Filter, Windows
from knn_cli.search.metric import Metric, Precision, PreparedQueries
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Rows


@plain_data
class Request[R: Rows]:
    """Some queries, what to find for them, and the algorithm to use."""

    queries: R  # These have been through `Metric.prepare`.
    k: int
    radius: Floats | None
    algorithm: str
    windows: Windows | None  # Which rows each query admits, if there are conditions.


class Searcher[R: Rows]:
    """The distinct training rows, with the algorithms that have been built on them so far."""

    def __init__(
        self,
        metric: Metric[R],
        counts: Ints | None,
        search: Search,
        conditions: ConditionRows | None,
    ) -> None:
        """`counts` is the number of copies of each distinct row, or None if no row has a copy."""
        self.metric, self.counts, self._search = metric, counts, search
        self.conditions = conditions
        # The conditions' numbers, in the order in which each algorithm's screen holds the rows.
        self._arranged: WeakKeyDictionary[Algorithm, Floats] = WeakKeyDictionary()
        self._built: dict[tuple[str, Precision], Algorithm] = {}
        self._chosen = usable_algorithm(metric, search.algorithm)
        self._k = 1  # The k for which the algorithm was chosen.
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        # A lock cannot be pickled, and the algorithms are built again when they are needed.
        return type(self), (self.metric, self.counts, self._search, self.conditions)

    def choose(self, n_queries: int, k: int) -> str:
        """Return the name of the algorithm to use, given the total number of queries."""
        with self._lock:
            if self._chosen != "auto":
                return self._chosen
            self._k = k
            share = None if self.conditions is None else self.conditions.share_admitted
            name, is_final = choose_algorithm(self.metric, n_queries, k, self.algorithm, share)
            if is_final:
                self._chosen = name
                self._built = {key: built for key, built in self._built.items() if key[0] == name}
            return name

    def algorithm(self, name: str, precision: Precision = Precision.FLOAT32) -> Algorithm:
        """Return the named algorithm, building it on first use."""
        with self._lock:
            if (name, precision) not in self._built:
                self._built[name, precision] = build_algorithm(
                    self.metric, name, self._search, self._k, precision, self.conditions
                )
            return self._built[name, precision]

    def request(self, queries: R, k: int, radius: Floats | None, total_queries: int) -> Request[R]:
        algorithm = self.choose(total_queries, k)
        return Request(self.metric.prepare(queries), k, radius, algorithm, self.windows(queries))

    def windows(self, queries: R) -> Windows | None:
        if self.conditions is None:
            return None
        assert queries.condition_values is not None
        return self.conditions.rule.windows(queries.condition_values)

    def _filter(self, algorithm: Algorithm, windows: Windows | None, block: Ints) -> Filter | None:
        if self.conditions is None or windows is None:
            return None
        with self._lock:
            if algorithm not in self._arranged:
                self._arranged[algorithm] = self.conditions.at(algorithm.screen.order)
            return Filter(self._arranged[algorithm], windows.take(block))

    def blocks_of(self, request: Request[R]) -> list[Ints]:
        """Split the queries' indices into blocks, so that each thread gets equally many."""
        algorithm, n_queries = self.algorithm(request.algorithm), len(request.queries)
        size = min(algorithm.block_size, max(MAX_CANDIDATES // (4 * request.k), 1), MAX_QUERIES)
        n_blocks = -(-n_queries // (size * n_threads())) * n_threads()
        is_order_useful = n_blocks > 1 or request.windows is not None
        order = algorithm.query_order(request.queries, request.windows) if is_order_useful else None
        if order is None:
            order = np.arange(n_queries)
        return [order[chunk] for chunk in slices(n_queries, -(-n_queries // n_blocks))]

    def search(
        self, request: Request[R], block: Ints, precision: Precision = Precision.FLOAT32
    ) -> Iterator[tuple[Ints, Neighbors]]:
        """Yield (query indices, their neighbours) until the whole block has been searched.

        A block with too many candidates is split up. Queries for which the screen is too coarse are
        searched again at the next precision.
        """
        try:
            neighbors = self._neighbors(
                self.algorithm(request.algorithm, precision), request, block
            )
        except NeedsFinerScreen as error:
            finer = Precision(precision + 1)
            retries = [(block[error.is_coarse], finer), (block[~error.is_coarse], precision)]
        except TooManyCandidates:
            retries = [(subset, precision) for subset in np.array_split(block, min(len(block), 4))]
        else:
            yield block, neighbors
            return
        for subset, subset_precision in retries:
            if len(subset):
                yield from self.search(request, subset, subset_precision)

    def _neighbors(self, algorithm: Algorithm, request: Request[R], block: Ints) -> Neighbors:
        screen, k, queries = algorithm.screen, request.k, request.queries.take(block)
        prepared = screen.prepare_queries(queries)
        counts, filter = self.counts, self._filter(algorithm, request.windows, block)

        def scan(
            prepared: PreparedQueries, limit: Floats | None, filter: Filter | None
        ) -> tuple[Ints, Ints, Floats]:
            candidates = Candidates(screen, prepared, k, limit, filter)
            algorithm.scan(candidates)
            return *candidates.pairs(), candidates.limit

        def limit_for(radius: Floats) -> Floats:
            return screen.limit(prepared, radius * (1 + TOLERANCE))

        if request.radius is not None:
            radius = request.radius.take(block)
            query, row, _ = scan(prepared, limit_for(radius), filter)
            return exact.measured(self.metric, queries, query, row, counts).within(radius)

        # The first scan has to guess its limits. The k-th distance among its candidates is at least
        # the true k-th distance, so a query whose final limit covers that distance has missed
        # nothing. Any other query is scanned again, out to that distance.
        query, row, scanned_limit = scan(prepared, None, filter)
        neighbors = exact.measured(self.metric, queries, query, row, counts)
        radius = neighbors.kth_distance(k)
        limit = limit_for(radius)
        incomplete = ~(limit <= scanned_limit)
        if not incomplete.any():
            return neighbors.within(radius)
        rescanned = np.flatnonzero(incomplete)
        with scanning_subset(rescanned, len(prepared)):
            more_query, more_row, _ = scan(
                prepared.take(rescanned),
                limit.take(rescanned),
                filter and filter.of_queries(rescanned),
            )
        complete = ~incomplete.take(query)
        query = np.concatenate([query[complete], rescanned.take(more_query)])
        row = np.concatenate([row[complete], more_row])
        return exact.measured(self.metric, queries, query, row, counts).nearest(k)
