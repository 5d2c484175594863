"""Lists of rows, not of distinct rows, and only from each query's own group if there are groups."""

from typing import Any

import numpy as np

from knn_cli.arrays import (
    TOLERANCE,
    Floats,
    Ints,
    by_load,
    offsets_of,
    ranks_within,
    runs,
    stable_order,
)
from knn_cli.plain_data import plain_data
from knn_cli.search import exact
from knn_cli.search.index import Index
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Copies, Points

# A group with fewer pairs of cells to compare is measured in full, along with all such groups.
SMALL_GROUP = 1 << 16
_PAIRS_AT_ONCE = 1 << 18


@plain_data
class Listing:
    """One entry for each pair of a query and a training row, in order."""

    query: Ints
    row: Ints
    distance: Floats

    @property
    def rank(self) -> Ints:
        return ranks_within(self.query) + 1

    def take(self, entries: Ints) -> Listing:
        return Listing(self.query[entries], self.row[entries], self.distance[entries])


@plain_data
class Wanted:
    """The first k rows, those within a radius, or the first k of those."""

    k: int | None
    radius: float | None
    expected: int = 8  # About how many a radius alone holds. Only speed rests on it.


class Finder:
    def __init__(self, index: Index[Any], rows: Points, groups: Ints | None) -> None:
        """`index` is of the `rows`. A row or a query whose group is negative is in none."""
        self._index, self.rows, self.groups = index, rows, groups
        self._own_indexes: dict[int, Index[Any]] = {}
        if groups is not None:
            self._sizes = np.bincount(groups + 1, minlength=2)
            self._starts, self._members = offsets_of(self._sizes), stable_order(groups + 1)
            self._metric = type(index.metric)(index.metric.geometry, rows)

    def among(self, rows: Ints) -> Finder:
        points, groups = self.rows.take(rows), None if self.groups is None else self.groups[rows]
        return Finder(self._index.over(points), points, groups)

    def find(
        self,
        queries: Points,
        asked: Ints,
        groups: Ints | None,
        wanted: Wanted,
        own: Ints | None = None,
    ) -> Listing:
        """For the `asked` queries. `own` is the row that each query is, which is then left out."""
        parts = [(asked[:0], asked[:0], np.empty(0))]
        if groups is None:
            parts += [_listed(self._index, queries, asked, wanted, own)] if len(asked) else []
        else:
            slots = np.where(groups + 1 < len(self._sizes), groups + 1, 0)
            asked = asked[slots.take(asked) > 0]
            n_queries = np.bincount(slots.take(asked), minlength=len(self._sizes))
            is_large = n_queries * self._sizes * self._metric.width > SMALL_GROUP
            asked = asked.take(stable_order(slots.take(asked)))
            starts = offsets_of(n_queries)
            for slot in np.flatnonzero(is_large).tolist():
                chosen = asked[starts[slot] : starts[slot + 1]]
                parts.append(self._in_large_group(slot, queries, chosen, wanted, own))
            small = asked[~is_large.take(slots.take(asked))]
            for part in by_load(self._sizes.take(slots.take(small)), _PAIRS_AT_ONCE):
                parts.append(self._in_small_groups(queries, small[part], slots, wanted, own))
        found = Listing(*map(np.concatenate, zip(*parts)))
        if groups is not None:
            found = found.take(stable_order(found.query))
        if wanted.radius is None:
            return found
        return found.take(found.distance <= wanted.radius * (1 + TOLERANCE))

    def _in_large_group(
        self, slot: int, queries: Points, asked: Ints, wanted: Wanted, own: Ints | None
    ) -> tuple[Ints, Ints, Floats]:
        members = self._members[self._starts[slot] : self._starts[slot + 1]]
        if slot not in self._own_indexes:
            self._own_indexes[slot] = self._index.over(self.rows.take(members))
        places = None if own is None else members.searchsorted(own)
        query, row, distance = _listed(self._own_indexes[slot], queries, asked, wanted, places)
        return query, members.take(row), distance

    def _in_small_groups(
        self, queries: Points, asked: Ints, slots: Ints, wanted: Wanted, own: Ints | None
    ) -> tuple[Ints, Ints, Floats]:
        query, place = runs(self._starts[slots[asked]], self._sizes[slots[asked]])
        prepared = self._metric.prepare(queries.take(asked))
        found = exact.measured(self._metric, prepared, query, self._members.take(place), None)
        if wanted.k is not None:
            found = found.nearest(wanted.k + (own is not None))
        found = found.listed(
            Copies.none(len(self.rows)), wanted.k, None if own is None else own[asked]
        )
        return asked.take(found.query), found.row, found.distance


def _listed(
    index: Index[Any], queries: Points, asked: Ints, wanted: Wanted, own: Ints | None
) -> tuple[Ints, Ints, Floats]:
    def listed(found: Neighbors, block: Ints) -> tuple[Floats, ...]:
        each = found.listed(index.copies, wanted.k, None if own is None else own[asked[block]])
        return each.query, each.row, each.distance

    radii = np.full(len(asked), wanted.radius) if wanted.k is None else None
    k = min(wanted.k or wanted.expected, len(index.copies.of_row)) + (own is not None)
    chosen = (
        queries
        if len(asked) == len(queries) and (np.diff(asked) > 0).all()
        else queries.take(asked)
    )
    query, row, distance = index.collect(chosen, k, listed, radii)
    return asked.take(query), row, distance
