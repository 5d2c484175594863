"""Conformal intervals and label sets, calibrated on held-out training rows."""

import math
from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import TOLERANCE, Bools, Floats, Ints
from knn_cli.errors import KnnError
from knn_cli.plain_data import plain_data
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Rows
from knn_cli.voting.answers import Answers
from knn_cli.voting.voter import Voter
from knn_cli.voting.votes import ClassTarget, NeighborVotes

# With this many rows, the coverage is within about 0.4 points of its level.
CALIBRATION_ROWS = 5000
# Vote shares take few values, so a sliver of distance tells equal ones apart. Without it a
# threshold takes in all rows with one share, and covers far more than was asked.
_TIE_BREAK = 1e-6


@plain_data
class Calibration:
    """Some training rows, as answered by a voter that learned nothing from them."""

    voter: Voter
    queries: Rows
    truth: Floats
    answers: Answers  # With the "spread" detail, of the true classes alone.
    n_own: Ints  # How many of the voter's rows each one is: 0, or itself and its repeats.
    is_latest: bool = False  # Whether these are the last rows in time, forecast from the others.


def _threshold(parts: Sequence[Calibration], errors: Sequence[Floats], level: float) -> float:
    """The error that the `level` share of new rows will stay within, given each part's errors.

    A forecast's errors may grow as the rows drift, so the latest rows must be covered too.
    """
    every = np.concatenate(errors)
    if (needed := math.ceil(level / (1 - level) - TOLERANCE)) > len(every):
        raise KnnError(
            f"--interval {level:g} needs at least {needed:,} training rows to calibrate on, and "
            f"there are {len(every):,}. Ask for a lower level."
        )
    latest = [each for part, each in zip(parts, errors) if part.is_latest and len(each) >= needed]
    return max(
        float(np.sort(each)[max(math.ceil((len(each) + 1) * level - TOLERANCE) - 1, 0)])
        for each in [every, *latest]
    )


def spread_in(answers: Answers) -> tuple[Floats, Floats]:
    """The voters' standard deviation, and their mean distance."""
    assert answers.deviation is not None and answers.mean_distance is not None
    return answers.deviation, answers.mean_distance


class Intervals:
    """Wider where the neighbours disagree, or are far."""

    def __init__(self, parts: Sequence[Calibration], level: float) -> None:
        residuals = [np.abs(part.answers.value - part.truth) for part in parts]
        spreads = [spread_in(part.answers) for part in parts]
        self._residual = float(np.concatenate(residuals).mean()) or 1.0
        self._distance = float(np.concatenate([distance for _, distance in spreads]).mean()) or 1.0
        errors = [each / self._difficulty(*spread) for each, spread in zip(residuals, spreads)]
        self._threshold = _threshold(parts, errors, level)

    def _difficulty(self, deviation: Floats, distance: Floats) -> Floats:
        difficulty: Floats = deviation + self._residual * (1 + distance / self._distance) / 2
        return difficulty

    def bounds(self, answers: Answers) -> tuple[Floats, Floats]:
        half = self._threshold * self._difficulty(*spread_in(answers))
        return answers.value - half, answers.value + half


class LabelSets:
    """A class is in the set if its nonconformity is no more than most true classes' was.

    That is −1 for the prediction, which is thus always in; 1 − share for another class with
    votes; and for one with none, 2 − (k-th distance ÷ distance to its nearest row).
    """

    def __init__(self, voter: Voter, parts: Sequence[Calibration], level: float) -> None:
        assert isinstance(voter.target, ClassTarget)
        self._voter, self._classes = voter, voter.target
        nonconformity = [_of_true_classes(part) for part in parts]
        if _threshold(parts, nonconformity, level) == 2:
            for part, each in zip(parts, nonconformity):
                _rank_unvoted(part, each)
        self._threshold = _threshold(parts, nonconformity, level)

    def members(self, queries: Rows, answers: Answers) -> Bools:
        """(n_queries, n_classes)."""
        assert answers.tally is not None and answers.farthest is not None
        inside = np.full((len(answers), self._classes.n_classes), self._threshold >= 2)
        kept = _nonconformity(answers) <= self._threshold + 1e-12
        inside[answers.tally.query[kept], answers.tally.label[kept]] = True
        if 1 <= self._threshold < 2:

            def classes_near(found: Neighbors, block: Ints) -> None:
                ones = np.ones(len(found.query))
                query, label, _ = self._classes.sums(NeighborVotes(found, ones, ones, None), ones)
                inside[block.take(query), label] = True

            self._voter.index.map(
                queries, 8, classes_near, answers.farthest / (2 - self._threshold)
            )
        return inside


def _of_true_classes(part: Calibration) -> Floats:
    """The nonconformity of each row's own class; 2 if it got no vote."""
    tally = part.answers.tally
    assert tally is not None
    nonconformity = np.full(len(part.truth), 2.0)
    nonconformity[tally.query] = _nonconformity(part.answers)
    return nonconformity


def _rank_unvoted(part: Calibration, nonconformity: Floats) -> None:
    """Lower each 2 by how near the row's own class came to voting."""
    assert part.answers.farthest is not None
    index, labels = part.voter.index, part.voter.target.values
    for label in np.flatnonzero(np.bincount(part.truth[nonconformity == 2], minlength=1)).tolist():
        if not len(members := index.copies.of_row[labels == label]):
            continue
        unvoted = np.flatnonzero((nonconformity == 2) & (part.truth == label))
        ranks = part.n_own.take(unvoted) + 1
        (nearest,) = index.over(index.distinct.take(members)).gather(
            part.queries.take(unvoted),
            int(ranks.max()),
            lambda found, block: (found.kth_distance(ranks.take(block)),),  # noqa: B023
        )
        ratio = part.answers.farthest.take(unvoted) / np.where(nearest > 0, nearest, np.inf)
        nonconformity[unvoted] = 2 - np.minimum(ratio, 1)


def _nonconformity(answers: Answers) -> Floats:
    """For each place in the tally."""
    tally, farthest = answers.tally, answers.farthest
    assert tally is not None and farthest is not None and answers.class_distance is not None
    remoteness = answers.class_distance / np.where(farthest > 0, farthest, 1).take(tally.query)
    nonconformity = np.minimum(1 - tally.share - _TIE_BREAK * (1 - remoteness), 1)
    return np.asarray(np.where(tally.label == answers.value.take(tally.query), -1, nonconformity))
