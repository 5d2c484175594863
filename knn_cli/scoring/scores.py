"""The scores, and their standard errors. A score that is undefined is None."""

import math
from collections.abc import Callable

import numpy as np

from knn_cli.arrays import Array, Floats, Ints
from knn_cli.voting.answers import Answers

LOWER_IS_BETTER = ("rmse", "mae")


def class_counts(truth: Ints, predicted: Ints, n_classes: int = 0) -> tuple[Ints, Ints, Ints]:
    """Return each class's number of right predictions, of true rows, and of predictions."""
    n_classes = max(n_classes, truth.max() + 1, predicted.max() + 1)
    n_right, n_true, n_predicted = (
        np.bincount(labels, minlength=n_classes)
        for labels in (truth[truth == predicted], truth, predicted)
    )
    return n_right, n_true, n_predicted


def _accuracy(truth: Ints, answers: Answers) -> float:
    return np.count_nonzero(truth == answers.value) / len(truth)


def _balanced_accuracy(truth: Ints, answers: Answers) -> float:
    n_right, n_true, _ = class_counts(truth, answers.value)
    return float((n_right[n_true > 0] / n_true[n_true > 0]).mean())


def _macro_f1(truth: Ints, answers: Answers) -> float:
    n_right, n_true, n_predicted = class_counts(truth, answers.value)
    denominator = n_true + n_predicted
    return float((2 * n_right[denominator > 0] / denominator[denominator > 0]).mean())


def _outranked(truth: Ints, answers: Answers) -> tuple[Floats, Ints]:
    """Return, for each row, how many rows of other classes it outranks, and how many there are.

    A row outranks another if it gives its own true class a higher share than the other row does.
    """
    n_others = len(truth) - np.bincount(truth).take(truth)
    if answers.share_counts is None or answers.true_share is None:
        return n_others / 2, n_others  # A baseline gives all rows one answer, so every pair ties.
    return answers.share_counts.n_outranked(truth, answers.true_share), n_others


def _roc_auc(truth: Ints, answers: Answers) -> float | None:
    """Return the mean one-against-the-rest AUC of the classes that occur.

    A class that got no votes from a row has a share of 0 there.
    """
    if truth.min() == truth.max():
        return None
    wins, n_pairs = (np.bincount(truth, counts) for counts in _outranked(truth, answers))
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


SCORES: dict[str, Callable[[Array, Answers], float | None]] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "macro_f1": _macro_f1,
    "roc_auc": _roc_auc,
    "rmse": _rmse,
    "mae": _mae,
    "r2": _r2,
}


def influences(name: str, truth: Array, answers: Answers) -> Floats:
    """Return what each row adds to the score, to first order. The score must be defined.

    The influences sum to 0. The score varies between samples as their sum does (the delta method).
    """
    if name == "balanced_accuracy":
        return _class_mean_influences(truth, truth == answers.value, fewer_classes=0)
    if name == "roc_auc":
        # A share that a row gives its own class is one that it does not give the others, so the row
        # moves their AUCs too, and the divisor is one class fewer. For two classes this gives
        # exactly DeLong's variance.
        n_outranked, n_others = _outranked(truth, answers)
        return _class_mean_influences(truth, n_outranked / n_others, fewer_classes=1)
    if name == "macro_f1":
        return _f1_influences(truth, answers.value)
    errors = np.abs(truth - answers.value) if name != "accuracy" else truth == answers.value
    unit = float(errors.max()) or 1.0  # Dividing by this stops the squares overflowing.
    losses = (errors / unit) ** (2 if name in ("rmse", "r2") else 1)
    influence: Floats = (losses - losses.mean()) / len(truth)
    if name == "r2":
        squares = np.square((truth - truth.mean()) / truth.std())
        influence = losses.mean() * (squares - 1) / len(truth) - influence
        influence *= (unit / truth.std()) ** 2
    else:
        influence *= unit / (2 * math.sqrt(losses.mean()) or 1) if name == "rmse" else unit
    return influence


def _class_mean_influences(truth: Ints, values: Array, fewer_classes: int) -> Floats:
    """Return each row's influence on the average, over the classes, of each class's mean value.

    The average divides by the number of classes that occur, less `fewer_classes`.
    """
    sizes = np.bincount(truth)
    means = np.bincount(truth, values) / np.maximum(sizes, 1)
    n_classes = np.count_nonzero(sizes) - fewer_classes
    influence: Floats = (values - means.take(truth)) / (sizes.take(truth) * n_classes)
    return influence


def _f1_influences(truth: Ints, predicted: Ints) -> Floats:
    n_right, n_true, n_predicted = class_counts(truth, predicted)
    denominator = np.maximum(n_true + n_predicted, 1)
    gain, cost = 2 * (truth == predicted) / denominator.take(truth), 2 * n_right / denominator**2
    influence: Floats = gain - cost.take(truth) - cost.take(predicted)
    influence /= np.count_nonzero(n_true + n_predicted)
    return influence


def standard_error(name: str, truth: Array, answers: Answers, sets: Ints | None) -> float | None:
    """Return the score's standard error, or None if it cannot be estimated.

    It is estimated from the variation between `sets` of rows, such as folds, or else between rows.
    """
    if len(truth) < 2 or (name in ("roc_auc", "r2") and truth.min() == truth.max()):
        return None
    return standard_error_of_sum(influences(name, truth, answers), sets)


def standard_error_of_sum(influence: Floats, sets: Ints | None) -> float | None:
    """Return the standard error of the influences' sum, where different sets are independent.

    Without `sets`, every row is independent. Return None if there are under two independent terms,
    or if the result is not finite.
    """
    if sets is not None:
        influence = np.bincount(sets, influence)[np.bincount(sets) > 0]
    if len(influence) < 2:
        return None
    unit = float(np.abs(influence).max()) or 1.0
    error = unit * float((influence / unit).std(ddof=1)) * math.sqrt(len(influence))
    return error if math.isfinite(error) else None
