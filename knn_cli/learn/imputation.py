"""One column's values for the rows that lack it."""

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.learn.voter import Voter
from knn_cli.learn.votes import NeighborVotes, VoteRule
from knn_cli.options import Search
from knn_cli.search.gaps import AnyGapEuclidean, GapEuclidean
from knn_cli.search.index import Index
from knn_cli.search.metric import Geometry
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Points


def imputed(
    geometry: Geometry,
    donors: Points,
    target: Floats,
    n_classes: int | None,
    queries: Points,
    rule: VoteRule,
    search: Search,
) -> Floats:
    """The donors' mean or vote for each query; NaN if none shares a column with it.

    Donors that share half of a query's columns are asked first, and all only if those are under k.
    """
    values = np.full(len(queries), np.nan)
    for metric, enough in (GapEuclidean, rule.k), (AnyGapEuclidean, 1):
        if len(open_rows := np.flatnonzero(np.isnan(values))):
            voter = Voter(Index(metric, geometry, donors, search), target, n_classes)
            values[open_rows] = _answers(voter, queries.take(open_rows), rule, enough)
    return values


def _answers(voter: Voter, queries: Points, rule: VoteRule, enough: int) -> Floats:
    def reduce(found: Neighbors, block: Ints) -> tuple[Floats]:
        served = np.isfinite(found.kth_distance(enough))
        values = np.full(len(block), np.nan)
        if served.any():
            voters = found.where(np.isfinite(found.distance)).of_queries(served)
            values[served] = voter.decide(
                NeighborVotes.of(voters, rule, None), rule, "confidence"
            ).value
        return (values,)

    copies = queries.copies()
    (values,) = voter.index.gather(queries.take(copies.first), rule.k, reduce)
    return values.take(copies.of_row)
