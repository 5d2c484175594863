"""Precision and recall for two classes, at each cut-off on one class's share of the vote."""

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints
from knn_cli.plain_data import plain_data
from knn_cli.voting.answers import Answers

# One of two classes is rare if it has under this share of the rows.
_RARE_SHARE = 0.2
_USUAL_CUTOFFS = (0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
# Shares are rounded to this many digits, so that rounding error cannot break a tie.
_DIGITS = 12


def smaller_class(labels: Ints) -> int:
    """Return the code of the class with fewer rows, where there are two classes.

    A tie goes to the second, since positive labels such as "yes" and "1" sort second.
    """
    return int(2 * np.count_nonzero(labels) <= len(labels))


def has_rare_class(labels: Ints, n_classes: int | None) -> bool:
    return n_classes == 2 and bool((labels == smaller_class(labels)).mean() < _RARE_SHARE)


@plain_data
class CutoffScore:
    cutoff: float
    precision: float | None
    recall: float
    f1: float


@plain_data
class Curve:
    """A precision–recall curve, with a point at each distinct share, from the highest down."""

    shares: Floats
    n_predicted: Ints  # How many rows gave the class at least that share.
    n_true_positive: Floats  # How many of those rows truly are of the class.

    @classmethod
    def of(cls, truth: Ints, answers: Answers, label: int) -> Curve | None:
        """Return the curve for the class `label`, or None if no row is of that class.

        If the answers have no shares, as a baseline's do not, every row gets a share of 0.
        """
        if not (is_positive := truth == label).any():
            return None
        shares = np.zeros(len(truth))
        if answers.true_share is not None:
            shares = np.where(is_positive, answers.true_share, 1 - answers.true_share)
        negated, place = np.unique(-shares.round(_DIGITS), return_inverse=True)
        return cls(-negated, np.bincount(place).cumsum(), np.bincount(place, is_positive).cumsum())

    @property
    def n_positive(self) -> int:
        return int(self.n_true_positive[-1])

    @property
    def average_precision(self) -> float:
        gained = np.diff(self.n_true_positive, prepend=0)
        return float((gained * self.n_true_positive / self.n_predicted).sum() / self.n_positive)

    def at(self, cutoff: float) -> CutoffScore:
        if not (n_shares := np.count_nonzero(self.shares >= cutoff * (1 - TOLERANCE))):
            return CutoffScore(cutoff, None, 0.0, 0.0)
        true_positives = int(self.n_true_positive[n_shares - 1])
        predicted = int(self.n_predicted[n_shares - 1])
        f1 = 2 * true_positives / (predicted + self.n_positive)
        return CutoffScore(cutoff, true_positives / predicted, true_positives / self.n_positive, f1)

    def best(self) -> CutoffScore | None:
        """Return the cut-off with the best F1, or None if no cut-off finds a row of the class.

        Any cut-off between the best share and the next lower one gives the same answers, so this
        picks a number with few digits that is about midway between them.
        """
        f1 = (2 * self.n_true_positive / (self.n_predicted + self.n_positive))[self.shares > 0]
        if not f1.any():
            return None
        place = int(f1.argmax())
        high, low = np.append(self.shares, 0)[place : place + 2].tolist()
        rounded = (round((high + low) / 2, digits) for digits in range(2, _DIGITS))
        return self.at(
            next((cutoff for cutoff in rounded if low * (1 + 2 * TOLERANCE) < cutoff <= high), high)
        )

    def table(self, own: float | None) -> list[CutoffScore]:
        """Return the scores at the model's `own` cut-off, the best one, and some usual ones.

        A cut-off is left out if an earlier one in that list has the same precision and recall, or
        if it predicts the class for no row and is not the model's own.
        """
        best, rows = self.best(), dict[tuple[float | None, float], CutoffScore]()
        for cutoff in filter(None, [own, best.cutoff if best else None, *_USUAL_CUTOFFS]):
            row = self.at(cutoff)
            if row.precision is not None or cutoff == own:
                rows.setdefault((row.precision, row.recall), row)
        return sorted(rows.values(), key=lambda row: row.cutoff)
