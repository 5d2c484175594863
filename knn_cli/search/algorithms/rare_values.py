"""A search that starts with the rows that share one of the query's rare category values.

Such rows are few, so an inverted index can list them. Every other row differs from the query in all
the columns of rare values, which puts it at least a known distance away. If the query's neighbours
among the listed rows are nearer than that, the query is *settled*: no other row needs to be
scanned.
"""

from typing import Any

import numpy as np

from knn_cli.arrays import Bools, Floats, offsets_of, runs, slices_by_load, stable_order
from knn_cli.search.algorithms.brute import Algorithm
from knn_cli.search.algorithms.candidates import Candidates, scanning_subset
from knn_cli.search.conditions import Filter, Windows
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import PreparedQueries
from knn_cli.search.screens.base import NormScreen

# A column's values are rare if, on average, at most this share of the rows have a given row's
# value.
_RARE_SHARE = 1 / 300
_PAIRS_AT_ONCE = 1 << 17


def rare_columns(metric: EmbeddedMetric) -> list[int]:
    """Return the columns whose values are rare, as indices into `metric.code_columns`."""
    counts = (np.bincount(metric.rows.codes[:, column] + 1) for column in metric.code_columns)
    shares = (np.square(value_counts / len(metric.rows)).sum() for value_counts in counts)
    return [place for place, share in enumerate(shares) if share <= _RARE_SHARE]


class RareValuesFirst:
    def __init__(self, fallback: Algorithm, columns: list[int]) -> None:
        """`fallback` scans for the queries that the listed rows do not settle."""
        assert isinstance(fallback.screen, NormScreen)
        self.screen, self.block_size = fallback.screen, fallback.block_size
        self._fallback, self._columns = fallback, columns
        metric = self.screen.metric
        self._codes = metric.rows.codes[:, metric.code_columns[columns]][self.screen.order].T
        # Each column's inverted index holds the positions sorted by value, and where each value
        # starts among them.
        sizes = metric.sizes[metric.code_columns[columns]]
        self._inverted_indexes = [
            (stable_order(codes + 1), offsets_of(np.bincount(codes + 1, minlength=size + 1)))
            for codes, size in zip(self._codes, sizes)
        ]

    def query_order(self, queries: Any, windows: Windows | None) -> None:
        return None

    def scan(self, candidates: Candidates) -> None:
        listed, is_settled = self.scan_shared_values(
            candidates.prepared, candidates.k, candidates.limit, candidates.filter
        )
        query, position, estimate = listed.by_query()
        kept = is_settled.take(query)
        candidates.add_pairs(query[kept], position[kept], estimate[kept])
        if len(unsettled := np.flatnonzero(~is_settled)):
            fallback_candidates = candidates.of_queries(unsettled)
            with scanning_subset(unsettled, len(is_settled)):
                self._fallback.scan(fallback_candidates)
                candidates.take_over(unsettled, fallback_candidates)
        candidates.lower_to(np.where(is_settled, listed.limit, np.inf))

    def scan_shared_values(
        self, prepared: PreparedQueries, k: int, limit: Floats, filter: Filter | None = None
    ) -> tuple[Candidates, Bools]:
        """Return the candidates that share a rare value, and a mask of the settled queries."""
        listed = Candidates(self.screen, prepared, k, None if k else limit.copy(), filter)
        codes, costs = (extra[:, self._columns] for extra in prepared.extras)
        for column, (positions, offsets) in enumerate(self._inverted_indexes):
            values = codes[:, column].astype(np.intp) + 1
            starts, counts = offsets.take(values), np.diff(offsets).take(values)
            for chunk in slices_by_load(counts, _PAIRS_AT_ONCE):
                query, place = runs(starts[chunk], counts[chunk])
                query, position = query + chunk.start, positions.take(place)
                # A row that also shares an earlier column's value has been listed already.
                is_new = (self._codes[:column, position] != codes[query, :column].T).all(axis=0)
                query, position = query[is_new], position[is_new]
                estimates = self.screen.tiles(prepared.take(query[:, None]), position, 1)
                listed.add_pairs(query, position, estimates.ravel())
        listed.tighten()
        # Dividing by `stretch` allows for the rounding of the costs, and of their sum, to the
        # screen's precision.
        min_unlisted_estimate = self.screen.combine.reduce(costs, axis=1) / self.screen.stretch
        return listed, listed.limit < min_unlisted_estimate
