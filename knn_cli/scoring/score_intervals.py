"""95% confidence intervals for scores, from closed formulas.

A score plus or minus two standard errors covers the true score far too seldom where a class is rare
or the errors are few, since the standard error is then itself underestimated. Each formula here
allows for that.
"""

import math

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints
from knn_cli.scoring.scores import SCORES, class_counts, influences, standard_error_of_sum
from knn_cli.voting.answers import Answers

Interval = tuple[float, float]

# A 95% interval reaches this many standard errors to either side.
_Z = 1.959963984540054
# In cross-validation, near rows vote for each other and so tend to be wrong together. That at most
# doubles a score's variance. In simulations, multiplying the variance by this is enough.
_MUTUAL_VOTES = 1.5


def interval(
    name: str,
    truth: Array,
    answers: Answers,
    groups: Ints | None = None,
    cross_validated: bool = False,
) -> Interval | None:
    """Return the named score's 95% interval, or None if it cannot be estimated.

    Rows with equal `groups` are not independent, so they count for fewer rows.
    """
    score = SCORES[name](truth, answers)
    if score is None:
        return None
    influence = influences(name, truth, answers)
    inflation = _design_effect(influence, groups)
    if name == "accuracy":
        return _wilson(score, len(truth) / inflation)
    if cross_validated:
        inflation *= _MUTUAL_VOTES
    if (error := standard_error_of_sum(influence, None)) is None:
        return None
    if name == "roc_auc":
        return _agresti_coull(score, _effective_rows_for_auc(score, error, truth) / inflation)
    if name in ("rmse", "mae", "r2"):
        # Satterthwaite's rule: if a few rows hold most of the error, the standard error is
        # estimated from those few, and has few degrees of freedom.
        squares = np.square(influence / (error or 1))
        degrees_of_freedom = min(
            len(truth) / inflation - 1, 1 / (float(np.square(squares).sum()) or 1e-300)
        )
        error *= math.sqrt(inflation)
        return _on_log_scale(name, score, error, len(truth) / inflation, degrees_of_freedom)
    counts = class_counts(truth, answers.value)
    if name == "balanced_accuracy":
        center, variance = _adjusted_recall(counts[0] / inflation, counts[1] / inflation)
    else:
        center, variance = _adjusted_f1(truth, answers.value, counts, 1 / inflation)
    half_width = _Z * math.sqrt(variance)
    return max(min(center - half_width, score), 0), min(max(center + half_width, score), 1)


def precision_interval(
    score: float, is_positive: Bools, groups: Ints | None, cross_validated: bool
) -> Interval:
    """Return the 95% interval for average precision.

    That score is a mean over the positive rows, so only they, or their groups, count as evidence.
    """
    n_cases = (
        np.count_nonzero(is_positive) if groups is None else len(np.unique(groups[is_positive]))
    )
    return _agresti_coull(score, n_cases / (_MUTUAL_VOTES if cross_validated else 1))


def _design_effect(influence: Floats, groups: Ints | None) -> float:
    """Return how many of these rows are worth as much as one independent row."""
    if groups is None:
        return 1.0
    sizes = np.bincount(groups)
    by_row, by_group = (
        standard_error_of_sum(influence, None),
        standard_error_of_sum(influence, groups),
    )
    if not by_row or by_group is None:
        # The correlation within groups cannot be estimated, so assume that it is perfect.
        return float(np.square(sizes).sum() / len(groups))
    return max((by_group / by_row * _t_quantile(int(np.count_nonzero(sizes)) - 1) / _Z) ** 2, 1)


def _t_quantile(degrees_of_freedom: float) -> float:
    """Return the 97.5% quantile of Student's t, by its Cornish–Fisher series."""
    degrees_of_freedom = max(degrees_of_freedom, 1)
    return (
        _Z
        + 2.372 / degrees_of_freedom
        + 2.822 / degrees_of_freedom**2
        + 2.556 / degrees_of_freedom**3
        + 1.59 / degrees_of_freedom**4
    )


def _wilson(share: float, n_rows: float) -> Interval:
    """Return Wilson's score interval for a proportion."""
    shrink = 1 + _Z**2 / n_rows
    center = (share + _Z**2 / (2 * n_rows)) / shrink
    half_width = (
        _Z * math.sqrt(max(share * (1 - share), 0) / n_rows + _Z**2 / (4 * n_rows**2)) / shrink
    )
    return max(min(center - half_width, share), 0), min(max(center + half_width, share), 1)


def _agresti_coull(share: float, n_rows: float) -> Interval:
    """Return the Agresti–Coull interval for a proportion: Wilson's, but wider near 0 and 1."""
    center = (share * n_rows + _Z**2 / 2) / (n_rows + _Z**2)
    half_width = _Z * math.sqrt(center * (1 - center) / (n_rows + _Z**2))
    return max(center - half_width, 0), min(center + half_width, 1)


def _effective_rows_for_auc(auc: float, error: float, truth: Ints) -> float:
    """Return the number of rows at which a plain proportion would have this AUC's variance.

    That variance is the larger of the observed one and Hanley and McNeil's estimate, which does not
    vanish when the classes happen to be perfectly separated.
    """
    class_sizes = np.bincount(truth)
    class_sizes = class_sizes[class_sizes > 0].astype(float)
    shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
    by_class = (1 + (len(truth) / 2 - 1) * shape) / (class_sizes * (len(truth) - class_sizes))
    n_rows = len(class_sizes) * (len(class_sizes) - 1) / float(by_class.sum())
    # The observed variance is taken as if two more rows, shared among the classes, had been ranked
    # at random.
    added = 2 / len(class_sizes)
    center = float(np.mean((auc * class_sizes + added / 2) / (class_sizes + added)))
    from_added = (
        added * np.square((center - 0.5) / ((class_sizes + added) * (len(class_sizes) - 1))).sum()
    )
    variance = (
        error * _t_quantile(float(class_sizes.min()) * (len(class_sizes) - 1)) / _Z
    ) ** 2 + float(from_added)
    return min(n_rows, center * (1 - center) / (variance or 1e-300))


def _adjusted_recall(n_right: Floats, n_true: Floats) -> tuple[float, float]:
    """Return the adjusted mean recall and its variance (Price and Bonett, 2004).

    The adjustment adds two right and two wrong rows, shared evenly among the classes.
    """
    n_right, n_true = n_right[n_true > 0], n_true[n_true > 0]
    added = 2 / len(n_true)
    recall = (n_right + added) / (n_true + 2 * added)
    # A class of a few rows says little about its own variance, so its recall is also pulled towards
    # the mean recall, and the larger of the two variances is used.
    pooled = (n_right + added + 2 * recall.mean()) / (n_true + 2 * added + 2)
    variance = np.maximum(recall * (1 - recall), pooled * (1 - pooled)) / (n_true + 2 * added)
    return float(recall.mean()), float(variance.sum()) / len(n_true) ** 2


def _adjusted_f1(
    truth: Ints, predicted: Ints, counts: tuple[Ints, Ints, Ints], weight: float
) -> tuple[float, float]:
    """Return the mean F1, adjusted as in `_adjusted_recall`, and its delta-method variance.

    Each row counts as `weight` independent rows.
    """
    n_right, n_true, n_predicted = (count * weight for count in counts)
    occurs = n_true + n_predicted > 0
    added = 2 / np.count_nonzero(occurs)
    # Each of the four added rows counts twice here: once as true, and once as predicted.
    denominator = n_true + n_predicted + 4 * added
    f1 = 2 * (n_right + added) / denominator
    # These are what F1 gains from one more right row, and what it loses from one more error.
    gain, cost = 2 * (1 - f1) / denominator, f1 / denominator
    wrong = truth != predicted
    variance = weight * np.square(cost.take(truth[wrong]) + cost.take(predicted[wrong])).sum()
    variance += ((n_right + added) * gain**2 + added * (2 * cost) ** 2)[occurs].sum()
    return float(f1[occurs].mean()), float(variance) / np.count_nonzero(occurs) ** 2


def _on_log_scale(
    name: str, score: float, error: float, n_rows: float, degrees_of_freedom: float
) -> Interval | None:
    """Return an interval for RMSE, MAE or R² that is symmetric on a logarithmic scale.

    The logarithms of RMSE, MAE and 1 − R² are nearer to normally distributed than they are.
    """
    size = 1 - score if name == "r2" else score
    if size <= 0:
        # Every prediction was exact. R² still gets a lower bound, since some share of new rows
        # may be predicted no better than by the baseline.
        return (_wilson(1, n_rows)[0], 1) if name == "r2" else None
    # A sample that happened to miss the large errors also shows too little variance. So the
    # variance is never taken to be below what normally distributed errors would give.
    min_variance = {"rmse": 0.5, "mae": 0.571, "r2": 4 * max(score, 0)}[name] / n_rows
    variance = max((error / size) ** 2, min_variance)
    factor = math.exp(min(_t_quantile(degrees_of_freedom) * math.sqrt(variance), 50))
    low, high = size / factor, size * factor
    return (1 - high, 1 - low) if name == "r2" else (low, high)
