"""95% intervals for scores, from closed forms.

A score plus or minus two standard errors covers far too seldom where a class is rare or the errors
are few, since the standard error is then itself underestimated. Each form here allows for that.
"""

import math

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints
from knn_cli.scoring.scores import SCORES, class_counts, influences, spread_of
from knn_cli.voting.answers import Answers

Interval = tuple[float, float]

# Standard errors on either side that make a 95% interval.
_Z = 1.959963984540054
# In cross-validation, near rows vote for each other and so tend to be wrong together. That at most
# doubles a score's variance; in simulation, this factor is enough.
_MUTUAL_VOTES = 1.5


def interval(
    name: str,
    truth: Floats,
    answers: Answers,
    groups: Ints | None = None,
    cross_validated: bool = False,
) -> Interval | None:
    """Rows with equal `groups` are not independent, and count for less."""
    score = SCORES[name](truth, answers)
    if score is None:
        return None
    influence = influences(name, truth, answers)
    inflation = _design_effect(influence, groups)
    if name == "accuracy":
        return _wilson(score, len(truth) / inflation)
    if cross_validated:
        inflation *= _MUTUAL_VOTES
    if (error := spread_of(influence, None)) is None:
        return None
    if name == "roc_auc":
        return _agresti_coull(score, _auc_rows(score, error, truth) / inflation)
    if name in ("rmse", "mae", "r2"):
        # Satterthwaite's rule: where a few rows hold most of the error, its spread rests on those.
        squares = np.square(influence / (error or 1))
        freedom = min(len(truth) / inflation - 1, 1 / (float(np.square(squares).sum()) or 1e-300))
        error *= math.sqrt(inflation)
        return _on_log_scale(name, score, error, len(truth) / inflation, freedom)
    counts = class_counts(truth, answers.value)
    if name == "balanced_accuracy":
        middle, variance = _adjusted_recall(counts[0] / inflation, counts[1] / inflation)
    else:
        middle, variance = _adjusted_f1(truth, answers.value, counts, 1 / inflation)
    half = _Z * math.sqrt(variance)
    return max(min(middle - half, score), 0), min(max(middle + half, score), 1)


def precision_interval(
    score: float, is_positive: Bools, groups: Ints | None, cross_validated: bool
) -> Interval:
    """For average precision, which is a mean over the rows of one class."""
    n_cases = (
        np.count_nonzero(is_positive) if groups is None else len(np.unique(groups[is_positive]))
    )
    return _agresti_coull(score, n_cases / (_MUTUAL_VOTES if cross_validated else 1))


def _design_effect(influence: Floats, groups: Ints | None) -> float:
    """How many of these rows are worth one independent row."""
    if groups is None:
        return 1.0
    sizes = np.bincount(groups)
    by_row, by_group = spread_of(influence, None), spread_of(influence, groups)
    if not by_row or by_group is None:  # Nothing shows how alike a group's rows are.
        return float(np.square(sizes).sum() / len(groups))
    return max((by_group / by_row * _student(int(np.count_nonzero(sizes)) - 1) / _Z) ** 2, 1)


def _student(freedom: float) -> float:
    """The 97.5% point of Student's t, by its Cornish–Fisher series."""
    freedom = max(freedom, 1)
    return _Z + 2.372 / freedom + 2.822 / freedom**2 + 2.556 / freedom**3 + 1.59 / freedom**4


def _wilson(share: float, n_rows: float) -> Interval:
    shrink = 1 + _Z**2 / n_rows
    middle = (share + _Z**2 / (2 * n_rows)) / shrink
    half = _Z * math.sqrt(max(share * (1 - share), 0) / n_rows + _Z**2 / (4 * n_rows**2)) / shrink
    return max(min(middle - half, share), 0), min(max(middle + half, share), 1)


def _agresti_coull(share: float, n_rows: float) -> Interval:
    """Wilson's interval, widened near 0 and 1."""
    middle = (share * n_rows + _Z**2 / 2) / (n_rows + _Z**2)
    half = _Z * math.sqrt(middle * (1 - middle) / (n_rows + _Z**2))
    return max(middle - half, 0), min(middle + half, 1)


def _auc_rows(auc: float, error: float, truth: Ints) -> float:
    """How many rows would give a plain share this AUC's variance.

    That is the larger of the variance seen and Hanley and McNeil's, which does not vanish when the
    classes happen to be perfectly apart.
    """
    own = np.bincount(truth)
    own = own[own > 0].astype(float)
    shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
    by_class = (1 + (len(truth) / 2 - 1) * shape) / (own * (len(truth) - own))
    n_rows = len(own) * (len(own) - 1) / float(by_class.sum())
    # What is seen includes two more rows, shared among the classes, that were ranked at random.
    added = 2 / len(own)
    middle = float(np.mean((auc * own + added / 2) / (own + added)))
    from_added = added * np.square((middle - 0.5) / ((own + added) * (len(own) - 1))).sum()
    variance = (error * _student(float(own.min()) * (len(own) - 1)) / _Z) ** 2 + float(from_added)
    return min(n_rows, middle * (1 - middle) / (variance or 1e-300))


def _adjusted_recall(right: Floats, true: Floats) -> tuple[float, float]:
    """The mean recall and its variance, after sharing two right and two wrong rows among the
    classes (Price and Bonett, 2004)."""
    right, true = right[true > 0], true[true > 0]
    added = 2 / len(true)
    recall = (right + added) / (true + 2 * added)
    # A class of a few rows says little of its own variance, so it borrows from the others.
    smooth = (right + added + 2 * recall.mean()) / (true + 2 * added + 2)
    variance = np.maximum(recall * (1 - recall), smooth * (1 - smooth)) / (true + 2 * added)
    return float(recall.mean()), float(variance.sum()) / len(true) ** 2


def _adjusted_f1(
    truth: Ints, predicted: Ints, counts: tuple[Ints, Ints, Ints], weight: float
) -> tuple[float, float]:
    """The same for the mean F1, by the delta method. A row counts for `weight`."""
    right, true, guessed = (each * weight for each in counts)
    occurs = true + guessed > 0
    added = 2 / np.count_nonzero(occurs)
    either = true + guessed + 4 * added  # A row, right or wrong, is counted twice in all.
    f1 = 2 * (right + added) / either
    gain, cost = 2 * (1 - f1) / either, f1 / either  # From one more right row, and one more error.
    wrong = truth != predicted
    variance = weight * np.square(cost.take(truth[wrong]) + cost.take(predicted[wrong])).sum()
    variance += ((right + added) * gain**2 + added * (2 * cost) ** 2)[occurs].sum()
    return float(f1[occurs].mean()), float(variance) / np.count_nonzero(occurs) ** 2


def _on_log_scale(
    name: str, score: float, error: float, n_rows: float, freedom: float
) -> Interval | None:
    """For RMSE, MAE and 1 − R², whose logarithms are nearer to normal than they are."""
    size = 1 - score if name == "r2" else score
    if size <= 0:  # No error was seen. For R², some rows may still be as bad as the baseline's.
        return (_wilson(1, n_rows)[0], 1) if name == "r2" else None
    # A sample that missed the large errors also looks steady, so the variance is never taken to
    # be below that of normal errors.
    least = {"rmse": 0.5, "mae": 0.571, "r2": 4 * max(score, 0)}[name] / n_rows
    variance = max((error / size) ** 2, least)
    factor = math.exp(min(_student(freedom) * math.sqrt(variance), 50))
    low, high = size / factor, size * factor
    return (1 - high, 1 - low) if name == "r2" else (low, high)
