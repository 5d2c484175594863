"""The votes for many k at once, from running sums along each query's list of neighbours.

Counting each k afresh would take time that grows as the square of the largest k. Here the votes are
summed once along the list, and each k reads off the sum at its k-th row.

Each pair of a k and a query is then treated as a query of its own: first all the queries at the
first k, then all of them at the second, and so on. In such a pair's list of voters, all the voters
of one class are a single entry, so `ClassTarget.decide` can pick the winner as usual.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints, positions_by_key
from knn_cli.search.neighbors import Neighbors
from knn_cli.voting.padded_lists import PaddedLists
from knn_cli.voting.targets import ClassTarget
from knn_cli.voting.votes import LeftOutRows, NeighborVotes, VoteRule


class RunningVotes:
    def __init__(
        self, neighbors: Neighbors, ks: Sequence[int], rule: VoteRule, left_out: LeftOutRows | None
    ) -> None:
        """`neighbors` must hold the largest k's voters, and the rule must allow running sums."""
        self._neighbors, self._ks = neighbors, np.array(ks)
        self._n_pairs = len(ks) * neighbors.n_queries
        # Which rows tie with the k-th depends on k. So every row is weighed as a whole vote here,
        # and `_totals` gives the tied rows their share.
        # A kernel's weights depend on k too, so `_totals` applies those as well.
        self._has_kernel = rule.weights == "kernel"
        rule = replace(rule, weights="uniform") if self._has_kernel else rule
        self._votes = rule.weigh(neighbors, np.ones(len(neighbors.row)), left_out)
        self.query = np.tile(np.arange(neighbors.n_queries), len(ks))  # Each pair's query.
        self._left_out = None if left_out is None else left_out.take(self.query)
        k, starts = np.repeat(ks, neighbors.n_queries), neighbors.offsets.take(self.query)
        k = np.minimum(k, neighbors.counts(max(ks)).take(self.query))  # Conditions may leave fewer.
        kth = neighbors.kth_entry(k, self.query)
        first_tied, last_tied = (entries.take(kth) for entries in _ties(neighbors))
        n_before, n_through = (
            neighbors.rows_before(end) - neighbors.rows_before(starts)
            for end in (first_tied, last_tied + 1)
        )
        # These have a row for each k, and a column for each query.
        before, through = (
            (end - starts).reshape(len(ks), -1) for end in (first_tied, last_tied + 1)
        )
        tie_share = ((k - n_before) / (n_through - n_before)).reshape(len(ks), -1)
        lengths = np.diff(neighbors.offsets)
        # Padding less than doubles the length of a list.
        self._lists = [
            PaddedLists(
                queries,
                neighbors.offsets.take(queries)[:, None] + np.arange(lengths.take(queries).max()),
                before[:, queries],
                through[:, queries],
                tie_share[:, queries],
            )
            for _, queries in positions_by_key(np.log2(lengths).astype(int))
        ]

    def _totals(self, values: Floats, with_kernel: bool = False) -> Floats:
        """Return each pair's sums over its voters: from (m, n_entries) to (m, n_pairs)."""
        totals = np.empty((len(values), len(self._ks), self._neighbors.n_queries))
        for lists in self._lists:
            padded = values.take(lists.entries, axis=1, mode="clip")
            if with_kernel:
                distances = self._neighbors.distance.take(lists.entries, mode="clip")
                totals[:, :, lists.queries] = lists.kernel_totals(padded, distances, self._ks)
            else:
                totals[:, :, lists.queries] = lists.totals(padded)
        return totals.reshape(len(values), -1)

    def means(self, values: Floats) -> Floats:
        """Return each pair's weighted mean of `values`, which has one value for each entry."""
        terms = self._votes.terms_of_mean(values, self._votes.weighted)
        total, weight = self._totals(np.array(terms), self._has_kernel)
        means: Floats = total / weight
        return means

    def by_class(self, target: ClassTarget) -> NeighborVotes:
        """Return each pair's votes with one entry for each class, at its voters' mean distance."""
        votes, counts = self._votes, self._class_terms(target, self._votes.unweighted)
        unweighted = self._totals(counts)
        distances = self._totals(counts * self._neighbors.distance)
        if not np.array_equal(votes.weighted, votes.unweighted):
            weighted = self._totals(self._class_terms(target, votes.weighted), self._has_kernel)
        else:
            weighted = self._totals(counts, with_kernel=True) if self._has_kernel else unweighted
        pair, label = (unweighted.T > 0).nonzero()
        place = label * self._n_pairs + pair
        unweighted = unweighted.take(place)
        voters = Neighbors(self._n_pairs, pair, label, distances.take(place) / unweighted, None)
        return NeighborVotes(voters, unweighted, weighted.take(place), self._left_out)

    def _class_terms(self, target: ClassTarget, values: Floats) -> Floats:
        """Return what each entry's copies add to each class, as (n_classes, n_entries)."""
        entry, label, (terms,) = target.terms_by_label(self._votes, values)
        table = np.zeros((target.n_classes, len(values)))
        table[label, np.arange(len(values)) if entry is None else entry] = terms
        return table


def _ties(neighbors: Neighbors) -> tuple[Ints, Ints]:
    """Return, for each entry, the first and the last entry of its query that tie with it."""
    first, last = np.arange(len(neighbors.row)), np.arange(len(neighbors.row))
    is_close = neighbors.distance[1:] <= neighbors.distance[:-1] * (1 + 2 * TOLERANCE)
    is_close &= neighbors.query[1:] == neighbors.query[:-1]
    if len(close := np.flatnonzero(np.append(is_close, False) | np.append(False, is_close))):
        query, distance = neighbors.query.take(close), neighbors.distance.take(close)
        keys = query + 1j * distance  # Complex numbers sort as (query, distance) pairs do.
        first[close] = close.take(keys.searchsorted(query + 1j * distance * (1 - TOLERANCE)))
        beyond = keys.searchsorted(query + 1j * distance * (1 + TOLERANCE), "right")
        last[close] = close.take(beyond - 1)
    return first, last
