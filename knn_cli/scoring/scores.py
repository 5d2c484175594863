"""How good the answers are. A score that is undefined is None."""

import math
from collections.abc import Callable

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.voting.answers import Answers

LOWER_IS_BETTER = ("rmse", "mae")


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


def _outranked(truth: Ints, answers: Answers) -> tuple[Floats, Ints]:
    """For each row, how many rows of other classes it outranks for its class, and of how many."""
    n_others = len(truth) - np.bincount(truth).take(truth)
    if answers.share_counts is None or answers.true_share is None:
        return n_others / 2, n_others  # One answer for all rows ranks none above another.
    return answers.share_counts.n_outranked(truth, answers.true_share), n_others


def _roc_auc(truth: Ints, answers: Answers) -> float | None:
    """Each class that occurs against the rest, averaged. A class without votes has share 0."""
    if truth.min() == truth.max():
        return None
    wins, n_pairs = (np.bincount(truth, each) for each in _outranked(truth, answers))
    return float((wins[n_pairs > 0] / n_pairs[n_pairs > 0]).mean())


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


def influences(name: str, truth: Floats, answers: Answers) -> Floats:
    """What each row adds to a score that is defined, to first order. They sum to 0.

    The score varies between samples as the sum of these does (the delta method).
    """
    if name == "balanced_accuracy":
        return _from_class_mean(truth, truth == answers.value, 0)
    if name == "roc_auc":
        # A share that a row gives its own class is one that it does not give the others, so it
        # moves their AUCs too. For two classes this is exactly DeLong's variance.
        return _from_class_mean(truth, np.divide(*_outranked(truth, answers)), 1)
    if name == "macro_f1":
        return _f1_influences(truth, answers.value)
    errors = np.abs(truth - answers.value) if name != "accuracy" else truth == answers.value
    unit = float(errors.max()) or 1.0  # Keeps the squares in range.
    losses = (errors / unit) ** (2 if name in ("rmse", "r2") else 1)
    each: Floats = (losses - losses.mean()) / len(truth)
    if name == "r2":
        squares = np.square((truth - truth.mean()) / truth.std())
        each = losses.mean() * (squares - 1) / len(truth) - each
        each *= (unit / truth.std()) ** 2
    else:
        each *= unit / (2 * math.sqrt(losses.mean()) or 1) if name == "rmse" else unit
    return each


def _from_class_mean(truth: Ints, values: Floats, fewer_classes: int) -> Floats:
    sizes = np.bincount(truth)
    means = np.bincount(truth, values) / np.maximum(sizes, 1)
    n_classes = np.count_nonzero(sizes) - fewer_classes
    each: Floats = (values - means.take(truth)) / (sizes.take(truth) * n_classes)
    return each


def _f1_influences(truth: Ints, predicted: Ints) -> Floats:
    right, true, guessed = class_counts(truth, predicted)
    either = np.maximum(true + guessed, 1)
    gain, cost = 2 * (truth == predicted) / either.take(truth), 2 * right / either**2
    each: Floats = gain - cost.take(truth) - cost.take(predicted)
    each /= np.count_nonzero(true + guessed)
    return each


def standard_error(name: str, truth: Floats, answers: Answers, sets: Ints | None) -> float | None:
    """From the differences between `sets` of rows, such as folds, or else between the rows."""
    if len(truth) < 2 or (name in ("roc_auc", "r2") and truth.min() == truth.max()):
        return None
    return spread_of(influences(name, truth, answers), sets)


def spread_of(influence: Floats, sets: Ints | None) -> float | None:
    """The standard error of a sum whose terms are independent between sets."""
    if sets is not None:
        influence = np.bincount(sets, influence)[np.bincount(sets) > 0]
    if len(influence) < 2:
        return None
    unit = float(np.abs(influence).max()) or 1.0
    error = unit * float((influence / unit).std(ddof=1)) * math.sqrt(len(influence))
    return error if math.isfinite(error) else None
