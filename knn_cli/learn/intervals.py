"""Conformal intervals and label sets, calibrated by leave-one-out on the training rows."""

import math
from typing import Any

import numpy as np

from knn_cli.arrays import TOLERANCE, Bools, Floats, Ints
from knn_cli.errors import KnnError
from knn_cli.learn.voter import Answers, Voter
from knn_cli.learn.votes import Ballot, Classes, Rule
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Rows

# With this many rows, the coverage is within about 0.4 points of its level.
CALIBRATION_ROWS = 5000
# Vote shares take few values, so a sliver of distance tells equal ones apart. Without it a
# threshold takes in all rows with one share, and covers far more than was asked.
_TIE_BREAK = 1e-6


def _threshold_place(n_rows: int, level: float) -> int:
    place = math.ceil((n_rows + 1) * level - TOLERANCE) - 1
    if place >= n_rows:
        needed = math.ceil(level / (1 - level) - TOLERANCE)
        raise KnnError(
            f"--interval {level:g} needs at least {needed:,} training rows to calibrate on, and "
            f"there are {n_rows:,}. Ask for a lower level."
        )
    return max(place, 0)


def _left_out(voter: Voter, rule: Rule, rows: Ints) -> Answers:
    if rule.k >= len(voter):
        raise KnnError(
            f"--interval leaves each training row out in turn, so k must be below their number, "
            f"{len(voter):,}; it is {rule.k:,}."
        )
    return voter.leave_one_out([rule], "spread", rows)[0]


class Intervals:
    """Wider where the neighbours disagree, or are far."""

    def __init__(self, voter: Voter, rule: Rule, rows: Ints, level: float) -> None:
        place = _threshold_place(len(rows), level)
        answers = _left_out(voter, rule, rows)
        assert answers.mean_distance is not None
        residuals = np.abs(answers.value - voter.target.values.take(rows))
        self._residual = float(residuals.mean()) or 1.0
        self._distance = float(answers.mean_distance.mean()) or 1.0
        self._threshold = float(np.sort(residuals / self._difficulty(answers))[place])

    def _difficulty(self, answers: Answers) -> Floats:
        assert answers.deviation is not None and answers.mean_distance is not None
        remoteness = (1 + answers.mean_distance / self._distance) / 2
        difficulty: Floats = answers.deviation + self._residual * remoteness
        return difficulty

    def bounds(self, answers: Answers) -> tuple[Floats, Floats]:
        half = self._threshold * self._difficulty(answers)
        return answers.value - half, answers.value + half


class LabelSets:
    """A class is in the set if it is no stranger than most training rows' own classes were.

    Strangeness is −1 for the prediction, which is thus always in; 1 − share for another class with
    votes; and for one with none, 2 − (k-th distance ÷ distance to its nearest row).
    """

    def __init__(self, voter: Voter, rule: Rule, rows: Ints, level: float) -> None:
        assert isinstance(voter.target, Classes)
        self._voter, self._classes = voter, voter.target
        place = _threshold_place(len(rows), level)
        answers = _left_out(voter, rule, rows)
        assert answers.tally is not None and answers.farthest is not None
        truth = self._classes.values.take(rows)
        strangeness = np.full(len(rows), 2.0)
        own = answers.tally.label == truth.take(answers.tally.query)
        strangeness[answers.tally.query[own]] = _strangeness(answers)[own]
        if np.sort(strangeness)[place] == 2:
            for label in np.flatnonzero(np.bincount(truth[strangeness == 2])).tolist():
                unvoted = np.flatnonzero((strangeness == 2) & (truth == label))
                nearest = self._nearest_of_class(label, rows.take(unvoted))
                ratio = answers.farthest.take(unvoted) / np.where(nearest > 0, nearest, np.inf)
                strangeness[unvoted] = 2 - np.minimum(ratio, 1)
        self._threshold = float(np.sort(strangeness)[place])

    def _nearest_of_class(self, label: int, rows: Ints) -> Floats:
        """The distance from each of these rows to the nearest other row of their class."""
        index = self._voter.index

        def points(rows: Ints) -> Any:
            return index.distinct.take(index.copies.of_row.take(rows))

        members = points(np.flatnonzero(self._classes.values == label))
        within = index.over(members)
        return within.gather(points(rows), 2, lambda found, _: (found.kth_distance(2),))[0]

    def members(self, queries: Rows, answers: Answers) -> Bools:
        """(n_queries, n_classes)."""
        assert answers.tally is not None and answers.farthest is not None
        inside = np.full((len(answers), self._classes.n_classes), self._threshold >= 2)
        kept = _strangeness(answers) <= self._threshold + 1e-12
        inside[answers.tally.query[kept], answers.tally.label[kept]] = True
        if 1 <= self._threshold < 2:

            def classes_near(found: Neighbors, block: Ints) -> None:
                ones = np.ones(len(found.query))
                query, label, _ = self._classes.sums(Ballot(found, ones, ones, None), ones)
                inside[block.take(query), label] = True

            self._voter.index.map(
                queries, 8, classes_near, answers.farthest / (2 - self._threshold)
            )
        return inside


def _strangeness(answers: Answers) -> Floats:
    """For each place in the tally."""
    tally, farthest = answers.tally, answers.farthest
    assert tally is not None and farthest is not None and answers.class_distance is not None
    remoteness = answers.class_distance / np.where(farthest > 0, farthest, 1).take(tally.query)
    strangeness = np.minimum(1 - tally.share - _TIE_BREAK * (1 - remoteness), 1)
    return np.where(tally.label == answers.value.take(tally.query), -1, strangeness)
