"""From neighbours to an answer: who votes, with what weight, and who wins."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from knn_cli.arrays import (
    TOLERANCE,
    Array,
    Floats,
    Ints,
    by_value,
    changes,
    offsets_of,
    runs,
    sum_by,
)
from knn_cli.errors import KnnError
from knn_cli.plain_data import plain_data
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Copies

# Under kernel weights, the k-th neighbour counts e^−this as much as a row at distance 0.
_KERNEL_FALL = 5.0


@plain_data
class VoteRule:
    k: int
    weights: str | Callable[[Neighbors], Floats] = "uniform"
    balanced: bool = False
    local_linear: bool = False
    # A label, and the share with which it wins. With less it loses to any other.
    cutoff: tuple[int, float] | None = None
    kriging: tuple[float, float] | None = None  # The covariance's size and noise.
    sharpness: float = 1.0  # Each class's votes are raised to this power.
    # This part of the vote is shared evenly among all the classes, so that none has 0 or 1.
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
        """Whether the answer is a plain sum of votes whose weights are the same at every k."""
        is_plain_sum = not (self.local_linear or self.kriging or self.log_target)
        return is_plain_sum and self.weights in ("uniform", "distance")


@plain_data
class LeftOutRows:
    """The training row that each query is, and that is left out of its vote."""

    row: Ints  # A distinct row.
    target: Floats
    count: Ints  # How many rows are left out: the query, and its repeats.

    def take(self, queries: Ints) -> LeftOutRows:
        return LeftOutRows(
            self.row.take(queries), self.target.take(queries), self.count.take(queries)
        )


@plain_data
class NeighborVotes:
    """The voters of a block of queries. Both arrays hold one value an entry, for each copy."""

    voters: Neighbors
    unweighted: Floats  # 1, or less for rows tied at the k-th distance.
    weighted: Floats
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
    """Proportional to 1/distance. If any row is at 0, such rows alone vote."""
    nearest = voters.distance.take(voters.offsets[:-1], mode="clip").take(voters.query)
    apart = voters.distance > 0
    weights: Floats = np.divide(nearest, voters.distance, out=np.ones(len(nearest)), where=apart)
    return weights


def _by_kernel(voters: Neighbors) -> Floats:
    """A bell curve as wide as the farthest voter is far."""
    farthest = voters.distance.take(voters.offsets[1:] - 1)
    relative = voters.distance / np.where(farthest > 0, farthest, 1).take(voters.query)
    weights: Floats = np.exp(-_KERNEL_FALL * relative**2)
    return weights


def weigh_by(function: Callable[[Floats], Any]) -> Callable[[Neighbors], Floats]:
    """A caller's function of distances, given a row for each query as scikit-learn would.

    A row has k distances, or more if some tie with the k-th.
    """

    def weigh(voters: Neighbors) -> Floats:
        copies = np.ones(len(voters.row), int) if voters.copies is None else voters.copies
        counts, starts = voters.total(copies).astype(int), offsets_of(copies)
        distances = voters.distance.repeat(copies)
        weights = np.empty(len(distances))
        for count, alike in by_value(counts):
            places = starts.take(voters.offsets.take(alike))[:, None] + np.arange(count)
            weights[places] = function(distances.take(places))
        weights = np.add.reduceat(weights, starts[:-1]) / copies
        infinite = weights == np.inf  # As 1 / 0 gives: such rows alone vote.
        weights = np.where(voters.total(infinite).take(voters.query) > 0, infinite, weights)
        if not ((weights >= 0).all() and voters.total(weights).all()):
            raise KnnError("The weights function must give weights of 0 or more, and not all 0.")
        return weights

    return weigh


_WEIGHTINGS = {"distance": _by_distance, "kernel": _by_kernel}


@plain_data
class Tally:
    """The classes that have votes, in (query, label) order."""

    query: Ints
    label: Ints
    share: Floats

    def dense(self, n_queries: int, n_classes: int, smoothing: float = 0.0) -> Floats:
        """(n_queries, n_classes). A class with no votes has only its part of the `smoothing`."""
        shares = np.full((n_queries, n_classes), smoothing / n_classes)
        shares[self.query, self.label] = self.share
        return shares

    def with_every_class(self, n_queries: int, n_classes: int, smoothing: float) -> Tally:
        query, label = np.divmod(np.arange(n_queries * n_classes), n_classes)
        return Tally(query, label, self.dense(n_queries, n_classes, smoothing).ravel())


class ClassTarget:
    """A target of labels, numbered in sorted order."""

    def __init__(
        self, labels: Ints, n_classes: int, copies: Copies, sizes: Ints | None = None
    ) -> None:
        """`sizes` count each class's rows, where these are only some of them."""
        self.values, self.n_classes = labels, n_classes
        self.counts = np.bincount(labels, minlength=n_classes) if sizes is None else sizes
        self._label = labels.take(copies.first).astype(np.intp)
        self._mixed = copies.any and bool((self._label.take(copies.of_row) != labels).any())
        if self._mixed:  # Copies of a row disagree, so each distinct row lists its labels.
            keys = copies.of_row * n_classes + labels
            keys, self._count = sum_by(keys, len(copies.first) * n_classes, np.ones(len(keys)))
            self._label = keys % n_classes
            self._n_labels = np.bincount(keys // n_classes)
            self._starts = offsets_of(self._n_labels)

    def frequency(self, query: Ints, label: Ints, left_out: LeftOutRows | None) -> Ints:
        counts = self.counts.take(label)
        if left_out is not None:
            counts -= (label == left_out.target.take(query)) * left_out.count.take(query)
        return counts

    def n_labels_among(self, voters: Neighbors) -> Floats | None:
        """For each query, a bound on the (row, label) pairs that vote, if rows have several."""
        return voters.total(self._n_labels.take(voters.row)) if self._mixed else None

    @cached_property
    def of_classes(self) -> ClassTarget:
        """For votes whose rows are the classes themselves."""
        labels = np.arange(self.n_classes)
        return ClassTarget(labels, self.n_classes, Copies.none(self.n_classes), self.counts)

    def terms_by_label(
        self, votes: NeighborVotes, *values: Floats
    ) -> tuple[Ints | None, Ints, list[Floats]]:
        """Return (entry, label, terms): what each entry's copies add to each of their labels.

        Each array of `values` is for one copy of each entry, and its terms are those values times
        the number of copies that have the label. `entry` is None if copies never disagree, since
        there is then exactly one term for each entry.
        """
        voters, left_out = votes.voters, votes.left_out
        if not self._mixed:
            return None, self._label.take(voters.row), [voters.each_copy(v) for v in values]
        entry, place = runs(self._starts.take(voters.row), self._n_labels.take(voters.row))
        label, count = self._label.take(place), self._count.take(place)
        if left_out:
            query = voters.query.take(entry)
            itself = voters.row.take(entry) == left_out.row.take(query)
            count -= (itself & (label == left_out.target.take(query))) * left_out.count.take(query)
        return entry, label, [v.take(entry) * count for v in values]

    def sums(self, votes: NeighborVotes, *values: Floats) -> tuple[Array, ...]:
        """Return (query, label, *sums): each array of `values`, added up by query and class.

        The values are for one copy of each entry. A class is listed only if its first sum is
        above 0.
        """
        voters = votes.voters
        entry, label, terms = self.terms_by_label(votes, *values)
        query = voters.query if entry is None else voters.query.take(entry)
        n_keys = voters.n_queries * self.n_classes
        keys, *sums = sum_by(query * self.n_classes + label, n_keys, *terms)
        query = keys // self.n_classes
        return query, keys - query * self.n_classes, *sums

    def mean_distances(self, votes: NeighborVotes) -> Floats:
        """How far each class's voters are on average, in the order of the tally."""
        weighted = votes.unweighted * votes.voters.distance
        *_, shares, distances = self.sums(votes, votes.weighted, votes.unweighted, weighted)
        mean: Floats = distances / shares
        return mean

    def decide(self, votes: NeighborVotes, rule: VoteRule) -> tuple[Tally, Ints]:
        """The tally, and the place in it of each query's winner."""
        n_queries = votes.voters.n_queries
        query, label, sums = self.sums(votes, votes.weighted)
        if rule.sharpness != 1:
            sums = sums**rule.sharpness
        if rule.balanced:
            sums = sums / self.frequency(query, label, votes.left_out)
        shares = sums / np.bincount(query, sums).take(query)
        if rule.smoothing:
            shares = (1 - rule.smoothing) * shares + rule.smoothing / self.n_classes
        tally = Tally(query, label, shares)
        if rule.cutoff is not None:
            chosen, least = rule.cutoff
            is_enough = tally.share >= least * (1 - TOLERANCE)
            sums = np.where(label == chosen, np.where(is_enough, 2, -1), tally.share)
        leading = _best(query, sums)
        if len(leading) > n_queries:
            nearer = _best(query.take(leading), -self.mean_distances(votes).take(leading))
            leading = leading.take(nearer)
        if len(leading) > n_queries:
            frequency = self.frequency(query.take(leading), label.take(leading), votes.left_out)
            leading = leading.take(_best(query.take(leading), frequency.astype(float)))
            leading = leading[changes(query.take(leading))]  # The label that sorts first.
        return tally, leading


def _best(query: Ints, values: Floats) -> Ints:
    """The places of each query's highest values, within the tolerance."""
    top = np.full(query[-1] + 1, -np.inf)
    np.maximum.at(top, query, values)
    top -= np.abs(top) * TOLERANCE
    return (values >= top.take(query)).nonzero()[0]


class NumberTarget:
    """A target of numbers."""

    def __init__(self, values: Floats, copies: Copies) -> None:
        self.values, self._copies = values, copies
        self._sums = np.bincount(copies.of_row, values) if copies.any else values

    def means(self, voters: Neighbors, left_out: LeftOutRows | None) -> Floats:
        """Each entry's mean over the copies that vote."""
        sums = self._sums.take(voters.row)
        if voters.copies is None:
            return sums
        if left_out:
            own_sums = (left_out.target * left_out.count).take(voters.query)
            sums -= (voters.row == left_out.row.take(voters.query)) * own_sums
        means: Floats = sums / voters.copies
        return means

    def decide(self, votes: NeighborVotes, rule: VoteRule) -> Floats:
        if not rule.log_target:
            mean = votes.mean(self.means(votes.voters, votes.left_out), votes.weighted)
            return np.maximum(mean, 0) if rule.never_negative else mean
        if left_out := votes.left_out:
            votes = replace(votes, left_out=replace(left_out, target=np.log1p(left_out.target)))
        logs = votes.mean(self._logs.means(votes.voters, votes.left_out), votes.weighted)
        # Negative votes may carry a mean past the targets, which the power would then blow up.
        numbers: Floats = np.expm1(logs.clip(0, self._logs.values.max()))
        return numbers

    @cached_property
    def _logs(self) -> NumberTarget:
        return NumberTarget(np.log1p(self.values), self._copies)

    def deviation(self, votes: NeighborVotes) -> Floats:
        """The standard deviation of each query's voters."""
        voters, means = votes.voters, self.means(votes.voters, votes.left_out)
        squares = (means - votes.mean(means, votes.unweighted).take(voters.query)) ** 2
        if voters.copies is not None:
            within = self._within.take(voters.row)
            if left_out := votes.left_out:
                apart = (left_out.target.take(voters.query) - means) ** 2
                itself = voters.row == left_out.row.take(voters.query)
                count = left_out.count.take(voters.query)
                within -= itself * apart * count * voters.copies / (voters.copies + count)
            squares += np.maximum(within, 0) * (voters.copies > 1) / voters.copies
        return np.sqrt(votes.mean(squares, votes.unweighted))

    @cached_property
    def _within(self) -> Floats:
        """The sum of squares among the copies of each distinct row."""
        of_row = self._copies.of_row
        return np.bincount(of_row, (self.values - (self._sums / self._copies.counts)[of_row]) ** 2)
