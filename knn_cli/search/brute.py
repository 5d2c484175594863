"""Brute force: score every row, a tile at a time."""

import math
from typing import Any, Protocol

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.search.metric import Screen
from knn_cli.search.points import Rows
from knn_cli.search.shortlist import Shortlist


class Algorithm(Protocol):
    """A way to offer a shortlist every row that might be within its limits."""

    block_size: int

    @property
    def screen(self) -> Screen[Any]: ...

    def sequence(self, queries: Any) -> Ints | None:
        """The order in which queries are best searched, if it matters."""

    def scan(self, shortlist: Shortlist) -> None: ...


class Brute:
    def __init__(self, screen: Screen[Any], n_rows: int) -> None:
        self.screen = screen
        self.block_size = min(max(screen.tile_queries, screen.tile_cells // n_rows), 8192)
        screen.arrange(_scattered(n_rows))

    def sequence(self, queries: Rows) -> None:
        return None

    def scan(self, shortlist: Shortlist) -> None:
        probe, n_rows, start = shortlist.probe, len(self.screen.order), 0
        queries = np.arange(len(probe))[None]
        while start < n_rows:
            # The first tile sets the limits, so it has many more rows than are wanted.
            size = max(self.screen.tile_cells // len(probe), 16 if start else 32 * shortlist.k, 16)
            size = min(size, n_rows - start)
            if size > max(32, 4 * shortlist.k):
                size -= size % 32  # Whole groups; the rows left over get a small tile of their own.
            tile = self.screen.tile(probe, slice(start, start + size))
            # The more rows have been seen, the fewer groups are opened, and the larger they can be.
            rarity = (start + size) / max(shortlist.k, 5)
            group = 32 if rarity > 2000 else 16 if rarity > 200 else 8
            shortlist.add_tiles(tile[None], np.array([start]), queries, not start, group)
            del tile  # So that the next one is made in the same, still cached, memory.
            start += size


def _scattered(n_rows: int) -> Ints:
    """A permutation that spreads each stretch over the whole table.

    In a sorted table every tile would otherwise be nearer than the last, and fill the shortlist.
    """
    step = max(1, round(n_rows * 0.6180339887))
    while math.gcd(step, n_rows) > 1:
        step += 1
    return np.arange(n_rows) * step % n_rows
