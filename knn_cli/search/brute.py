"""Brute force: score every row, a tile at a time."""

import math
from typing import Any, Protocol

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.search.metric import Screen
from knn_cli.search.points import Rows
from knn_cli.search.shortlist import Shortlist

# Scores in one tile. Smaller tiles stay in a nearer cache; larger ones let threads overlap.
TILE_CELLS = 1 << 20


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
        self.block_size = min(max(screen.tile_queries, 2 * TILE_CELLS // n_rows), 8192)
        screen.arrange(_scattered(n_rows))

    def sequence(self, queries: Rows) -> None:
        return None

    def scan(self, shortlist: Shortlist) -> None:
        scan_rows(shortlist, slice(0, len(self.screen.order)), None, seed=True)


def scan_rows(shortlist: Shortlist, rows: slice, queries: Ints | None, seed: bool) -> None:
    """Score a stretch of rows against some queries. With `seed`, the first tile sets limits."""
    probe = shortlist.probe if queries is None else shortlist.probe.take(queries)
    start = rows.start
    while start < rows.stop:
        size = max(TILE_CELLS // len(probe), 32 * shortlist.k * seed, 16)
        size = min(size, rows.stop - start)
        if size > max(32, 4 * shortlist.k):
            size -= size % 16  # Whole groups; the rows left over get a small tile of their own.
        tile = shortlist.screen.tile(probe, slice(start, start + size))
        shortlist.add_tile(tile, start, queries, seed)
        start, seed = start + size, False


def _scattered(n_rows: int) -> Ints:
    """A permutation that spreads each stretch over the whole table.

    In a sorted table every tile would otherwise be nearer than the last, and fill the shortlist.
    """
    step = max(1, round(n_rows * 0.6180339887))
    while math.gcd(step, n_rows) > 1:
        step += 1
    return np.arange(n_rows) * step % n_rows
