"""Conformal prediction: intervals for numbers, and sets of labels for classes.

Some training rows are held out and answered, and each gets a nonconformity score, which says how
wrong its answer was. A quantile of those scores becomes the threshold. A new row's interval or set
holds every value whose score would be within that threshold.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import TOLERANCE, Array, Bools, Floats, Ints
from knn_cli.errors import KnnError
from knn_cli.plain_data import plain_data
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Rows
from knn_cli.voting.answers import Answers
from knn_cli.voting.targets import ClassTarget
from knn_cli.voting.voter import Voter
from knn_cli.voting.votes import NeighborVotes

# With this many rows, the coverage is within about 0.4 percentage points of the level asked for.
CALIBRATION_ROWS = 5000
# Vote shares take few distinct values, so this tiny multiple of the distance breaks their ties.
# Without it, a threshold takes in all the rows with one share, and covers far more than was asked.
_TIE_BREAK = 1e-6


@plain_data
class Calibration:
    """Some training rows, and their answers from a voter that learned nothing from them."""

    voter: Voter
    queries: Rows
    truth: Array
    answers: Answers  # These have the "spread" detail, and any tally has only the true classes.
    # For each query, how many of the voter's training rows are the query itself or its repeats. It
    # is 0 if the voter was fitted without them.
    n_own_rows: Ints
    is_latest: bool = False  # Whether these are the last rows in time, forecast from the others.

    def answered(self) -> Calibration:
        """Return only the rows that had a neighbour."""
        rows = np.flatnonzero(self.answers.is_answered)
        return replace(
            self,
            queries=self.queries.take(rows),
            truth=self.truth.take(rows),
            answers=self.answers.answered(),
            n_own_rows=self.n_own_rows.take(rows),
        )


def _rows_needed(level: float) -> int:
    return math.ceil(level / (1 - level) - TOLERANCE)


def _check_enough(parts: Sequence[Calibration], level: float) -> None:
    if (needed := _rows_needed(level)) > (n_rows := sum(len(part.truth) for part in parts)):
        raise KnnError(
            f"--interval {level:g} needs at least {needed:,} training rows to calibrate on, and "
            f"there are {n_rows:,}. Ask for a lower level."
        )


def _threshold(parts: Sequence[Calibration], errors: Sequence[Floats], level: float) -> float:
    """Return the error that the share `level` of new rows will stay within.

    `errors` has an array for each part. A forecast's errors may grow as the rows drift, so the
    threshold must also cover the latest rows taken alone.
    """
    all_errors, needed = np.concatenate(errors), _rows_needed(level)
    latest = [
        sample for part, sample in zip(parts, errors) if part.is_latest and len(sample) >= needed
    ]
    return max(
        float(np.sort(sample)[max(math.ceil((len(sample) + 1) * level - TOLERANCE) - 1, 0)])
        for sample in [all_errors, *latest]
    )


def spread_in(answers: Answers) -> tuple[Floats, Floats]:
    """Return the standard deviation of the voters' targets, and the voters' mean distance."""
    assert answers.deviation is not None and answers.mean_distance is not None
    return answers.deviation, answers.mean_distance


class Intervals:
    """Prediction intervals, which are wider where the neighbours disagree or are far away."""

    def __init__(self, parts: Sequence[Calibration], level: float) -> None:
        _check_enough(parts, level)
        residuals = [np.abs(part.answers.value - part.truth) for part in parts]
        distances = [spread_in(part.answers)[1] for part in parts]
        self._mean_residual = float(np.concatenate(residuals).mean()) or 1.0
        self._mean_distance = float(np.concatenate(distances).mean()) or 1.0
        errors = [
            residual / self._difficulty(part.answers) for residual, part in zip(residuals, parts)
        ]
        self._threshold = _threshold(parts, errors, level)

    def _difficulty(self, answers: Answers) -> Floats:
        """Return the scale of each answer's likely error, by which its residual is divided."""
        deviation, distance = spread_in(answers)
        difficulty: Floats = (
            deviation + self._mean_residual * (1 + distance / self._mean_distance) / 2
        )
        if answers.n_neighbors is not None:  # A lone voter has no spread, yet is the least sure.
            difficulty += 2 * self._mean_residual / np.maximum(answers.n_neighbors, 1)
        return difficulty

    def bounds(self, answers: Answers) -> tuple[Floats, Floats]:
        half_width = self._threshold * self._difficulty(answers)
        return answers.value - half_width, answers.value + half_width


class LabelSets:
    """Sets of labels that hold the true label for a given share of new rows.

    A class is in a query's set if its nonconformity is within the threshold. That is:

    - −1 for the predicted class, which is therefore always in the set;
    - 1 − share for any other class with votes;
    - 2 − (k-th distance ÷ distance to the class's nearest row) for a class with no votes.
    """

    def __init__(self, voter: Voter, parts: Sequence[Calibration], level: float) -> None:
        assert isinstance(voter.target, ClassTarget)
        _check_enough(parts, level)
        self._voter, self._classes = voter, voter.target
        nonconformity = [_true_class_nonconformity(part) for part in parts]
        # Scoring the classes with no votes takes more searches, so it is done only if needed.
        if _threshold(parts, nonconformity, level) == 2:
            for part, scores in zip(parts, nonconformity):
                _refine_unvoted(part, scores)
        self._threshold = _threshold(parts, nonconformity, level)

    def members(self, queries: Rows, answers: Answers) -> Bools:
        """Return whether each class is in each query's set, as (n_queries, n_classes)."""
        assert answers.tally is not None and answers.farthest is not None
        inside = np.full((len(answers), self._classes.n_classes), self._threshold >= 2)
        kept = _nonconformity(answers) <= self._threshold + 1e-12
        inside[answers.tally.query[kept], answers.tally.label[kept]] = True
        # At such a threshold, a class with no votes is in the set if it has a row near enough.
        if 1 <= self._threshold < 2:

            def add_classes_within_radius(neighbors: Neighbors, block: Ints) -> None:
                ones = np.ones(len(neighbors.query))
                query, label, _ = self._classes.sums(
                    NeighborVotes(neighbors, ones, ones, None), ones
                )
                inside[block.take(query), label] = True

            self._voter.index.map(
                queries, 8, add_classes_within_radius, answers.farthest / (2 - self._threshold)
            )
        return inside


def _true_class_nonconformity(part: Calibration) -> Floats:
    """Return the nonconformity of each row's true class, or 2 if that class got no vote."""
    tally = part.answers.tally
    assert tally is not None
    nonconformity = np.full(len(part.truth), 2.0)
    nonconformity[tally.query] = _nonconformity(part.answers)
    return nonconformity


def _refine_unvoted(part: Calibration, nonconformity: Floats) -> None:
    """Lower each 2 in `nonconformity`, in place, by how near the true class came to voting."""
    assert part.answers.farthest is not None
    index, labels = part.voter.index, part.voter.target.values
    for label in np.flatnonzero(np.bincount(part.truth[nonconformity == 2], minlength=1)).tolist():
        if not len(members := index.copies.of_row[labels == label]):
            continue
        unvoted = np.flatnonzero((nonconformity == 2) & (part.truth == label))
        # The row itself and its repeats would be nearest, so look past them.
        ranks = part.n_own_rows.take(unvoted) + 1
        (nearest,) = index.over(index.distinct.take(members)).gather(
            part.queries.take(unvoted),
            int(ranks.max()),
            lambda neighbors, block: (neighbors.kth_distance(ranks.take(block)),),  # noqa: B023
        )
        ratio = part.answers.farthest.take(unvoted) / np.where(nearest > 0, nearest, np.inf)
        nonconformity[unvoted] = 2 - np.minimum(ratio, 1)


def _nonconformity(answers: Answers) -> Floats:
    """Return the nonconformity of each class in the tally, in the tally's order."""
    tally, farthest = answers.tally, answers.farthest
    assert tally is not None and farthest is not None and answers.class_distance is not None
    remoteness = answers.class_distance / np.where(farthest > 0, farthest, 1).take(tally.query)
    nonconformity = np.minimum(1 - tally.share - _TIE_BREAK * (1 - remoteness), 1)
    return np.asarray(np.where(tally.label == answers.value.take(tally.query), -1, nonconformity))
