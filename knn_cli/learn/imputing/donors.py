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
from knn_cli.search.points import Copies, Points
from knn_cli.voting.voter import Voter
from knn_cli.voting.votes import NeighborVotes, VoteRule

# If the rows with gaps average more gaps than this, one long search for all the columns is faster
# than a search for each column.
MIN_GAPS_PER_ROW = 2.5


@plain_data
class ColumnToFill:
    feature: int  # Its place among the features, as `Geometry.first_columns` lists them.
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

    def from_own_search(
        self,
        column: ColumnToFill,
        queries: Points,
        own_rows: Ints | None = None,
        draws: Floats | None = None,
    ) -> Floats:
        """Return each query's mean or vote of its donors, from a search for this column alone.

        The donors that share at least half of a query's columns are asked first. If there are fewer
        than k of them, all the donors are asked. The value is NaN if none shares any column with
        it.

        If the queries are donors, `own_rows` says which rows they are, and none is its own donor.
        With `draws`, each query gets the value of one donor, which its number from 0 to 1 picks.
        """
        values, donors = np.full(len(queries), np.nan), np.flatnonzero(column.is_donor)
        for metric, min_donors in (GapEuclidean, self.rule.k), (AnyGapEuclidean, 1):
            if len(unfilled := np.flatnonzero(np.isnan(values))):
                index = GapIndex(metric, self.geometry, self.rows.take(donors), self.search)
                voter = Voter(index, column.values.take(donors), column.n_classes)
                values[unfilled] = self._search_and_vote(
                    voter,
                    queries.take(unfilled),
                    min_donors,
                    None if own_rows is None else donors.searchsorted(own_rows[unfilled]),
                    None if draws is None else draws[unfilled],
                )
        return values

    def _search_and_vote(
        self,
        voter: Voter,
        queries: Points,
        min_donors: int,
        own_rows: Ints | None,
        draws: Floats | None,
    ) -> Floats:
        index, k = voter.index, self.rule.k
        shares_answers = own_rows is None and draws is None
        copies = queries.copies() if shares_answers else Copies.none(len(queries))

        def reduce(donors: Neighbors, block: Ints) -> tuple[Floats]:
            if own_rows is not None:
                donors = donors.without(index.copies.of_row.take(own_rows[block])).nearest(k)
            return (self._vote(voter, donors, min_donors, None if draws is None else draws[block]),)

        (values,) = index.gather(queries.take(copies.first), k + (own_rows is not None), reduce)
        return values.take(copies.of_row)

    def _vote(
        self, voter: Voter, donors: Neighbors, min_donors: int, draws: Floats | None = None
    ) -> Floats:
        """Return each query's mean, vote or draw of its donors, or NaN if it has too few.

        The copies of a row all have one value, since the column to fill is among their features.
        """
        has_enough = np.isfinite(donors.kth_distance(min_donors))
        values = np.full(donors.n_queries, np.nan)
        if not has_enough.any():
            return values
        voters = donors.where(np.isfinite(donors.distance)).of_queries(has_enough)
        votes = NeighborVotes.of(voters, self.rule, None)
        if draws is None:
            values[has_enough] = voter.decide(votes, self.rule, "confidence").value
        else:
            drawn = drawn_entries(
                voters.offsets, voters.each_copy(votes.weighted), draws[has_enough]
            )
            values[has_enough] = voter.target.values[voter.index.copies.first[voters.row[drawn]]]
        return values


def drawn_entries(offsets: Ints, weights: Floats, draws: Floats) -> Ints:
    """Pick one entry from each list, by its weight. List i runs from `offsets[i]` to the next.

    `draws` has a number from 0 to 1 for each list.
    """
    totals = np.append(0, weights.cumsum())
    low, high = totals.take(offsets[:-1]), totals.take(offsets[1:])
    entries: Ints = totals.searchsorted(low + draws * (high - low), "right") - 1
    return entries.clip(offsets[:-1], offsets[1:] - 1)


def _voter_among_all(index: GapIndex, column: ColumnToFill) -> Voter:
    """Return a voter over all the training rows, whether or not they are donors.

    The other rows never vote. They get an extra class, so they add to no real class's size.
    """
    if column.n_classes is None:
        return Voter(index, column.values, None)
    labels = np.where(column.is_donor, column.values, column.n_classes)
    return Voter(index, labels, column.n_classes + 1)
