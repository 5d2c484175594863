"""Counting a vote: how much each neighbour weighs, and which answer wins."""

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

# Under kernel weights, the k-th neighbour counts exp(−5) times as much as a row at distance 0.
_KERNEL_FALL = 5.0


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
        """Whether the answer is a plain sum of votes whose weights are the same at every k."""
        is_plain_sum = not (self.local_linear or self.kriging or self.log_target)
        return is_plain_sum and self.weights in ("uniform", "distance")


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
    weights: Floats = np.exp(-_KERNEL_FALL * relative**2)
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
        for count, queries in by_value(counts):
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


@plain_data
class Tally:
    """Each query's shares of the vote, for the classes that have any, in (query, label) order."""

    query: Ints
    label: Ints
    share: Floats

    def dense(self, n_queries: int, n_classes: int, smoothing: float = 0.0) -> Floats:
        """Return all the shares, as (n_queries, n_classes).

        A class with no votes has only its part of the `smoothing`.
        """
        shares = np.full((n_queries, n_classes), smoothing / n_classes)
        shares[self.query, self.label] = self.share
        return shares

    def with_every_class(self, n_queries: int, n_classes: int, smoothing: float) -> Tally:
        query, label = np.divmod(np.arange(n_queries * n_classes), n_classes)
        return Tally(query, label, self.dense(n_queries, n_classes, smoothing).ravel())


class ClassTarget:
    """The training rows' labels, as codes that follow the labels' sorted order."""

    def __init__(
        self, labels: Ints, n_classes: int, copies: Copies, sizes: Ints | None = None
    ) -> None:
        """Pass `sizes`, the rows per class in the full training set, if `labels` is a subset."""
        self.values, self.n_classes = labels, n_classes
        self.counts = np.bincount(labels, minlength=n_classes) if sizes is None else sizes
        self._label: Ints = labels.take(copies.first).astype(np.intp)
        self._copies_disagree = copies.any and bool(
            (self._label.take(copies.of_row) != labels).any()
        )
        # Each distinct row then has a run of labels in `_label`, with a count in `_n_copies`.
        if self._copies_disagree:
            keys = copies.of_row * n_classes + labels
            keys, self._n_copies = sum_by(keys, len(copies.first) * n_classes, np.ones(len(keys)))
            self._label = keys % n_classes
            self._n_labels = np.bincount(keys // n_classes)
            self._starts = offsets_of(self._n_labels)

    def class_sizes(self, query: Ints, label: Ints, left_out: LeftOutRows | None) -> Ints:
        """Return each label's number of training rows, less any that its query leaves out."""
        counts = self.counts.take(label)
        if left_out is not None:
            counts -= (label == left_out.target.take(query)) * left_out.count.take(query)
        return counts

    def max_terms(self, voters: Neighbors) -> Array | None:
        """Return an upper bound on each query's number of (row, label) pairs that vote.

        Return None if copies never disagree, since each row then has just one label.
        """
        if not self._copies_disagree:
            return None
        n_labels: Array = self._n_labels.take(voters.row)
        return voters.total(n_labels)

    @cached_property
    def one_row_per_class(self) -> ClassTarget:
        """The target for votes that are already summed by class, where row i stands for class i."""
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
        if not self._copies_disagree:
            return None, self._label.take(voters.row), [voters.each_copy(v) for v in values]
        entry, place = runs(self._starts.take(voters.row), self._n_labels.take(voters.row))
        label, count = self._label.take(place), self._n_copies.take(place)
        if left_out:
            query = voters.query.take(entry)
            is_own_row = voters.row.take(entry) == left_out.row.take(query)
            count -= (is_own_row & (label == left_out.target.take(query))) * left_out.count.take(
                query
            )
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
        """Return the mean distance of each class's voters, in the order of the tally."""
        distances = votes.unweighted * votes.voters.distance
        # The weighted votes go first so that the same classes are listed as in the tally.
        *_, n_voters, total = self.sums(votes, votes.weighted, votes.unweighted, distances)
        mean: Floats = total / n_voters
        return mean

    def decide(self, votes: NeighborVotes, rule: VoteRule) -> tuple[Tally, Ints]:
        """Return the tally, and the position in it of each query's winner.

        A tie goes to the class whose voters are nearer on average, then to the class with more
        training rows, and then to the label that sorts first.
        """
        n_queries = votes.voters.n_queries
        query, label, sums = self.sums(votes, votes.weighted)
        if rule.sharpness != 1:
            sums = sums**rule.sharpness
        if rule.balanced:
            sums = sums / self.class_sizes(query, label, votes.left_out)
        shares = sums / np.bincount(query, sums).take(query)
        if rule.smoothing:
            shares = (1 - rule.smoothing) * shares + rule.smoothing / self.n_classes
        tally = Tally(query, label, shares)
        if rule.cutoff is not None:
            cutoff_label, min_share = rule.cutoff
            is_enough = tally.share >= min_share * (1 - TOLERANCE)
            # Shares lie between 0 and 1, so 2 beats every other class and −1 loses to them all.
            sums = np.where(label == cutoff_label, np.where(is_enough, 2, -1), tally.share)
        leading = _best(query, sums)
        if len(leading) > n_queries:
            nearer = _best(query.take(leading), -self.mean_distances(votes).take(leading))
            leading = leading.take(nearer)
        if len(leading) > n_queries:
            sizes = self.class_sizes(query.take(leading), label.take(leading), votes.left_out)
            leading = leading.take(_best(query.take(leading), sizes.astype(float)))
            leading = leading[changes(query.take(leading))]
        return tally, leading


def _best(query: Ints, values: Floats) -> Ints:
    """Return the positions of each query's highest values, within the tolerance."""
    top = np.full(query[-1] + 1, -np.inf)
    np.maximum.at(top, query, values)
    top -= np.abs(top) * TOLERANCE
    return (values >= top.take(query)).nonzero()[0]


class NumberTarget:
    """The training rows' numbers, for regression."""

    def __init__(self, values: Floats, copies: Copies) -> None:
        self.values, self._copies = values, copies
        self._sums = np.bincount(copies.of_row, values) if copies.any else values

    def means(self, voters: Neighbors, left_out: LeftOutRows | None) -> Floats:
        """Return each entry's mean target, over those of its copies that are not left out."""
        sums = self._sums.take(voters.row)
        if voters.copies is None:
            return sums
        if left_out:
            left_out_sums = (left_out.target * left_out.count).take(voters.query)
            sums -= (voters.row == left_out.row.take(voters.query)) * left_out_sums
        means: Floats = sums / voters.copies
        return means

    def decide(self, votes: NeighborVotes, rule: VoteRule) -> Floats:
        """Return each query's prediction: the weighted mean of its voters' targets.

        With `rule.log_target`, the mean is taken of log(1 + target) and then converted back.
        """
        if not rule.log_target:
            mean = votes.mean(self.means(votes.voters, votes.left_out), votes.weighted)
            return np.maximum(mean, 0) if rule.never_negative else mean
        if left_out := votes.left_out:
            votes = replace(votes, left_out=replace(left_out, target=np.log1p(left_out.target)))
        logs = votes.mean(self._logs.means(votes.voters, votes.left_out), votes.weighted)
        # Negative votes may carry the mean outside the targets' range, and the exponential would
        # magnify that, so the mean is clipped.
        numbers: Floats = np.expm1(logs.clip(0, self._logs.values.max()))
        return numbers

    @cached_property
    def _logs(self) -> NumberTarget:
        return NumberTarget(np.log1p(self.values), self._copies)

    def deviation(self, votes: NeighborVotes) -> Floats:
        """Return the standard deviation of the targets of each query's voters."""
        voters, means = votes.voters, self.means(votes.voters, votes.left_out)
        squares = (means - votes.mean(means, votes.unweighted).take(voters.query)) ** 2
        if voters.copies is not None:
            # Copies of a row may have different targets, which adds to the variance.
            within = self._squares_within_copies.take(voters.row)
            if left_out := votes.left_out:
                # Take the left-out rows' part out of their distinct row's sum of squares.
                squared_offset = (left_out.target.take(voters.query) - means) ** 2
                is_own_row = voters.row == left_out.row.take(voters.query)
                count = left_out.count.take(voters.query)
                within -= (
                    is_own_row * squared_offset * count * voters.copies / (voters.copies + count)
                )
            squares += np.maximum(within, 0) * (voters.copies > 1) / voters.copies
        return np.sqrt(votes.mean(squares, votes.unweighted))

    @cached_property
    def _squares_within_copies(self) -> Floats:
        """For each distinct row, the sum of squared deviations of its copies from their mean."""
        of_row = self._copies.of_row
        return np.bincount(of_row, (self.values - (self._sums / self._copies.counts)[of_row]) ** 2)
