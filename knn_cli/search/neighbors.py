"""The result of a search, and the rule for ties."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from knn_cli.arrays import (
    TOLERANCE,
    Array,
    Bools,
    Floats,
    Ints,
    changes,
    offsets_of,
    ranks_within,
    runs,
)
from knn_cli.plain_data import plain_data
from knn_cli.search.points import Copies


@plain_data
class Neighbors:
    """The distinct training rows near each query, held in flat arrays.

    An *entry* is one pair of a query and a distinct row. Entries are sorted by query, then by
    distance, then by row.
    """

    n_queries: int
    query: Ints  # (n_entries,) from 0 to n_queries − 1
    row: Ints  # (n_entries,) a distinct training row
    distance: Floats  # (n_entries,)
    # (n_entries,) how many training rows each entry stands for. It is None if that is always one.
    copies: Ints | None

    @cached_property
    def offsets(self) -> Ints:
        """Return where each query's entries start, followed by where the last query's end."""
        return offsets_of(np.bincount(self.query, minlength=self.n_queries))

    @cached_property
    def _cumulative_copies(self) -> Ints:
        assert self.copies is not None
        return offsets_of(self.copies)

    def where(self, keep: Bools) -> Self:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def take(self, entries: Ints) -> Self:
        copies = None if self.copies is None else self.copies.take(entries)
        query, row = self.query.take(entries), self.row.take(entries)
        return type(self)(self.n_queries, query, row, self.distance.take(entries), copies)

    def of_queries(self, keep: Bools) -> Self:
        """Return the neighbours of the queries marked in `keep`, which are renumbered from 0."""
        kept = self.where(keep.take(self.query))
        return replace(kept, n_queries=int(keep.sum()), query=(keep.cumsum() - 1).take(kept.query))

    def total(self, values: Array | None) -> Array:
        """Sum `values` over each query's entries, or count the entries if `values` is None.

        The values are always added in the same order, so their rounding is reproducible.
        """
        return np.bincount(self.query, values, self.n_queries)

    def each_copy(self, values: Array) -> Array:
        """Multiply each entry's value by the number of training rows that the entry stands for."""
        return values if self.copies is None else values * self.copies

    def rows_before(self, entries: Ints) -> Ints:
        """Return how many training rows the entries before each given entry stand for."""
        return entries if self.copies is None else self._cumulative_copies.take(entries)

    def kth_entry(self, k: int | Ints, queries: Ints | slice = slice(None)) -> Ints:
        """Return the entry that holds each query's k-th nearest row, counting copies.

        If a query has fewer than k rows, the result lies past the end of its entries.
        """
        n_rows = self.rows_before(self.offsets[:-1][queries]) + k
        kth: Ints = n_rows if self.copies is None else self._cumulative_copies.searchsorted(n_rows)
        return kth - 1

    def kth_distance(self, k: int | Ints) -> Floats:
        """Return each query's distance to its k-th nearest row, or infinity if it has fewer."""
        kth, ends = self.kth_entry(k), self.offsets[1:]
        if not len(self.distance):
            return np.full(self.n_queries, np.inf)
        return np.where(kth < ends, self.distance.take(kth, mode="clip"), np.inf)

    def counts(self, k: int) -> Ints:
        """Return how many training rows each query has, up to k."""
        return np.minimum(np.diff(self.rows_before(self.offsets)), k)

    def reach(self, k: int) -> Floats:
        """Return each query's k-th distance. If it has fewer rows, that is its last, or else 0."""
        counts = self.counts(k)
        return np.where(counts > 0, self.kth_distance(counts), 0)

    def within(self, radius: Floats) -> Self:
        return self.where(self.distance <= (radius * (1 + TOLERANCE)).take(self.query))

    def nearest(self, k: int) -> Self:
        """Return each query's k nearest rows, and all that tie with the k-th."""
        return self.within(self.kth_distance(k))

    def tie_votes(self, k: int) -> Floats:
        """Return the vote of each copy of each entry. Call this on the result of `nearest(k)`.

        A row nearer than the k-th distance has one vote, and the rows at that distance share the
        remaining votes. With k = 3 and distances 1, 2, 2, 2, 2, the votes are 1, ½, ½, ½, ½.
        """
        if self.copies is None and np.diff(self.offsets).max(initial=0) <= k:
            return np.ones(len(self.query))
        tied = self.distance >= (self.kth_distance(k) * (1 - TOLERANCE)).take(self.query)
        n_tied, n_rows = self.total(self.each_copy(tied)), self.total(self.copies)
        share = (k - (n_rows - n_tied)) / np.maximum(n_tied, 1)
        return np.asarray(np.where(tied, share.take(self.query), 1.0))

    def without(self, own: Ints, counts: Ints | None = None) -> Self:
        """Remove each query from its own neighbours, where the queries are training rows.

        `own` is each query's distinct row. One copy of that row is removed, or `counts` copies if
        that is given. Any other copies stay.
        """
        itself = self.row == own.take(self.query)
        if self.copies is None:
            return self.where(~itself)
        copies = self.copies - (itself if counts is None else itself * counts.take(self.query))
        return replace(self, copies=copies).where(copies > 0)

    def with_copies_listed(
        self, copies: Copies, max_copies: int | None = None
    ) -> tuple[Neighbors, Ints]:
        """Expand the distinct rows into one entry for each training row.

        Return the expanded neighbours, in which equal distances are in row order, and the original
        entry that each new entry comes from. At most `max_copies` copies of a distinct row are
        listed.
        """
        new_rank = changes(self.query)
        new_rank[1:] |= self.distance[1:] > self.distance[:-1] * (1 + TOLERANCE)
        if not copies.any and new_rank.all():
            return self, np.arange(len(self.query))
        offsets, members = copies.members
        counts = copies.counts.take(self.row)
        entry, place = runs(offsets.take(self.row), np.minimum(counts, max_copies or counts))
        row = members.take(place)
        order = (new_rank.cumsum().take(entry) * len(members) + row).argsort()
        entry = entry.take(order)
        query, distance = self.query.take(entry), self.distance.take(entry)
        return Neighbors(self.n_queries, query, row.take(order), distance, None), entry

    def listed(self, copies: Copies, k: int | None, own_rows: Ints | None) -> Neighbors:
        """Return each query's k nearest training rows, one an entry, or all of them if k is None.

        If the queries are training rows, `own_rows` says which, and each is left out of its own
        list. The search must then have been for k + 1 neighbours.
        """
        expanded, _ = self.with_copies_listed(copies, None if k is None else k + 1)
        if own_rows is not None:
            expanded = expanded.where(expanded.row != own_rows.take(expanded.query))
        return expanded if k is None else expanded.where(ranks_within(expanded.query) < k)
