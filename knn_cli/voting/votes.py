"""How much each neighbour's vote weighs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from knn_cli.arrays import (
    Array,
    Floats,
    Ints,
    offsets_of,
    positions_by_key,
)
from knn_cli.errors import KnnError
from knn_cli.plain_data import plain_data
from knn_cli.search.neighbors import Neighbors

# Under kernel weights, the k-th neighbour counts exp(−5) times as much as a row at distance 0.
KERNEL_FALL = 5.0


@plain_data
class VoteRule:
    """The settings that turn a query's neighbours into its answer."""

    k: int
    weights: str | Callable[[Neighbors], Floats] = "uniform"
    balanced: bool = False  # Whether each class's votes are divided by its number of rows.
    local_linear: bool = False
    # (label, share): this label wins if it has at least this share of the vote. With less, it loses
    # to any other label that has votes.
    cutoff: tuple[int, float] | None = None
    kriging: tuple[float, float] | None = None  # The covariance's size and noise.
    sharpness: float = 1.0  # Each class's votes are raised to this power.
    # This part of the vote is divided evenly among all the classes, so that no share is 0 or 1.
    smoothing: float = 0.0
    never_negative: bool = False  # Whether a predicted number is kept at 0 or more.
    log_target: bool = False  # Whether the mean is taken of log(1 + target).

    def weigh(
        self, voters: Neighbors, tie_shares: Floats, left_out: LeftOutRows | None
    ) -> NeighborVotes:
        """Return the vote of one copy of each neighbour: its weight times its `tie_shares` value.

        This is the only place that gives a neighbour its weight. Both the vote at one k and the
        running sums over many k start here, so a new kind of weight belongs here too.
        """
        if self.weights == "uniform":
            return NeighborVotes(voters, tie_shares, tie_shares, left_out)
        weighting = self.weights if callable(self.weights) else _WEIGHTINGS[self.weights]
        weights = weighting(voters)
        return NeighborVotes(voters, tie_shares * (weights > 0), tie_shares * weights, left_out)

    @property
    def allows_running_sums(self) -> bool:
        """Whether the answer is a plain sum of votes, with weights that `running.py` knows."""
        is_plain_sum = not (self.local_linear or self.kriging or self.log_target)
        return is_plain_sum and not callable(self.weights)


@plain_data
class LeftOutRows:
    """For leave-one-out: the training row that each query is, which must not vote on itself."""

    row: Ints  # The query's distinct row in the index.
    target: Array  # The query's own class code or number.
    count: Ints  # How many rows are left out: the query, and its repeats.

    def take(self, queries: Ints) -> LeftOutRows:
        return LeftOutRows(
            self.row.take(queries), self.target.take(queries), self.count.take(queries)
        )


@plain_data
class NeighborVotes:
    """The votes for a block of queries.

    Both arrays have one value for each entry of `voters`, which is the vote of one of its copies.
    """

    voters: Neighbors
    # 1 for a whole vote, less for a row that ties at the k-th distance, and 0 if it has no weight.
    unweighted: Floats
    weighted: Floats  # The vote that decides the answer.
    left_out: LeftOutRows | None

    @staticmethod
    def of(voters: Neighbors, rule: VoteRule, left_out: LeftOutRows | None) -> NeighborVotes:
        """Return the votes at the rule's k. `voters` must hold the k nearest and their ties."""
        return rule.weigh(voters, voters.tie_votes(rule.k), left_out)

    def terms_of_mean(self, values: Floats, votes: Floats) -> tuple[Floats, Floats]:
        """Return what each entry's copies add to a weighted mean's numerator and denominator."""
        entry_votes = self.voters.each_copy(votes)
        return entry_votes * values, entry_votes

    def mean(self, values: Floats, votes: Floats) -> Floats:
        """Return each query's mean of `values`, one for each entry, weighted by `votes`."""
        numerator, denominator = self.terms_of_mean(values, votes)
        mean: Floats = self.voters.total(numerator) / self.voters.total(denominator)
        return mean


def _by_distance(voters: Neighbors) -> Floats:
    """Return weights proportional to 1 / distance. If any rows are at 0, only they vote."""
    nearest = voters.distance.take(voters.offsets[:-1], mode="clip").take(voters.query)
    is_apart = voters.distance > 0
    weights: Floats = np.divide(nearest, voters.distance, out=np.ones(len(nearest)), where=is_apart)
    return weights


def _by_kernel(voters: Neighbors) -> Floats:
    """Return Gaussian weights, with a bandwidth proportional to the farthest voter's distance."""
    farthest = voters.distance.take(voters.offsets[1:] - 1)
    relative = voters.distance / np.where(farthest > 0, farthest, 1).take(voters.query)
    return kernel(relative**2)


def kernel(relative_squares: Floats) -> Floats:
    """Return the weights of voters, given the squares of their distances over the farthest's."""
    weights: Floats = np.exp(-KERNEL_FALL * relative_squares)
    return weights


def weigh_by(function: Callable[[Floats], Any]) -> Callable[[Neighbors], Floats]:
    """Turn a Python caller's function of distances into a `VoteRule`'s weights.

    As in scikit-learn, the function is given a matrix with a row for each query. A row has k
    distances, or more if some tie with the k-th, so it is called once for each length of row.
    """

    def weigh(voters: Neighbors) -> Floats:
        copies: Array = np.ones(len(voters.row), int) if voters.copies is None else voters.copies
        counts, starts = voters.total(copies).astype(int), offsets_of(copies)
        distances = voters.distance.repeat(copies)
        weights: Floats = np.empty(len(distances))
        for count, queries in positions_by_key(counts):
            places = starts.take(voters.offsets.take(queries))[:, None] + np.arange(count)
            weights[places] = function(distances.take(places))
        weights = np.add.reduceat(weights, starts[:-1]) / copies
        # A function such as 1 / distance is infinite at distance 0. Then only those rows vote.
        is_infinite: Array = weights == np.inf
        weights = np.where(voters.total(is_infinite).take(voters.query) > 0, is_infinite, weights)
        if not ((weights >= 0).all() and voters.total(weights).all()):
            raise KnnError("The weights function must give weights of 0 or more, and not all 0.")
        return weights

    return weigh


_WEIGHTINGS = {"distance": _by_distance, "kernel": _by_kernel}
