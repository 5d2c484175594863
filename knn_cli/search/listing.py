"""Listing each query's nearest training rows, as `neighbors` and `match` report them.

An `Index` returns distinct rows, with every tie. A `Listing` has each copy separately, and stops at
k rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from knn_cli.arrays import TOLERANCE, Array, Bools, Floats, Ints, ranks_within
from knn_cli.plain_data import plain_data
from knn_cli.search.index import Index
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Points


@plain_data
class Listing:
    """Pairs of a query and a training row. Each query's pairs are adjacent, nearest first."""

    query: Ints
    row: Ints
    distance: Floats

    @classmethod
    def empty(cls) -> Listing:
        return cls(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))

    @classmethod
    def joined(cls, parts: Sequence[Listing]) -> Listing:
        columns = zip(*((part.query, part.row, part.distance) for part in parts))
        return cls(*map(np.concatenate, columns))

    @property
    def rank(self) -> Ints:
        """Return each row's rank among its query's neighbours, where the nearest is 1."""
        return ranks_within(self.query) + 1

    def take(self, entries: Ints | Bools) -> Listing:
        return Listing(self.query[entries], self.row[entries], self.distance[entries])

    def within(self, radius: float) -> Listing:
        return self.take(self.distance <= radius * (1 + TOLERANCE))


@plain_data
class Wanted:
    """Which rows to list: the k nearest, all within a radius, or the k nearest within a radius."""

    k: int | None
    radius: float | None
    # About how many rows lie within the radius, when k is None. It affects only the speed.
    expected: int = 8


def find(
    index: Index[Any], queries: Points, asked: Ints, wanted: Wanted, own_rows: Ints | None = None
) -> Listing:
    """List the neighbours of the queries whose indices are in `asked`.

    If the queries are training rows, `own_rows` says which row each one is, and that row is left
    out of its list.
    """
    if not len(asked):
        return Listing.empty()

    def listed(neighbors: Neighbors, block: Ints) -> tuple[Array, ...]:
        listing = neighbors.listed(
            index.copies, wanted.k, None if own_rows is None else own_rows[asked[block]]
        )
        return listing.query, listing.row, listing.distance

    radii = np.full(len(asked), wanted.radius) if wanted.k is None else None
    k = min(wanted.k or wanted.expected, len(index.copies.of_row)) + (own_rows is not None)
    asks_all_in_order = len(asked) == len(queries) and (np.diff(asked) > 0).all()
    chosen = queries if asks_all_in_order else queries.take(asked)
    query, row, distance = index.collect(chosen, k, listed, radii)
    found = Listing(asked.take(query), row, distance)
    return found if wanted.radius is None else found.within(wanted.radius)
