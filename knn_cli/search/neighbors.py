"""The result of a search, and the tie rule."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from knn_cli.arrays import TOLERANCE, Bools, Floats, Ints, changes, offsets_of, ranks_within, runs
from knn_cli.plain_data import plain_data
from knn_cli.search.points import Copies


@plain_data
class Neighbors:
    """The distinct training rows near each query, in (query, distance, row) order."""

    n_queries: int
    query: Ints  # (n_entries,) from 0 to n_queries − 1
    row: Ints  # (n_entries,) a distinct training row
    distance: Floats  # (n_entries,)
    copies: Ints | None  # (n_entries,) how many training rows each stands for; None if always one

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(np.bincount(self.query, minlength=self.n_queries))

    @cached_property
    def _rows_so_far(self) -> Ints:
        assert self.copies is not None
        return offsets_of(self.copies)

    def where(self, keep: Bools) -> Self:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def take(self, entries: Ints) -> Self:
        copies = None if self.copies is None else self.copies.take(entries)
        query, row, distance = (
            each.take(entries) for each in (self.query, self.row, self.distance)
        )
        return type(self)(self.n_queries, query, row, distance, copies)

    def of_queries(self, keep: Bools) -> Self:
        """The lists of some of the queries, numbered afresh."""
        kept = self.where(keep.take(self.query))
        return replace(kept, n_queries=int(keep.sum()), query=(keep.cumsum() - 1).take(kept.query))

    def total(self, values: Floats | None) -> Floats:
        """Each query's sum of one value an entry, always added in the same order."""
        return np.bincount(self.query, values, self.n_queries)

    def each_copy(self, values: Floats) -> Floats:
        return values if self.copies is None else values * self.copies

    def rows_before(self, entries: Ints) -> Ints:
        """How many training rows all the earlier entries stand for."""
        return entries if self.copies is None else self._rows_so_far.take(entries)

    def kth_entry(self, k: int | Ints, queries: Ints | slice = slice(None)) -> Ints:
        """The entry of each query's k-th nearest row; past its list if it has fewer."""
        n_rows = self.rows_before(self.offsets[:-1][queries]) + k
        kth: Ints = n_rows if self.copies is None else self._rows_so_far.searchsorted(n_rows)
        return kth - 1

    def kth_distance(self, k: int | Ints) -> Floats:
        """Each query's distance to its k-th nearest row; infinite if it has fewer."""
        kth, ends = self.kth_entry(k), self.offsets[1:]
        if not len(self.distance):
            return np.full(self.n_queries, np.inf)
        return np.where(kth < ends, self.distance.take(kth, mode="clip"), np.inf)

    def within(self, radius: Floats) -> Self:
        return self.where(self.distance <= (radius * (1 + TOLERANCE)).take(self.query))

    def nearest(self, k: int) -> Self:
        """The k nearest rows, and all that tie with the k-th."""
        return self.within(self.kth_distance(k))

    def tie_votes(self, k: int) -> Floats:
        """The vote of each copy of an entry, in a list that `nearest(k)` has cut.

        Rows nearer than the k-th distance have one vote each; those at it share the rest.
        """
        if self.copies is None and len(self.query) == k * self.n_queries:
            return np.ones(len(self.query))
        tied = self.distance >= (self.kth_distance(k) * (1 - TOLERANCE)).take(self.query)
        n_tied, n_rows = self.total(self.each_copy(tied)), self.total(self.copies)
        share = (k - (n_rows - n_tied)) / np.maximum(n_tied, 1)
        return np.asarray(np.where(tied, share.take(self.query), 1.0))

    def without(self, own: Ints, counts: Ints | None = None) -> Self:
        """Leave out one copy of each query's own distinct row, or `counts`; any others stay."""
        itself = self.row == own.take(self.query)
        if self.copies is None:
            return self.where(~itself)
        copies = self.copies - (itself if counts is None else itself * counts.take(self.query))
        return replace(self, copies=copies).where(copies > 0)

    def with_copies_listed(self, copies: Copies, most: int | None = None) -> tuple[Neighbors, Ints]:
        """One entry for each training row, with equal distances in row order; and the entry of this
        list that each comes from.

        Only the first `most` copies of a distinct row are listed.
        """
        new_rank = changes(self.query)
        new_rank[1:] |= self.distance[1:] > self.distance[:-1] * (1 + TOLERANCE)
        if not copies.any and new_rank.all():
            return self, np.arange(len(self.query))
        offsets, members = copies.members
        counts = copies.counts.take(self.row)
        entry, place = runs(offsets.take(self.row), np.minimum(counts, most or counts))
        row = members.take(place)
        order = (new_rank.cumsum().take(entry) * len(members) + row).argsort()
        entry = entry.take(order)
        query, distance = self.query.take(entry), self.distance.take(entry)
        return Neighbors(self.n_queries, query, row.take(order), distance, None), entry

    def listed(self, copies: Copies, k: int | None, own_rows: Ints | None) -> Neighbors:
        """Each query's first k training rows, or all, leaving out the row that it is, if any.

        A search for training rows must have been for k + 1.
        """
        each, _ = self.with_copies_listed(copies, k and k + 1)
        if own_rows is not None:
            each = each.where(each.row != own_rows.take(each.query))
        return each if k is None else each.where(ranks_within(each.query) < k)
