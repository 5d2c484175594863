"""For two classes: what each cut-off on one class's share of the vote would find."""

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints
from knn_cli.plain_data import plain_data
from knn_cli.voting.answers import Answers

# One of two classes is rare if it has under this share of the rows.
_RARE_SHARE = 0.2
_USUAL_CUTOFFS = (0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
# Shares are compared to this many digits, so that their last bits break no tie.
_DIGITS = 12


def smaller_class(labels: Ints) -> int:
    """Of two. If they are equal it is the second, as "yes" and "1" are."""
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
    """Precision and recall at each distinct share, from the highest down."""

    shares: Floats
    n_predicted: Ints  # The rows that gave the class at least that share.
    n_found: Ints  # Those among them that are of the class.

    @classmethod
    def of(cls, truth: Ints, answers: Answers, label: int) -> Curve | None:
        """None if no row is of the class. Answers without shares rank no row above another."""
        if not (is_positive := truth == label).any():
            return None
        shares = np.zeros(len(truth))
        if answers.true_share is not None:
            shares = np.where(is_positive, answers.true_share, 1 - answers.true_share)
        negated, place = np.unique(-shares.round(_DIGITS), return_inverse=True)
        return cls(-negated, np.bincount(place).cumsum(), np.bincount(place, is_positive).cumsum())

    @property
    def n_positive(self) -> int:
        return int(self.n_found[-1])

    @property
    def average_precision(self) -> float:
        newly_found = np.diff(self.n_found, prepend=0)
        return float((newly_found * self.n_found / self.n_predicted).sum() / self.n_positive)

    def at(self, cutoff: float) -> CutoffScore:
        if not (n_shares := np.count_nonzero(self.shares >= cutoff * (1 - TOLERANCE))):
            return CutoffScore(cutoff, None, 0.0, 0.0)
        found, predicted = int(self.n_found[n_shares - 1]), int(self.n_predicted[n_shares - 1])
        f1 = 2 * found / (predicted + self.n_positive)
        return CutoffScore(cutoff, found / predicted, found / self.n_positive, f1)

    def best(self) -> CutoffScore | None:
        """The cut-off with the best F1: a short number, about midway to the next lower share."""
        f1 = (2 * self.n_found / (self.n_predicted + self.n_positive))[self.shares > 0]
        if not f1.any():
            return None
        place = int(f1.argmax())
        high, low = np.append(self.shares, 0)[place : place + 2].tolist()
        short = (round((high + low) / 2, digits) for digits in range(2, _DIGITS))
        return self.at(
            next((each for each in short if low * (1 + 2 * TOLERANCE) < each <= high), high)
        )

    def table(self, own: float | None) -> list[CutoffScore]:
        """The model's own cut-off, the best, and some usual ones that give other answers."""
        best, rows = self.best(), dict[tuple[float | None, float], CutoffScore]()
        for cutoff in filter(None, [own, best.cutoff if best else None, *_USUAL_CUTOFFS]):
            row = self.at(cutoff)
            if row.precision is not None or cutoff == own:
                rows.setdefault((row.precision, row.recall), row)
        return sorted(rows.values(), key=lambda row: row.cutoff)
