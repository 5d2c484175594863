"""The votes for many k at once, from running sums along each query's one list of neighbours.

Counting each k afresh would take time as the square of the largest. Here each pair of a k and a
query becomes a query of its own, k by k, in whose list one class's voters are a single entry.
"""

from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints, by_value, runs
from knn_cli.search.neighbors import Neighbors
from knn_cli.voting.votes import ClassTarget, LeftOutRows, NeighborVotes, VoteRule


class RunningVotes:
    def __init__(
        self, found: Neighbors, ks: Sequence[int], rule: VoteRule, left_out: LeftOutRows | None
    ) -> None:
        """`found` holds the largest k's voters. The rule's weights must not depend on its k."""
        self._found, self.n_queries = found, len(ks) * found.n_queries
        # Which rows tie with the k-th depends on k. So every row is weighed as a whole vote here,
        # and `_totals` gives the tied rows their share.
        self._votes = rule.weigh(found, np.ones(len(found.row)), left_out)
        self.query = np.tile(np.arange(found.n_queries), len(ks))
        self.left_out = left_out and left_out.take(self.query)
        k, starts = np.repeat(ks, found.n_queries), found.offsets.take(self.query)
        kth = found.kth_entry(k, self.query)
        first_tied, last_tied = (each.take(kth) for each in _ties(found))
        # Each query's running sums start with a 0, so they lie one place later for each query.
        self._before, self._after = first_tied + self.query, last_tied + 1 + self.query
        n_before, n_through = (
            found.rows_before(end) - found.rows_before(starts)
            for end in (first_tied, last_tied + 1)
        )
        self._share = (k - n_before) / (n_through - n_before)

    def _totals(self, values: Floats) -> Floats:
        """From (m, n_entries) to each new query's sums, (m, n_queries). Ties count their share."""
        sums = _running_sums(values, self._found.offsets)
        before, after = sums.take(self._before, axis=1), sums.take(self._after, axis=1)
        totals: Floats = before * (1 - self._share) + after * self._share
        return totals

    def means(self, values: Floats) -> Floats:
        """Each new query's weighted mean of one value an entry."""
        terms = self._votes.terms_of_mean(values, self._votes.weighted)
        total, weight = self._totals(np.array(terms))
        means: Floats = total / weight
        return means

    def by_class(self, target: ClassTarget) -> NeighborVotes:
        """Votes whose "rows" are the classes, each at its voters' mean distance."""
        votes, counts = self._votes, self._class_terms(target, self._votes.unweighted)
        unweighted, distances = self._totals(counts), self._totals(counts * self._found.distance)
        if np.array_equal(votes.weighted, votes.unweighted):
            weighted = unweighted
        else:
            weighted = self._totals(self._class_terms(target, votes.weighted))
        query, label = (unweighted.T > 0).nonzero()
        place = label * self.n_queries + query
        unweighted = unweighted.take(place)
        voters = Neighbors(self.n_queries, query, label, distances.take(place) / unweighted, None)
        return NeighborVotes(voters, unweighted, weighted.take(place), self.left_out)

    def _class_terms(self, target: ClassTarget, values: Floats) -> Floats:
        """Return what each entry's copies add to each class, as (n_classes, n_entries)."""
        entry, label, (terms,) = target.terms_by_label(self._votes, values)
        table = np.zeros((target.n_classes, len(values)))
        table[label, np.arange(len(values)) if entry is None else entry] = terms
        return table


def _ties(found: Neighbors) -> tuple[Ints, Ints]:
    """For each entry, the first and the last of its query's that tie with it."""
    first, last = np.arange(len(found.row)), np.arange(len(found.row))
    is_close = found.distance[1:] <= found.distance[:-1] * (1 + 2 * TOLERANCE)
    is_close &= found.query[1:] == found.query[:-1]
    if len(close := np.flatnonzero(np.append(is_close, False) | np.append(False, is_close))):
        query, distance = found.query.take(close), found.distance.take(close)
        keys = query + 1j * distance  # Complex numbers sort as pairs do.
        first[close] = close.take(keys.searchsorted(query + 1j * distance * (1 - TOLERANCE)))
        beyond = keys.searchsorted(query + 1j * distance * (1 + TOLERANCE), "right")
        last[close] = close.take(beyond - 1)
    return first, last


def _running_sums(values: Floats, offsets: Ints) -> Floats:
    """For each query in turn, a 0 and then its sums so far. No query affects another's rounding."""
    lengths = np.diff(offsets)
    sums = np.zeros((len(values), values.shape[1] + len(lengths)))
    size_class = np.log2(lengths).astype(int)  # Lists of like length are padded to one.
    for _, queries in by_value(size_class):
        starts, counts = offsets.take(queries), lengths.take(queries)
        padded = values.take(starts[:, None] + np.arange(counts.max()), axis=1, mode="clip")
        run, entry = runs(starts, counts)
        within = run * padded.shape[2] + entry - starts.take(run)
        so_far = padded.cumsum(axis=2).reshape(len(values), -1).take(within, axis=1)
        sums[:, entry + queries.take(run) + 1] = so_far
    return sums
