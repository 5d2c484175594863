"""Brute force: score every row, a tile at a time."""

import math
from typing import Any, Protocol

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.search.metric import Screen
from knn_cli.search.points import Rows
from knn_cli.search.shortlist import Shortlist

# Pairs of a query and a row in one block.
_BLOCK_PAIRS = 1 << 27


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
        # Larger blocks spend less on Python, but a long scan needs finer ones to share out evenly.
        self.block_size = max(screen.tile_queries, min(_BLOCK_PAIRS // n_rows, 16384))
        screen.arrange(_scattered(n_rows))

    def sequence(self, queries: Rows) -> None:
        return None

    def scan(self, shortlist: Shortlist) -> None:
        probe, n_rows, start = shortlist.probe, len(self.screen.order), 0
        width = max(self.screen.tile_width(shortlist.k), self.screen.tile_cells // n_rows)
        parts = np.array_split(np.arange(len(probe)), -(-len(probe) // width))
        probes = [probe] if len(parts) == 1 else [probe.take(queries) for queries in parts]
        while start < n_rows:
            # The first tile sets the limits, so it has many more rows than are wanted.
            size = max(self.screen.tile_cells // len(parts[0]), 16 if start else 32 * shortlist.k)
            size = min(max(size, 16), n_rows - start)
            if size > max(32, 4 * shortlist.k):
                # Whole groups; the rows left over get a small tile of their own.
                size -= size % (32 if size > 512 else 4)
            # The more rows have been seen, the fewer groups are opened, and the larger they can be.
            rarity = (start + size) / max(shortlist.k, 5)
            group = 32 if rarity > 2000 else 16 if rarity > 200 else 8
            for queries, own in zip(parts, probes):
                tile = self.screen.tile(own, slice(start, start + size))
                shortlist.add_tiles(tile[None], np.array([start]), queries[None], not start, group)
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
