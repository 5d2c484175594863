"""The search: blocks of queries, on every core, each reduced before the next is begun."""

import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any, Generic, TypeVar

import numpy as np

from knn_cli import progress
from knn_cli.arrays import TOLERANCE, Floats, Ints, slices, stable_order
from knn_cli.options import Search
from knn_cli.plain_data import plain_data
from knn_cli.search import exact
from knn_cli.search.brute import Algorithm
from knn_cli.search.candidates import (
    MOST_CANDIDATES,
    MOST_QUERIES,
    Candidates,
    NeedsFinerScreen,
    TooManyCandidates,
    among,
)
from knn_cli.search.choice import build_algorithm, choose_algorithm, usable_algorithm
from knn_cli.search.metric import Geometry, Metric, Precision, PreparedQueries, R
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Copies
from knn_cli.workers import n_threads, run_all, serial_blas, threads

T = TypeVar("T")

# Turns the neighbours of some queries, and those queries' positions, into something small.
Reduce = Callable[[Neighbors, Ints], T]

# Below this many pairs of cells, starting threads costs more than the search.
_SMALL_JOB = 1 << 22
# Below this many, measuring every pair is quicker than screening.
_TINY_JOB = 1 << 14


@plain_data
class _Request(Generic[R, T]):
    queries: R
    k: int
    radius: Floats | None
    reduce: Reduce[T]
    name: str


def _in_place(blocks: list[tuple[Ints, tuple[Floats, ...]]]) -> tuple[Floats, ...]:
    n_queries = sum(len(positions) for positions, _ in blocks)
    whole = tuple(np.empty((n_queries, *part.shape[1:]), part.dtype) for part in blocks[0][1])
    while blocks:
        positions, parts = blocks.pop()
        for array, part in zip(whole, parts):
            array[positions] = part
    return whole


class Index(Generic[R]):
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
        self.search = search
        self._built: dict[tuple[str, Precision], Algorithm] = {}
        self._chosen = usable_algorithm(self.metric, search.algorithm)
        self._expected = self._asked = 0
        self._k = 1  # That for which the algorithm was chosen.
        self._lock = threading.RLock()

    def over(self, rows: R) -> "Index[R]":
        """An index of other rows, measured and searched as these are."""
        return Index(type(self.metric), self.metric.geometry, rows, self.search)

    def expect(self, n_queries: int, k: int) -> None:
        """Get ready for this many queries in all, which tells `auto` whether a tree would pay."""
        self._expected = n_queries
        if n_queries and not self._needs_no_screen(n_queries):
            with serial_blas() if n_queries * len(self.distinct) > _SMALL_JOB else nullcontext():
                self._algorithm(self._choose(n_queries, k))

    def map(
        self, queries: R, k: int, reduce: Reduce[T], radius: Floats | None = None
    ) -> list[tuple[Ints, T]]:
        """Reduce the k nearest rows of the queries, with all ties, or all within each `radius`.

        Gives (positions of a block's queries, its result), in no fixed order.
        """
        if not len(queries):
            return []
        self._asked += len(queries)
        if radius is None and self._needs_no_screen(len(queries)):
            asked, block = self.metric.prepare(queries), np.arange(len(queries))
            pairs = exact.nearest_pairs(self.metric, asked, k)
            found = exact.measured(self.metric, asked, *pairs, self._counts).nearest(k)
            return [(block, reduce(found, block))]
        small = len(queries) * len(self.distinct) * self.metric.width < _SMALL_JOB
        with (
            progress.stage("Searching") as stage,
            nullcontext() if small else serial_blas(),
            threads(1 if small else self.search.jobs),
        ):
            request = _Request(
                self.metric.prepare(queries), k, radius, reduce, self._choose(len(queries), k)
            )
            algorithm = self._algorithm(request.name, precision=Precision.FLOAT32)
            size = min(algorithm.block_size, max(MOST_CANDIDATES // (4 * k), 1), MOST_QUERIES)
            n_blocks = -(-len(queries) // (size * n_threads())) * n_threads()
            sequence = algorithm.sequence(request.queries) if n_blocks > 1 else None
            if sequence is None:
                sequence = np.arange(len(queries))
            blocks = [sequence[part] for part in slices(len(queries), -(-len(queries) // n_blocks))]
            stage.total = len(blocks)

            def reduced(block: Ints) -> list[tuple[Ints, T]]:
                return list(self._reduced(request, block))

            return [each for done in run_all(stage.counting(reduced), blocks) for each in done]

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

    @property
    def _counts(self) -> Ints | None:
        return self.copies.counts if self.copies.any else None

    def _needs_no_screen(self, n_queries: int) -> bool:
        """Measuring every row is quickest for a tiny job, and for the first query or two."""
        tiny = n_queries * len(self.distinct) * self.metric.width <= _TINY_JOB
        return self.search.algorithm == "auto" and (tiny or max(self._asked, self._expected) <= 2)

    def _choose(self, n_queries: int, k: int) -> str:
        with self._lock:
            if self._chosen != "auto":
                return self._chosen
            self._k = k
            name, final = choose_algorithm(
                self.metric, max(n_queries, self._asked, self._expected), k, self._algorithm
            )
            if final:
                self._chosen = name
                self._built = {key: built for key, built in self._built.items() if key[0] == name}
            return name

    def _algorithm(self, name: str, precision: Precision = Precision.FLOAT32) -> Algorithm:
        with self._lock:
            if (name, precision) not in self._built:
                self._built[name, precision] = build_algorithm(
                    self.metric, name, self.search, self._k, precision
                )
            return self._built[name, precision]

    def _reduced(
        self, request: _Request[R, T], block: Ints, precision: Precision = Precision.FLOAT32
    ) -> Iterator[tuple[Ints, T]]:
        """Reduce one block, in parts if it has too many candidates, or on a finer screen."""
        algorithm = self._algorithm(request.name, precision)
        try:
            found = self._neighbors(algorithm, request, block)
        except NeedsFinerScreen as need:
            finer = Precision(precision + 1)
            retries = [(block[need.is_coarse], finer), (block[~need.is_coarse], precision)]
        except TooManyCandidates:
            retries = [(part, precision) for part in np.array_split(block, min(len(block), 4))]
        else:
            yield block, request.reduce(found, block)
            return
        for part, its_precision in retries:
            if len(part):
                yield from self._reduced(request, part, its_precision)

    def _neighbors(self, algorithm: Algorithm, request: _Request[R, Any], block: Ints) -> Neighbors:
        screen, k, queries = algorithm.screen, request.k, request.queries.take(block)
        prepared = screen.prepare_queries(queries)
        counts = self._counts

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

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_lock": None, "_built": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.RLock())
