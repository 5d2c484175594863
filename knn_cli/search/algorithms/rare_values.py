"""A search that starts with the rows that share one of the query's rare category values.

Those are few, and can be listed. Any other row differs in all such columns, which puts it at
least a known way off. Where the listed rows are nearer than that, no other row need be scanned.
"""

from typing import Any

import numpy as np

from knn_cli.arrays import Floats, Ints, by_load, offsets_of, runs, stable_order
from knn_cli.search.algorithms.brute import Algorithm
from knn_cli.search.algorithms.candidates import Candidates, among
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import PreparedQueries
from knn_cli.search.screens.norms import NormScreen

# A column's values are rare if a row shares its own with at most this share of the rows.
_RARE_SHARE = 1 / 300
_PAIRS_AT_ONCE = 1 << 17


def rare_columns(metric: EmbeddedMetric) -> list[int]:
    """Their places among the metric's `code_columns`."""
    counts = (np.bincount(metric.rows.codes[:, column] + 1) for column in metric.code_columns)
    shares = (np.square(each / len(metric.rows)).sum() for each in counts)
    return [place for place, share in enumerate(shares) if share <= _RARE_SHARE]


class RareValuesFirst:
    def __init__(self, rest: Algorithm, columns: list[int]) -> None:
        """`rest` scans for the queries that the listed rows do not settle."""
        assert isinstance(rest.screen, NormScreen)
        self.screen, self.block_size = rest.screen, rest.block_size
        self._rest, self._columns = rest, columns
        metric = self.screen.metric
        self._codes = metric.rows.codes[:, metric.code_columns[columns]][self.screen.order].T
        # For each column: the positions in order of their value, and where each value starts.
        sizes = metric.sizes[metric.code_columns[columns]]
        self._lists = [
            (stable_order(codes + 1), offsets_of(np.bincount(codes + 1, minlength=size + 1)))
            for codes, size in zip(self._codes, sizes)
        ]

    def sequence(self, queries: Any) -> None:
        return None

    def scan(self, candidates: Candidates) -> None:
        listed, is_settled = self.listed(candidates.prepared, candidates.k, candidates.limit)
        query, position, estimate = listed.by_query()
        kept = is_settled.take(query)
        candidates.add_pairs(query[kept], position[kept], estimate[kept])
        if len(others := np.flatnonzero(~is_settled)):
            limit = None if candidates.k else candidates.limit.take(others)
            rest = Candidates(self.screen, candidates.prepared.take(others), candidates.k, limit)
            with among(others, len(is_settled)):
                self._rest.scan(rest)
                candidates.take_over(others, rest)
        candidates.lower_to(np.where(is_settled, listed.limit, np.inf))

    def listed(self, prepared: PreparedQueries, k: int, limit: Floats) -> tuple[Candidates, Ints]:
        """The candidates among the rows that share a value, and the queries that need no others."""
        found = Candidates(self.screen, prepared, k, None if k else limit.copy())
        codes, costs = (extra[:, self._columns] for extra in prepared.extras)
        for column, (positions, offsets) in enumerate(self._lists):
            values = codes[:, column].astype(np.intp) + 1
            starts, counts = offsets.take(values), np.diff(offsets).take(values)
            for part in by_load(counts, _PAIRS_AT_ONCE):
                query, place = runs(starts[part], counts[part])
                query, position = query + part.start, positions.take(place)
                # A row that also shares an earlier column's value has been listed already.
                is_new = (self._codes[:column, position] != codes[query, :column].T).all(axis=0)
                query, position = query[is_new], position[is_new]
                estimates = self.screen.tiles(prepared.take(query[:, None]), position, 1)
                found.add_pairs(query, position, estimates.ravel())
        found.tighten()
        # The costs were rounded to the screen's precision, and so was their sum.
        least_of_others = self.screen.combine.reduce(costs, axis=1) / self.screen.stretch
        return found, found.limit < least_of_others
