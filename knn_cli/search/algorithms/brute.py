"""Brute force: screen every row, a tile at a time."""

import math
from typing import Any, Protocol

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.search.algorithms.candidates import Candidates
from knn_cli.search.conditions import Windows
from knn_cli.search.metric import Screen
from knn_cli.search.points import Rows

# A block is sized to hold about this many pairs of a query and a row.
_BLOCK_PAIRS = 1 << 27


class Algorithm(Protocol):
    """A way to find every row that might be within a query's limit."""

    block_size: int

    @property
    def screen(self) -> Screen[Any]: ...

    def query_order(self, queries: Any, windows: Windows | None) -> Ints | None:
        """Return the best order in which to search the queries, or None if any order will do."""

    def scan(self, candidates: Candidates) -> None:
        """Add to `candidates` every row whose estimate is within its query's limit."""


class Brute:
    def __init__(self, screen: Screen[Any], n_rows: int, keeps_order: bool = False) -> None:
        self.screen = screen
        # Large blocks need fewer Python calls, while small ones keep all threads busy to the end.
        self.block_size = max(screen.tile_queries, min(_BLOCK_PAIRS // n_rows, 16384))
        screen.arrange(np.arange(n_rows) if keeps_order else _scattered(n_rows))

    def query_order(self, queries: Rows, windows: Windows | None) -> None:
        return None

    def scan(self, candidates: Candidates, rows: slice = slice(None)) -> None:
        prepared, (start, n_rows, _) = candidates.prepared, rows.indices(len(self.screen.order))
        width = max(self.screen.tile_width(candidates.k), self.screen.tile_cells // n_rows)
        query_chunks = np.array_split(np.arange(len(prepared)), -(-len(prepared) // width))
        prepared_chunks = (
            [prepared]
            if len(query_chunks) == 1
            else [prepared.take(queries) for queries in query_chunks]
        )
        while start < n_rows:
            size = self.screen.tile_cells // len(query_chunks[0])
            if not start:
                # The first tile sets the limits, so it needs many more than k rows.
                size = max(size, 64 * candidates.k)
            size = min(max(size, 16), n_rows - start)
            if size > max(32, 4 * candidates.k):
                # `add_tiles` takes rows in bundles, so the size is rounded down to suit it. The
                # rows left over at the end get a small tile.
                size -= size % (32 if size > 512 else 4)
            # Later tiles seldom hold a candidate, so their rows are checked in larger bundles.
            rows_per_neighbor = (start + size) / max(candidates.k, 5)
            bundle_size = 32 if rows_per_neighbor > 2000 else 16 if rows_per_neighbor > 200 else 8
            for queries, prepared_chunk in zip(query_chunks, prepared_chunks):
                tile = self.screen.tile(prepared_chunk, slice(start, start + size))
                candidates.add_tiles(
                    tile[None], np.array([start]), queries[None], start == 0, bundle_size
                )
                # Freeing this lets the next tile reuse its memory, which is still in the cache.
                del tile
            start += size


def _scattered(n_rows: int) -> Ints:
    """Return an order of the rows in which any consecutive run is spread over the whole table.

    In a sorted table, each tile could otherwise be nearer to a query than the one before, and so
    add many candidates. Stepping by the golden ratio spreads the rows evenly.
    """
    step = max(1, round(n_rows * 0.6180339887))
    while math.gcd(step, n_rows) > 1:
        step += 1
    return np.arange(n_rows) * step % n_rows
