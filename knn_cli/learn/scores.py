"""How good the answers are. A score that is undefined is None."""

import math
from collections.abc import Callable

import numpy as np

from knn_cli.arrays import Floats, Ints, offsets_of, stable_order
from knn_cli.learn.voter import Answers
from knn_cli.workers import run_all

LOWER_IS_BETTER = ("rmse", "mae")
# Standard errors on either side that make a 95% interval.
Z95 = 1.959963984540054
# Where rows come in no folds, a jackknife leaves out each of this many parts.
_JACKKNIFE_PARTS = 10


def class_counts(truth: Ints, predicted: Ints, n_classes: int = 0) -> tuple[Ints, Ints, Ints]:
    """For each class: how often it is rightly predicted, is true, and is predicted."""
    n_classes = max(n_classes, truth.max() + 1, predicted.max() + 1)
    right, true, guessed = (
        np.bincount(labels, minlength=n_classes)
        for labels in (truth[truth == predicted], truth, predicted)
    )
    return right, true, guessed


def _accuracy(truth: Ints, answers: Answers) -> float:
    return np.count_nonzero(truth == answers.value) / len(truth)


def _balanced_accuracy(truth: Ints, answers: Answers) -> float:
    right, true, _ = class_counts(truth, answers.value)
    return float((right[true > 0] / true[true > 0]).mean())


def _macro_f1(truth: Ints, answers: Answers) -> float:
    right, true, guessed = class_counts(truth, answers.value)
    either = true + guessed
    return float((2 * right[either > 0] / either[either > 0]).mean())


def _roc_auc(truth: Ints, answers: Answers) -> float | None:
    """Each class that occurs against the rest, averaged. A class without votes has share 0."""
    n_true = np.bincount(truth)
    if np.count_nonzero(n_true) < 2:
        return None
    if (tally := answers.tally) is None:
        return 0.5  # One answer for all rows ranks none above another.
    order = stable_order(tally.label)
    offsets = offsets_of(np.bincount(tally.label, minlength=len(n_true)))
    shares = tally.share.take(order).round(12)  # So that the last bits do not break ties.
    is_true = truth.take(tally.query.take(order)) == tally.label.take(order)
    areas = []
    for label in np.flatnonzero(n_true).tolist():
        own = slice(offsets[label], offsets[label + 1])
        voted = shares[own] > 0
        positives = shares[own][is_true[own] & voted]
        negatives = np.sort(shares[own][~is_true[own] & voted])
        n_negatives = len(truth) - n_true[label]
        n_zeros = n_negatives - len(negatives)
        below = negatives.searchsorted(positives, "left")
        below += negatives.searchsorted(positives, "right")
        wins = below.sum() / 2 + n_zeros * (len(positives) + n_true[label]) / 2
        areas.append(wins / (n_true[label] * n_negatives))
    return float(np.mean(areas))


def _rmse(truth: Floats, answers: Answers) -> float:
    return math.sqrt(np.square(truth - answers.value).mean())


def _mae(truth: Floats, answers: Answers) -> float:
    return float(np.abs(truth - answers.value).mean())


def _r2(truth: Floats, answers: Answers) -> float | None:
    if truth.min() == truth.max() or not (variance := truth.var()):
        return None
    unexplained = float(np.square(truth - answers.value).mean()) / float(variance)
    return 1 - unexplained if unexplained < 1e150 else None


SCORES: dict[str, Callable[[Floats, Answers], float | None]] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "macro_f1": _macro_f1,
    "roc_auc": _roc_auc,
    "rmse": _rmse,
    "mae": _mae,
    "r2": _r2,
}


def standard_error(name: str, truth: Floats, answers: Answers, folds: Ints | None) -> float | None:
    """From the differences between folds if there are any, and otherwise between rows."""
    if len(truth) < 2:
        return None
    if name in ("accuracy", "mae", "rmse"):
        errors = truth != answers.value if name == "accuracy" else np.abs(truth - answers.value)
        unit = float(errors.max()) or 1.0
        losses = (errors / unit) ** (2 if name == "rmse" else 1)
        means = losses if folds is None else np.bincount(folds, losses) / np.bincount(folds)
        error = float(means.std(ddof=1)) / math.sqrt(len(means))
        if name == "rmse" and error:
            error /= 2 * math.sqrt(losses.mean())
        return unit * error
    if folds is None:  # The rows come in an order that their contents decide.
        folds = np.arange(len(truth)) % _JACKKNIFE_PARTS
    needed = answers if name == "roc_auc" else Answers(answers.value)

    def without(fold: int) -> float | None:
        rest = np.flatnonzero(folds != fold)
        return SCORES[name](truth.take(rest), needed.take(rest))

    scores = run_all(without, range(folds.max() + 1))
    defined = [score for score in scores if score is not None]
    if len(defined) < len(scores):
        return None
    return float(np.std(defined)) * math.sqrt(len(defined) - 1)


def interval(name: str, truth: Floats, answers: Answers) -> tuple[float, float] | None:
    """A 95% interval: Wilson's for accuracy, and two standard errors for the others."""
    score, n_rows = SCORES[name](truth, answers), len(truth)
    if score is None:
        return None
    if name == "accuracy":
        shrink = 1 + Z95**2 / n_rows
        middle = (score + Z95**2 / (2 * n_rows)) / shrink
        half = Z95 * math.sqrt(score * (1 - score) / n_rows + Z95**2 / (4 * n_rows**2)) / shrink
    elif (error := standard_error(name, truth, answers, None)) is not None:
        middle, half = score, Z95 * error
    else:
        return None
    lowest = -math.inf if name == "r2" else 0.0
    highest = math.inf if name in LOWER_IS_BETTER else 1
    return max(middle - half, lowest), min(middle + half, highest)
