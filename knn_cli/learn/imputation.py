"""Values for missing cells, from the nearest rows that have one: the donors."""

from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints
from knn_cli.options import Search
from knn_cli.plain_data import plain_data
from knn_cli.search.gap_patterns import GapIndex
from knn_cli.search.gaps import AnyGapEuclidean, GapEuclidean
from knn_cli.search.metric import Geometry
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Points
from knn_cli.voting.voter import Voter
from knn_cli.voting.votes import NeighborVotes, VoteRule

# With so many gaps in each row that has any, one longer search serves all the columns sooner.
MIN_GAPS_PER_ROW = 2.5


@plain_data
class ColumnToFill:
    values: Floats  # For each training row, its number or its class; anything where it has none.
    n_classes: int | None
    is_donor: Bools  # For each training row.
    is_gap: Bools  # For each query.


@plain_data
class Imputer:
    geometry: Geometry
    rows: Points
    rule: VoteRule
    search: Search

    def from_one_search(self, columns: Sequence[ColumnToFill], queries: Points) -> list[Floats]:
        """For each column, a value for each gap that has k donors among its row's nearest rows.

        The other gaps, and all if such a search would not pay, are left NaN.
        """
        filled = [np.full(len(queries), np.nan) for _ in columns]
        n_gaps = sum((column.is_gap for column in columns), np.zeros(len(queries), int))
        asked = np.flatnonzero(n_gaps)
        if n_gaps.sum() <= MIN_GAPS_PER_ROW * len(asked):
            return filled
        shares = sorted(column.is_donor.mean() for column in columns)
        n_listed = min(int((2 * self.rule.k + 8) / shares[len(shares) // 10]), len(self.rows))
        index = GapIndex(GapEuclidean, self.geometry, self.rows, self.search)
        voters = [_voter_among_all(index, column) for column in columns]

        def reduce(found: Neighbors, block: Ints) -> None:
            reach, own = found.kth_distance(n_listed), asked.take(block)
            for column, voter, values in zip(columns, voters, filled):
                is_gap = column.is_gap.take(own)
                theirs = found.of_queries(is_gap)
                donors = theirs.where(column.is_donor.take(index.copies.first.take(theirs.row)))
                is_within = donors.kth_distance(self.rule.k) <= reach[is_gap]
                answers = self._answers(voter, donors.nearest(self.rule.k), self.rule.k)
                values[own[is_gap]] = np.where(is_within, answers, np.nan)

        index.map(queries.take(asked), n_listed, reduce)
        return filled

    def from_own_search(self, column: ColumnToFill, queries: Points) -> Floats:
        """The donors' mean or vote for each query; NaN if none shares a column with it.

        Donors that share half of a query's columns are asked first; all, if those are under k.
        """
        values, donors = np.full(len(queries), np.nan), np.flatnonzero(column.is_donor)
        for metric, enough in (GapEuclidean, self.rule.k), (AnyGapEuclidean, 1):
            if len(open_rows := np.flatnonzero(np.isnan(values))):
                index = GapIndex(metric, self.geometry, self.rows.take(donors), self.search)
                voter = Voter(index, column.values.take(donors), column.n_classes)
                values[open_rows] = self._searched(voter, queries.take(open_rows), enough)
        return values

    def _searched(self, voter: Voter, queries: Points, enough: int) -> Floats:
        copies = queries.copies()
        (values,) = voter.index.gather(
            queries.take(copies.first),
            self.rule.k,
            lambda found, _: (self._answers(voter, found, enough),),
        )
        return values.take(copies.of_row)

    def _answers(self, voter: Voter, donors: Neighbors, enough: int) -> Floats:
        """NaN for a query with too few donors."""
        is_served = np.isfinite(donors.kth_distance(enough))
        values = np.full(donors.n_queries, np.nan)
        if is_served.any():
            voters = donors.where(np.isfinite(donors.distance)).of_queries(is_served)
            votes = NeighborVotes.of(voters, self.rule, None)
            values[is_served] = voter.decide(votes, self.rule, "confidence").value
        return values


def _voter_among_all(index: GapIndex, column: ColumnToFill) -> Voter:
    """Rows that are no donors never vote, and must not count for any class."""
    if column.n_classes is None:
        return Voter(index, column.values, None)
    labels = np.where(column.is_donor, column.values, column.n_classes)
    return Voter(index, labels, column.n_classes + 1)
