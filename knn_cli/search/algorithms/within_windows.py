"""Brute force under conditions, which screens only the rows that lie near the queries' windows.

Rows and queries are both sorted by their conditions' numbers. A chunk of consecutive queries then
has windows that lie close together, and its rows form a few runs.
"""

import math
from typing import Any

import numpy as np

from knn_cli.arrays import Bools, Ints, slices, stable_order
from knn_cli.search.algorithms import tree as trees
from knn_cli.search.algorithms.candidates import Candidates
from knn_cli.search.conditions import ConditionRows, Windows, extremes_of_runs
from knn_cli.search.metric import Screen
from knn_cli.search.points import Rows

# Rows are kept or skipped in runs of at least the first number, which is a multiple of any bundle's
# size. Runs are made longer if there would be more of them than the second number.
_MIN_RUN, _MAX_RUNS = 64, 2048
# A chunk of fewer queries would spend its time in Python and not in NumPy.
_MIN_CHUNK = 96
# The first tile is short, since it is masked whole.
_FIRST_TILE_RUNS = 8


class WithinWindows:
    block_size = 4096

    def __init__(self, screen: Screen[Any], rows: ConditionRows) -> None:
        self.screen, self._rows, n_rows = screen, rows, len(rows.values)
        self._run = _MIN_RUN * -(-n_rows // (_MIN_RUN * _MAX_RUNS))
        self._tree = trees.build(rows.locations(), self._run)
        screen.arrange(self._tree.rows[~self._tree.is_padding])
        self._lowest, self._highest = extremes_of_runs(rows.at(screen.order), self._run)

    def query_order(self, queries: Rows, windows: Windows | None) -> Ints:
        return stable_order(self._tree.leaves_of(self._rows.locations(windows).T.copy()))

    def scan(self, candidates: Candidates) -> None:
        assert candidates.filter is not None
        windows, n_queries = candidates.filter.windows, len(candidates.prepared)
        # A larger chunk is screened more efficiently, but spreads over more rows.
        size = max(int(4 * math.sqrt(self._rows.n_admitted)), _MIN_CHUNK)
        size = min(size, self.screen.tile_width(candidates.k))
        for chunk in slices(n_queries, size):
            queries = np.arange(chunk.start, chunk.stop)
            is_needed = self._runs_needed(windows.take(queries))
            prepared = candidates.prepared.take(queries)
            for number, rows in enumerate(self._tiles(is_needed, len(queries), candidates.k)):
                tile = self.screen.tile(prepared, rows)
                candidates.add_tiles(tile[None], np.array([rows.start]), queries[None], number == 0)
                del tile  # The next tile then reuses its memory, which is still in the cache.

    def _runs_needed(self, windows: Windows) -> Bools:
        """Return a mask of the runs that any of these windows overlaps."""
        is_needed = windows.around_all().overlap(self._lowest, self._highest, np.zeros(1, np.intp))
        near, queries = np.flatnonzero(is_needed), np.arange(windows.low.shape[1])
        lowest, highest = self._lowest[:, near], self._highest[:, near]
        is_needed[near] = windows.overlap(lowest, highest, queries[:, None]).any(axis=0)
        return is_needed

    def _tiles(self, is_needed: Bools, n_queries: int, k: int) -> list[slice]:
        """Return the positions of each tile, which between them cover the needed runs."""
        runs_per_tile = max(self.screen.tile_cells // (n_queries * self._run), 1)
        n_runs = min(max(_FIRST_TILE_RUNS, 64 * k // self._run), runs_per_tile)
        tiles, n_rows = [], len(self.screen.order)
        edges = np.flatnonzero(np.diff(is_needed, prepend=False, append=False))
        for start, end in edges.reshape(-1, 2).tolist():
            while start < end:
                stop = min(start + n_runs, end)
                tiles.append(slice(start * self._run, min(stop * self._run, n_rows)))
                start, n_runs = stop, min(2 * n_runs, runs_per_tile)
        return tiles
