"""Turning weighted votes into an answer: the winning class, or the mean of some amounts."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from knn_cli.arrays import (
    TOLERANCE,
    Array,
    Floats,
    Ints,
    changes,
    offsets_of,
    runs,
    sum_by,
)
from knn_cli.plain_data import plain_data
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Copies
from knn_cli.voting.votes import LeftOutRows, NeighborVotes, VoteRule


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
