"""Brute force: screen every row, a tile at a time."""

import math
from typing import Any, Protocol

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.search.algorithms.candidates import Candidates
from knn_cli.search.metric import Screen
from knn_cli.search.points import Rows

# Pairs of a query and a row in one block.
_BLOCK_PAIRS = 1 << 27


class Algorithm(Protocol):
    """A way to find every row that might be within a query's limit."""

    block_size: int

    @property
    def screen(self) -> Screen[Any]: ...

    def sequence(self, queries: Any) -> Ints | None:
        """The order in which queries are best searched, if it matters."""

    def scan(self, candidates: Candidates) -> None: ...


class Brute:
    def __init__(self, screen: Screen[Any], n_rows: int, keeps_order: bool = False) -> None:
        self.screen = screen
        # Large blocks need fewer Python calls; small ones keep all threads busy until the end.
        self.block_size = max(screen.tile_queries, min(_BLOCK_PAIRS // n_rows, 16384))
        screen.arrange(np.arange(n_rows) if keeps_order else _scattered(n_rows))

    def sequence(self, queries: Rows) -> None:
        return None

    def scan(self, candidates: Candidates, rows: slice = slice(None)) -> None:
        prepared, (start, n_rows, _) = candidates.prepared, rows.indices(len(self.screen.order))
        width = max(self.screen.tile_width(candidates.k), self.screen.tile_cells // n_rows)
        parts = np.array_split(np.arange(len(prepared)), -(-len(prepared) // width))
        prepared_parts = (
            [prepared] if len(parts) == 1 else [prepared.take(queries) for queries in parts]
        )
        while start < n_rows:
            size = self.screen.tile_cells // len(parts[0])
            if not start:
                # The first tile sets the limits, so it has many more rows than are wanted.
                size = max(size, 64 * candidates.k)
            size = min(max(size, 16), n_rows - start)
            if size > max(32, 4 * candidates.k):
                # `add_tiles` takes rows in groups. The rows left over get a small tile.
                size -= size % (32 if size > 512 else 4)
            # Later tiles seldom hold a candidate, so their rows are checked in larger groups.
            rarity = (start + size) / max(candidates.k, 5)
            group = 32 if rarity > 2000 else 16 if rarity > 200 else 8
            for queries, own in zip(parts, prepared_parts):
                tile = self.screen.tile(own, slice(start, start + size))
                candidates.add_tiles(tile[None], np.array([start]), queries[None], not start, group)
                del tile  # The next tile then reuses this memory, which is still in the cache.
            start += size


def _scattered(n_rows: int) -> Ints:
    """A permutation that spreads each stretch over the whole table.

    In a sorted table every tile would otherwise be nearer than the last, and add many candidates.
    """
    step = max(1, round(n_rows * 0.6180339887))
    while math.gcd(step, n_rows) > 1:
        step += 1
    return np.arange(n_rows) * step % n_rows
