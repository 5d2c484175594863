"""Listing each query's nearest training rows, as `neighbors` and `match` report them.

An `Index` returns distinct rows. A `Finder` lists every copy separately. If the rows are divided
into partitions, as `--same` divides them, it takes a query's neighbours only from the query's own
partition.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from knn_cli.arrays import (
    TOLERANCE,
    Array,
    Bools,
    Floats,
    Ints,
    offsets_of,
    ranks_within,
    runs,
    slices_by_load,
    stable_order,
)
from knn_cli.plain_data import plain_data
from knn_cli.search import exact
from knn_cli.search.index import Index
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Copies, Points

# A partition is small if its queries × its rows × the metric's width is at most this. Small
# partitions get no index: all their pairs are measured, for many partitions at once.
SMALL_PARTITION = 1 << 16
_PAIRS_AT_ONCE = 1 << 18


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


@plain_data
class Wanted:
    """Which rows to list: the k nearest, all within a radius, or the k nearest within a radius."""

    k: int | None
    radius: float | None
    # About how many rows lie within the radius, when k is None. It affects only the speed.
    expected: int = 8


class Finder:
    def __init__(self, index: Index[Any], rows: Points, partitions: Ints | None) -> None:
        """`index` must be an index of `rows`.

        `partitions` holds the number of each row's partition, or is None if the rows are not
        partitioned. A row or a query whose number is −1 belongs to no partition.
        """
        self.index, self.rows, self.partitions = index, rows, partitions
        self._partition_indexes: dict[int, Index[Any]] = {}
        if partitions is not None:
            # A partition's *slot* is its number plus 1. Slot 0 holds the rows that are in none.
            self._sizes = np.bincount(partitions + 1, minlength=2)
            self._starts, self._members = offsets_of(self._sizes), stable_order(partitions + 1)
            self._metric = type(index.metric)(index.metric.geometry, rows)

    def find(
        self,
        queries: Points,
        asked: Ints,
        partitions: Ints | None,
        wanted: Wanted,
        own: Ints | None = None,
    ) -> Listing:
        """List the neighbours of the queries whose indices are in `asked`.

        `partitions` holds each query's partition. If the queries are training rows, `own` says
        which row each one is, and that row is left out of its list.
        """
        results: list[tuple[Ints, Ints, Floats]] = [(asked[:0], asked[:0], np.empty(0))]
        if partitions is None:
            if len(asked):
                results.append(_search_index(self.index, queries, asked, wanted, own))
        else:
            # A query whose partition has no training rows gets no neighbours.
            slots = np.where(partitions + 1 < len(self._sizes), partitions + 1, 0)
            asked = asked[slots.take(asked) > 0]
            n_queries = np.bincount(slots.take(asked), minlength=len(self._sizes))
            is_large = n_queries * self._sizes * self._metric.width > SMALL_PARTITION
            asked = asked.take(stable_order(slots.take(asked)))
            starts = offsets_of(n_queries)
            for slot in np.flatnonzero(is_large).tolist():
                chosen = asked[starts[slot] : starts[slot + 1]]
                results.append(self._in_large_partition(slot, queries, chosen, wanted, own))
            small = asked[~is_large.take(slots.take(asked))]
            for chunk in slices_by_load(self._sizes.take(slots.take(small)), _PAIRS_AT_ONCE):
                results.append(self._in_small_partitions(queries, small[chunk], slots, wanted, own))
        query, row, distance = map(np.concatenate, zip(*results))
        listing = Listing(query, row, distance)
        if partitions is not None:
            listing = listing.take(stable_order(listing.query))
        if wanted.radius is None:
            return listing
        return listing.take(listing.distance <= wanted.radius * (1 + TOLERANCE))

    def _in_large_partition(
        self, slot: int, queries: Points, asked: Ints, wanted: Wanted, own_rows: Ints | None
    ) -> tuple[Ints, Ints, Floats]:
        members = self._members[self._starts[slot] : self._starts[slot + 1]]
        if slot not in self._partition_indexes:
            self._partition_indexes[slot] = self.index.over(self.rows.take(members))
        own_members = None if own_rows is None else members.searchsorted(own_rows)
        query, row, distance = _search_index(
            self._partition_indexes[slot], queries, asked, wanted, own_members
        )
        return query, members.take(row), distance

    def _in_small_partitions(
        self, queries: Points, asked: Ints, slots: Ints, wanted: Wanted, own_rows: Ints | None
    ) -> tuple[Ints, Ints, Floats]:
        query, place = runs(self._starts[slots[asked]], self._sizes[slots[asked]])
        prepared = self._metric.prepare(queries.take(asked))
        neighbors = exact.measured(self._metric, prepared, query, self._members.take(place), None)
        if wanted.k is not None:
            neighbors = neighbors.nearest(wanted.k + (own_rows is not None))
        neighbors = neighbors.listed(
            Copies.none(len(self.rows)), wanted.k, None if own_rows is None else own_rows[asked]
        )
        return asked.take(neighbors.query), neighbors.row, neighbors.distance


def _search_index(
    index: Index[Any], queries: Points, asked: Ints, wanted: Wanted, own_rows: Ints | None
) -> tuple[Ints, Ints, Floats]:
    """Search one index for the `asked` queries, and return (query, training row, distance)."""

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
    return asked.take(query), row, distance
