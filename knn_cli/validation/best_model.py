"""Finding the best model: a short, greedy search over everything that tends to help.

Every candidate is scored on the same held-out rows, and learns nothing from them.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from knn_cli import progress
from knn_cli.learn import local, weights
from knn_cli.learn.scores import LOWER_IS_BETTER
from knn_cli.learn.voter import Answers
from knn_cli.model.model import Model
from knn_cli.options import WEIGHTS
from knn_cli.plain_data import plain_data
from knn_cli.spec import Spec
from knn_cli.validation.schemes import Scheme
from knn_cli.validation.sweep import Swept, sweep_specs
from knn_cli.validation.trials import Trial, best_of, trials_of

_FINAL_RULES = dict.fromkeys(WEIGHTS, (1, 3, 5, 7, 9, 13, 17, 25, 35, 49))
# Kinds of model are compared on fewer rules.
_TRIAL_RULES = {"distance": (3, 7, 17, 35), "kernel": (7, 17, 35)}
# A plane needs more rows than a mean does.
_FINAL_PLANE_RULES = dict.fromkeys(("distance", "kernel"), (13, 25, 49, 99, 199))
_TRIAL_PLANE_RULES = {"distance": (25, 149), "kernel": (25, 69, 149)}
# Kinds of model are compared on about this many held-out rows.
_ENOUGH_ROWS = 8000
# A learned map needs this many rows for each of its dimensions, and its cost grows with them.
_ROWS_A_DIMENSION = 4
_MOST_MAPPED = 128
# A plane costs the square of its dimensions for every row scored.
_MOST_PLANE_WORK = 10_000 * 48**2
_MOST_WEIGHED = 1000
# On this few rows, learning may do harm, so a plane is also tried without it.
_FEW_ROWS = 3000
_STEPS = 12


@plain_data
class _Contender:
    spec: Spec
    trial: Trial  # Its best k and weighting.
    loss: float


def find_best_model(scheme: Scheme, base: Spec, score: str) -> tuple[Swept, list[Trial]]:
    """The winner's sweep, and the best trial of each kind of model."""
    with progress.stage("Finding the best model", _STEPS) as stage:
        contest, model = _Contest(scheme, base, score, stage), scheme.model(base)
        contest.enter(base)
        if base.metric == "euclidean":
            _try_distances(contest, base, model)
        _try_planes(contest, model)
        winner = contest.ranked()[0]
        rules = _FINAL_PLANE_RULES if winner.local_linear else _FINAL_RULES
        final = sweep_specs(scheme, _with_rules(winner, rules, scheme.most_k), score)
    return final, [contender.trial for contender in contest.contenders]


class _Contest:
    def __init__(self, scheme: Scheme, base: Spec, score: str, stage: progress.Stage) -> None:
        self._scheme, self._base, self._score, self._stage = scheme, base, score, stage
        self.contenders: list[_Contender] = []

    def enter(self, spec: Spec) -> None:
        rules = _TRIAL_PLANE_RULES if spec.local_linear else _TRIAL_RULES
        specs, name = _with_rules(spec, rules, self._scheme.most_k), self._score
        outcome = self._scheme.held_out(specs, "ranking", _ENOUGH_ROWS)
        trial = best_of(trials_of(outcome, specs, name), name)
        score = math.inf if trial.score is None else trial.score
        loss = score**2 if name == "rmse" else score if name in LOWER_IS_BETTER else abs(1 - score)
        if name == "accuracy":
            # Counting errors is noisy; the vote shares say more about which model is better.
            loss = 2 * loss + min(map(_brier, outcome.answers))
        loss *= 1 + self._handicap(spec) / math.sqrt(len(outcome.truth))
        self.contenders.append(_Contender(spec, trial, loss))
        self._stage.done += 1

    def ranked(self, keep: Callable[[Spec], bool] = lambda _: True) -> list[Spec]:
        """The best first."""
        return [c.spec for c in sorted(self.contenders, key=lambda c: c.loss) if keep(c.spec)]

    def _handicap(self, spec: Spec) -> int:
        """On few rows some candidate always wins by luck. One that has more to learn, or is usually
        worse, must win by about this many standard errors."""
        large_doubts = spec.scale != self._base.scale, spec.learn_map, not spec.local_linear
        small_doubts = spec.learns_weights, spec.metric == "manhattan"
        return 2 * sum(large_doubts) + sum(small_doubts)


def _with_rules(spec: Spec, rules: Mapping[str, Sequence[int]], most_k: int) -> list[Spec]:
    pairs = ((w, k) for w, ks in rules.items() for k in sorted({min(k, most_k) for k in ks}))
    return [replace(spec, weights=weighting, k=k) for weighting, k in pairs]


def _brier(answers: Answers) -> float:
    assert answers.squared_shares is not None and answers.true_share is not None
    return float(np.mean(answers.squared_shares - 2 * answers.true_share)) + 1


def _try_distances(contest: _Contest, base: Spec, model: Model) -> None:
    n_numbers = len(model.geometry.factors)
    scales = [base.scale, "rank"] if n_numbers else [base.scale]
    for scale in scales[1:]:
        contest.enter(replace(base, scale=scale))
    if n_numbers > 1:
        contest.enter(replace(base, scale="none"))
    if 1 < len(model.schema.features) <= _MOST_WEIGHED:
        for scale in scales:
            contest.enter(replace(base, scale=scale, learns_weights=True))
        most = min(_MOST_MAPPED, weights.MOST_MAPPED, len(model) // _ROWS_A_DIMENSION)
        if 0 < model.geometry.n_dimensions <= most:
            mapped = replace(contest.ranked(lambda spec: spec.learns_weights)[0], learn_map=True)
            contest.enter(mapped)
            contest.enter(replace(mapped, learns_weights=False))
    if n_numbers > 1:
        unmapped = contest.ranked(lambda spec: not spec.learn_map)[0]
        contest.enter(replace(unmapped, metric="manhattan"))


def _try_planes(contest: _Contest, model: Model) -> None:
    """On the two leaders, and on the best with weights alone, which a plane often helps most."""
    n_rows, n_slopes = min(len(model), _ENOUGH_ROWS), model.n_plane_dimensions
    if 0 < n_slopes <= local.MOST_DIMENSIONS and n_rows * n_slopes**2 <= _MOST_PLANE_WORK:
        specs = contest.ranked()[:2]
        specs += contest.ranked(lambda spec: spec.learns_weights and not spec.learn_map)[:1]
        if n_rows <= _FEW_ROWS:
            specs.append(model.spec)
        for spec in dict.fromkeys(specs):
            contest.enter(replace(spec, local_linear=True))
