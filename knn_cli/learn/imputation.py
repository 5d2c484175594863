"""Filling gaps from donors: the nearest rows that have a value in the gap's column."""

from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints
from knn_cli.options import Search
from knn_cli.plain_data import plain_data
from knn_cli.search.gap_patterns import GapIndex
from knn_cli.search.gaps import AnyGapEuclidean, GapEuclidean
from knn_cli.search.metric import Geometry
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Points
from knn_cli.voting.voter import Voter
from knn_cli.voting.votes import NeighborVotes, VoteRule

# If the rows with gaps average more gaps than this, one long search for all the columns is faster
# than a search for each column.
MIN_GAPS_PER_ROW = 2.5


@plain_data
class ColumnToFill:
    values: Array  # Each training row's number or class code. It is arbitrary in a gap.
    n_classes: int | None
    is_donor: Bools  # Whether each training row has a value in this column.
    is_gap: Bools  # Whether each query lacks a value in this column.


@plain_data
class Imputer:
    geometry: Geometry
    rows: Points
    rule: VoteRule
    search: Search

    def from_one_search(self, columns: Sequence[ColumnToFill], queries: Points) -> list[Floats]:
        """Return each column's filled values, one for each query, from a single long search.

        A gap is filled only if that search finds k donors for it. Every other value is NaN, and all
        are if the search would not save time.
        """
        filled = [np.full(len(queries), np.nan) for _ in columns]
        n_gaps = sum((column.is_gap for column in columns), np.zeros(len(queries), int))
        asked = np.flatnonzero(n_gaps)
        if n_gaps.sum() <= MIN_GAPS_PER_ROW * len(asked):
            return filled
        donor_shares = sorted(column.is_donor.mean() for column in columns)
        # List enough rows to expect 2k + 8 donors, in all but the emptiest tenth of the columns.
        n_listed = min(
            int((2 * self.rule.k + 8) / donor_shares[len(donor_shares) // 10]), len(self.rows)
        )
        index = GapIndex(GapEuclidean, self.geometry, self.rows, self.search)
        voters = [_voter_among_all(index, column) for column in columns]

        def reduce(neighbors: Neighbors, block: Ints) -> None:
            reach, query = neighbors.kth_distance(n_listed), asked.take(block)
            for column, voter, values in zip(columns, voters, filled):
                is_gap = column.is_gap.take(query)
                gap_neighbors = neighbors.of_queries(is_gap)
                donors = gap_neighbors.where(
                    column.is_donor.take(index.copies.first.take(gap_neighbors.row))
                )
                is_within = donors.kth_distance(self.rule.k) <= reach[is_gap]
                answers = self._vote(voter, donors.nearest(self.rule.k), self.rule.k)
                values[query[is_gap]] = np.where(is_within, answers, np.nan)

        index.map(queries.take(asked), n_listed, reduce)
        return filled

    def from_own_search(self, column: ColumnToFill, queries: Points) -> Floats:
        """Return each query's mean or vote of its donors, from a search for this column alone.

        The donors that share at least half of a query's columns are asked first. If there are fewer
        than k of them, all the donors are asked. The value is NaN if none shares any column with
        it.
        """
        values, donors = np.full(len(queries), np.nan), np.flatnonzero(column.is_donor)
        for metric, min_donors in (GapEuclidean, self.rule.k), (AnyGapEuclidean, 1):
            if len(unfilled := np.flatnonzero(np.isnan(values))):
                index = GapIndex(metric, self.geometry, self.rows.take(donors), self.search)
                voter = Voter(index, column.values.take(donors), column.n_classes)
                values[unfilled] = self._search_and_vote(voter, queries.take(unfilled), min_donors)
        return values

    def _search_and_vote(self, voter: Voter, queries: Points, min_donors: int) -> Floats:
        copies = queries.copies()
        (values,) = voter.index.gather(
            queries.take(copies.first),
            self.rule.k,
            lambda neighbors, _: (self._vote(voter, neighbors, min_donors),),
        )
        return values.take(copies.of_row)

    def _vote(self, voter: Voter, donors: Neighbors, min_donors: int) -> Floats:
        """Return each query's mean or vote of its donors, or NaN if it has too few."""
        has_enough = np.isfinite(donors.kth_distance(min_donors))
        values = np.full(donors.n_queries, np.nan)
        if has_enough.any():
            voters = donors.where(np.isfinite(donors.distance)).of_queries(has_enough)
            votes = NeighborVotes.of(voters, self.rule, None)
            values[has_enough] = voter.decide(votes, self.rule, "confidence").value
        return values


def _voter_among_all(index: GapIndex, column: ColumnToFill) -> Voter:
    """Return a voter over all the training rows, whether or not they are donors.

    The other rows never vote. They get an extra class, so they add to no real class's size.
    """
    if column.n_classes is None:
        return Voter(index, column.values, None)
    labels = np.where(column.is_donor, column.values, column.n_classes)
    return Voter(index, labels, column.n_classes + 1)
