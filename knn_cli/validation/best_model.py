"""--thorough: choosing between kriging and plain k-NN.

Each kind of model that might suit the data is a contender. Every contender is scored on the same
held-out rows, and learns nothing from them. The one with the lowest loss wins.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.dataset.dataset import Dataset
from knn_cli.learn.kriging.space import MAX_CLASSES
from knn_cli.options import KRIGING_K, WEIGHTS
from knn_cli.plain_data import plain_data
from knn_cli.runtime import progress
from knn_cli.runtime.workers import n_threads, run_all
from knn_cli.scoring.scores import LOWER_IS_BETTER
from knn_cli.spec import OWN_SCALE, Spec
from knn_cli.validation.schemes import Outcome, Scheme
from knn_cli.validation.sweep import SweepResult, summarize_sweep, with_chosen_cutoff
from knn_cli.validation.trials import Trial, best_of
from knn_cli.wording import SCORE_NAMES, plain_number

_KS = (1, 3, 5, 7, 9, 13, 17, 25, 35, 49)
_KRIGING_KS = (13, 25, 49, KRIGING_K)
# Contenders are compared on about this many rows. ROC AUC, used for a rare class, needs more.
_SCORED_ROWS, _SCORED_ROWS_FOR_AUC = 1500, 4000
_MIN_KRIGED_ROWS = 20
# A target is tried on a log scale if its skewness is above this.
_SKEWED = 1.0
# Plain k-NN is scored by the best of many voting rules, which makes its score optimistic, and it is
# usually worse than kriging. So to win, its loss must be lower by about this many standard errors.
_PLAIN_HANDICAP = 2
# A forecast's residuals are correlated in time, so a few months say little about which contender is
# better. The first contender, kriging, is the steadiest. Each of the others has its loss raised by
# this fraction times the autocorrelation of its residuals.
_FORECAST_HANDICAP = 0.5


@plain_data
class Contest:
    winner: Spec  # This includes any cut-off that was chosen for a rare class.
    contenders: list[Trial]  # Each contender's best trial, starting with the winner's.
    losses: list[float]  # Each contender's loss, including its handicap. The lowest won.
    verdict: str  # A note that tells the user which contender won, and why.


def find_best_model(scheme: Scheme, base: Spec, score: str) -> Contest:
    """Score each contender, as a variation on `base`, and return them ranked by their loss."""
    base = replace(base, kriging=False, log_target=False, learns_weights=False)
    base = base.without_chosen_cutoff()
    if scheme.dataset.schema.is_on_map:  # If kriging won before, it replaced the metric in `base`.
        base = replace(base, metric="haversine", scale=OWN_SCALE)
    n_scored = _SCORED_ROWS_FOR_AUC if score == "roc_auc" else _SCORED_ROWS

    def try_contender(spec: Spec) -> tuple[float, SweepResult]:
        specs = specs_to_try(spec, scheme.max_k, [KRIGING_K])
        outcome = scheme.held_out(specs, "ranking", n_scored)
        swept = summarize_sweep(scheme, outcome, specs, score)
        loss = _loss(best_of(swept.trials, score), outcome, score)
        if not spec.kriging:
            loss *= 1 + _PLAIN_HANDICAP / math.sqrt(len(outcome.truth))
        if spec != contenders[0] and scheme.labels is None and scheme.is_forward:
            loss *= 1 + _FORECAST_HANDICAP * _residual_autocorrelation(scheme.dataset, outcome)
        return loss, swept

    contenders = _contenders(scheme.dataset, base)
    with progress.stage("Finding the best model", len(contenders)) as stage:
        jobs: list[Callable[[], Any]] = [
            partial(stage.counting(try_contender), c) for c in contenders
        ]
        # Kriging usually wins. If a core would be idle, it learns from all the rows meanwhile.
        n_slow = sum(spec.learns_from_target for spec in contenders)
        if scheme.is_cross_validation and contenders[0].kriging and n_slow < n_threads():
            jobs.insert(0, partial(_fit_in_advance, scheme, contenders[0]))
        results = list(filter(None, run_all(call, jobs)))
    results.sort(key=lambda result: result[0])
    trials = [best_of(swept.trials, score) for _, swept in results]
    losses = [math.sqrt(loss) if score == "rmse" else loss for loss, _ in results]
    winner = with_chosen_cutoff(trials[0].spec, results[0][1])
    return Contest(winner, trials, losses, _verdict(trials, losses, score))


def _fit_in_advance(scheme: Scheme, spec: Spec) -> None:
    """Fit the model of all the rows, which the scheme keeps for when this contender has won."""
    scheme.model(specs_to_try(spec, scheme.max_k, [KRIGING_K])[0])


def specs_to_try(spec: Spec, max_k: int, kriging_ks: Sequence[int] = _KRIGING_KS) -> list[Spec]:
    """Return the spec with each weighting and k that --thorough tries, keeping k within `max_k`."""
    weightings, ks = (["uniform"], kriging_ks) if spec.kriging else (WEIGHTS, _KS)
    usable = sorted({min(k, max_k) for k in ks})
    return [replace(spec, weights=weighting, k=k) for weighting in weightings for k in usable]


def _contenders(dataset: Dataset, base: Spec) -> list[Spec]:
    """Return the specs to compare. The slowest come first, so that the threads end together."""
    target, features = dataset.target, dataset.schema.features
    if base.metric == "cosine" or len(dataset) < _MIN_KRIGED_ROWS:
        return [base]
    contenders = []
    if can_krige := (target.n_classes or 0) <= MAX_CLASSES:
        contenders.append(base.with_kriging())
    if target.labels is None and target.values.min() >= 0 and _skewness(target.values) > _SKEWED:
        contenders.append(replace(base.with_kriging(), log_target=True))
    # Kriging sees a text only through a score for each class, so it may miss which words two texts
    # share. Learned weights are then worth trying too.
    has_text = any(encoding.makes_words for encoding in features.values())
    can_weigh = len(features) > 1 and not dataset.schema.is_on_map
    if can_weigh and (not can_krige or (has_text and target.labels is not None)):
        contenders.append(replace(base, learns_weights=True))
    return [*contenders, base]


def _skewness(values: Floats) -> float:
    # Sorting keeps the rows' order from affecting rounding, and dividing prevents overflow.
    ordered = np.sort(values) / (values.max() or 1)
    return float(np.mean((ordered - ordered.mean()) ** 3) / (ordered.std() ** 3 or 1))


def _loss(best: Trial, outcome: Outcome, name: str) -> float:
    """Return a contender's loss, before any handicap. `name` is the name of its score."""
    score = math.inf if best.score is None else best.score
    if name in LOWER_IS_BETTER:
        return score * score if name == "rmse" else score
    if name != "accuracy":
        return abs(1 - score)
    # The error rate alone is noisy, so the Brier score of the class shares is added to it.
    briers = (
        float(np.mean(answers.squared_shares - 2 * answers.true_share)) + 1
        for answers in outcome.answers
        if answers.squared_shares is not None and answers.true_share is not None
    )
    return 2 * (1 - score) + min(briers)


def _residual_autocorrelation(dataset: Dataset, outcome: Outcome) -> float:
    """Return the lag-1 autocorrelation of the residuals in time order, or 0 if it is negative."""
    times = dataset.table.row_numbers if dataset.times is None else dataset.times
    order = times.take(outcome.rows).argsort(kind="stable")
    residuals = (outcome.truth - outcome.answers[-1].value).take(order)
    residuals /= np.abs(residuals).max() or 1
    return max(float(residuals[1:] @ residuals[:-1] / (residuals @ residuals or 1)), 0)


def _loss_name(score: str) -> str:
    """Return what the verdict calls the loss, in the units in which the loss is shown."""
    if score == "accuracy":
        return "twice the error rate plus the Brier score"
    return SCORE_NAMES[score] if score in LOWER_IS_BETTER else f"1 − {SCORE_NAMES[score]}"


def _verdict(trials: list[Trial], losses: list[float], score: str) -> str:
    def described(trial: Trial) -> str:
        spec = trial.spec
        if spec.kriging:
            return "kriging on a log scale" if spec.log_target else "kriging"
        return "k-NN with learned weights" if spec.learns_weights else "plain k-NN"

    winner = trials[0]
    shown = "undefined" if winner.score is None else plain_number(winner.score)
    verdict = f"--thorough chose {described(winner)}, with held-out {SCORE_NAMES[score]} {shown}."
    others = [f"{plain_number(loss)} for {described(t)}" for t, loss in zip(trials, losses)][1:]
    if not others:
        return verdict
    return (
        f"{verdict} It had the lowest loss: {plain_number(losses[0])}, against "
        f"{' and '.join(others)}. The loss is {_loss_name(score)}, with a handicap for the kinds "
        "of model that often do well by luck."
    )
