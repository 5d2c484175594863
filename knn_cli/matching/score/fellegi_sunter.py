"""The Fellegi-Sunter model, which learns from a file itself how much each column's agreement says.

Each column of a pair gets a *level* of agreement. A level counts for a match if it is commoner
among matches (its probability is called m) than among random pairs (where it is called u).
"""

import math

import numpy as np

from knn_cli.arrays import Floats, Ints, code_counts, scrambled
from knn_cli.matching.score.evidence import Pairs, cosines_in, logistic

# The cosines at which one level ends and the next begins. The last level is exact agreement.
_BOUNDS = (0.2, 0.5, 0.75, 0.999)
_EXACT, _GAP = len(_BOUNDS), len(_BOUNDS) + 1
_RANDOM_PAIRS = 10_000
_STEPS = 15
# With fewer columns, the model cannot tell matches from other pairs.
_MIN_COLUMNS = 3


def log_odds(pairs: Pairs) -> Floats:
    """Return each pair's log odds of being a match, with m fitted by expectation-maximisation."""
    records = pairs.records
    if len(records.fields) < _MIN_COLUMNS or not len(pairs.cosine):
        return np.zeros(len(pairs.cosine))
    # The random pairs are drawn in order of content, so that the order of the rows does not matter.
    by_content = np.argsort(records.vectors.content(), kind="stable")
    draws = scrambled(np.arange(2 * _RANDOM_PAIRS)) % np.uint64(len(records))
    left, right = by_content.take(draws.astype(np.intp)).reshape(2, -1)
    left, right = left[left != right], right[left != right]

    levels, sum_log_u = _levels(pairs.cell_cosines), np.zeros(len(pairs.cosine))
    for field, level in zip(records.fields, levels):
        log_u = _log_shares(_levels(cosines_in(field, left, right)), None).take(level)
        # To agree on a rare value says more than to agree on a common one.
        counts = code_counts(field.codes, len(field.values))
        is_exact = level == _EXACT
        shares: Floats = counts / max(int(counts.sum()), 1)
        values: Ints = field.codes.take(pairs.left[is_exact])
        log_u[is_exact] = np.log(shares.take(values))
        sum_log_u += log_u

    n_all_pairs = len(records) * (len(records) - 1) / 2
    high = float(np.quantile(pairs.cosine, 0.99))
    is_match: Floats = np.array(pairs.cosine >= min(0.8, high), float)
    for _ in range(_STEPS):
        prior = math.log((float(is_match.sum()) + 1) / n_all_pairs)
        odds: Floats = prior - sum_log_u
        for level in levels:
            odds += _log_shares(level, is_match).take(level)
        is_match = logistic(odds)
    return odds


def _levels(cosines: Floats) -> Ints:
    levels: Ints = np.digitize(cosines.round(9), _BOUNDS)
    levels[np.isnan(cosines)] = _GAP
    return levels


def _log_shares(levels: Ints, weights: Floats | None) -> Floats:
    """Return the log of each level's share. A gap gets 0, so it counts neither for nor against."""
    counts = np.bincount(levels, weights, _GAP + 1)[:_GAP] + 0.5
    logs: Floats = np.zeros(_GAP + 1)
    logs[:_GAP] = np.log(counts / counts.sum())
    return logs
