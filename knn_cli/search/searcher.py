"""Finding the neighbours of one block of queries: by which algorithm, and how exactly."""

import threading
from collections.abc import Iterator
from typing import Any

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
    among,
)
from knn_cli.search.algorithms.choice import build_algorithm, choose_algorithm, usable_algorithm
from knn_cli.search.metric import Metric, Precision, PreparedQueries
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Rows


@plain_data
class Request[R: Rows]:
    queries: R  # As the metric has prepared them.
    k: int
    radius: Floats | None
    algorithm: str


class Searcher[R: Rows]:
    """Distinct rows, and the algorithms that have been built on them."""

    def __init__(self, metric: Metric[R], counts: Ints | None, search: Search) -> None:
        """`counts` are the copies of each row, if there are any."""
        self.metric, self.counts, self._search = metric, counts, search
        self._built: dict[tuple[str, Precision], Algorithm] = {}
        self._chosen = usable_algorithm(metric, search.algorithm)
        self._k = 1  # That for which the algorithm was chosen.
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.metric, self.counts, self._search)

    def choose(self, n_queries: int, k: int) -> str:
        """The algorithm for this many queries in all."""
        with self._lock:
            if self._chosen != "auto":
                return self._chosen
            self._k = k
            name, is_final = choose_algorithm(self.metric, n_queries, k, self.algorithm)
            if is_final:
                self._chosen = name
                self._built = {key: built for key, built in self._built.items() if key[0] == name}
            return name

    def algorithm(self, name: str, precision: Precision = Precision.FLOAT32) -> Algorithm:
        with self._lock:
            if (name, precision) not in self._built:
                self._built[name, precision] = build_algorithm(
                    self.metric, name, self._search, self._k, precision
                )
            return self._built[name, precision]

    def request(self, queries: R, k: int, radius: Floats | None, n_in_all: int) -> Request[R]:
        return Request(self.metric.prepare(queries), k, radius, self.choose(n_in_all, k))

    def blocks_of(self, request: Request[R]) -> list[Ints]:
        """The queries' positions, in equally many blocks for each thread."""
        algorithm, n_queries = self.algorithm(request.algorithm), len(request.queries)
        size = min(algorithm.block_size, max(MAX_CANDIDATES // (4 * request.k), 1), MAX_QUERIES)
        n_blocks = -(-n_queries // (size * n_threads())) * n_threads()
        sequence = algorithm.sequence(request.queries) if n_blocks > 1 else None
        if sequence is None:
            sequence = np.arange(n_queries)
        return [sequence[part] for part in slices(n_queries, -(-n_queries // n_blocks))]

    def search(
        self, request: Request[R], block: Ints, precision: Precision = Precision.FLOAT32
    ) -> Iterator[tuple[Ints, Neighbors]]:
        """One block: in parts if it has too many candidates, or on a finer screen if need be."""
        try:
            found = self._neighbors(self.algorithm(request.algorithm, precision), request, block)
        except NeedsFinerScreen as need:
            finer = Precision(precision + 1)
            retries = [(block[need.is_coarse], finer), (block[~need.is_coarse], precision)]
        except TooManyCandidates:
            retries = [(part, precision) for part in np.array_split(block, min(len(block), 4))]
        else:
            yield block, found
            return
        for part, its_precision in retries:
            if len(part):
                yield from self.search(request, part, its_precision)

    def _neighbors(self, algorithm: Algorithm, request: Request[R], block: Ints) -> Neighbors:
        screen, k, queries = algorithm.screen, request.k, request.queries.take(block)
        prepared = screen.prepare_queries(queries)
        counts = self.counts

        def scanned(prepared: PreparedQueries, limit: Floats | None) -> tuple[Ints, Ints, Floats]:
            candidates = Candidates(screen, prepared, k, limit)
            algorithm.scan(candidates)
            return *candidates.pairs(), candidates.limit

        def needed(radius: Floats) -> Floats:
            return screen.limit(prepared, radius * (1 + TOLERANCE))

        if request.radius is not None:
            radius = request.radius.take(block)
            query, row, _ = scanned(prepared, needed(radius))
            return exact.measured(self.metric, queries, query, row, counts).within(radius)

        # The scan guesses its limits. The candidates' k-th distance is at least the true one, so
        # a guess that covers it has missed nothing; any other query is scanned again, to that
        # distance.
        query, row, covered = scanned(prepared, None)
        found = exact.measured(self.metric, queries, query, row, counts)
        radius = found.kth_distance(k)
        limit = needed(radius)
        incomplete = ~(limit <= covered)
        if not incomplete.any():
            return found.within(radius)
        again = np.flatnonzero(incomplete)
        with among(again, len(prepared)):
            more_query, more_row, _ = scanned(prepared.take(again), limit.take(again))
        complete = ~incomplete.take(query)
        query = np.concatenate([query[complete], again.take(more_query)])
        row = np.concatenate([row[complete], more_row])
        return exact.measured(self.metric, queries, query, row, counts).nearest(k)
