"""Finding the best model: a short, greedy search over everything that tends to help.

Every candidate is scored on the same folds, with all that it learns learned inside each fold.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from knn_cli import progress
from knn_cli.learn import local, weights
from knn_cli.learn.scores import LOWER_IS_BETTER
from knn_cli.learn.voter import Answers
from knn_cli.model.model import Model, n_dimensions, n_slopes, rule_of, with_map, with_weights
from knn_cli.plain_data import plain_data
from knn_cli.settings import WEIGHTS, Reading, Search, Settings, Sweep, Validation
from knn_cli.tasks.loading import load
from knn_cli.tasks.training import training_set
from knn_cli.tasks.trials import Trial, best_of, detail_for, trials_of
from knn_cli.tasks.tune import (
    Swept,
    Tuning,
    check_classes,
    conclusion,
    score_name,
    swept,
)
from knn_cli.tasks.validation import Folds, HeldOut, OtherFile, Outcome, with_training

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
    settings: Settings
    trial: Trial
    loss: float


class _Contest:
    def __init__(self, scheme: HeldOut, score: str, search: Search, stage: progress.Stage) -> None:
        self.scheme, self.score, self.search, self.stage = scheme, score, search, stage
        self.contenders: list[_Contender] = []
        self._models: dict[tuple[Settings, int | None], Model] = {}

    def model(self, settings: Settings, fold: int | None) -> Model:
        """Weights are learned once for a scaling, and serve every metric and the map."""
        key = replace(settings, k=1, weights="uniform", local_linear=False)
        if (key, fold) not in self._models:
            if key.metric == "manhattan":
                model = self.model(replace(key, metric="euclidean"), fold)
                model = model.changed(encoder=replace(model.encoder, metric_name="manhattan"))
            elif key.learn_map:
                model = with_map(self.model(replace(key, learn_map=False), fold))
            elif key.learns_weights:
                model = self.model(replace(key, feature_weights=()), fold)
                model = with_weights(model.changed(settings=key))
            else:
                model = self.scheme.fitted(key, fold)
            self._models[key, fold] = model
        return self._models[key, fold].changed(settings=settings)

    def candidates(self, settings: Settings, rules: Mapping[str, Sequence[int]]) -> list[Settings]:
        most = self.scheme.most_k
        pairs = ((w, k) for w, ks in rules.items() for k in sorted({min(k, most) for k in ks}))
        return [replace(settings, weights=weighting, k=k) for weighting, k in pairs]

    def outcome(self, candidates: list[Settings], is_trial: bool) -> Outcome:
        detail = "ranking" if is_trial else detail_for(self.score)
        rules = list(map(rule_of, candidates))
        outcome = self.scheme.held_out(
            lambda f: self.model(candidates[0], f),
            rules,
            detail,
            self.search,
            _ENOUGH_ROWS if is_trial else None,
        )
        self.stage.done += 1
        return outcome

    def enter(self, settings: Settings) -> None:
        candidates = self.candidates(
            settings, _TRIAL_PLANE_RULES if settings.local_linear else _TRIAL_RULES
        )
        outcome = self.outcome(candidates, is_trial=True)
        trial = best_of(trials_of(outcome, candidates, self.score), self.score)
        score = math.inf if trial.score is None else trial.score
        loss = (
            score ** (1 + (self.score == "rmse"))
            if self.score in LOWER_IS_BETTER
            else abs(1 - score)
        )
        if self.score == "accuracy":
            # Counting errors is noisy; the vote shares say more about which model is better.
            loss = 2 * loss + min(map(_brier, outcome.answers))
        loss *= 1 + _handicap(settings) / math.sqrt(len(outcome.truth))
        self.contenders.append(_Contender(settings, trial, loss))

    def leader(self, **wanted: object) -> Settings:
        alike = (
            c
            for c in self.contenders
            if all(getattr(c.settings, k) == v for k, v in wanted.items())
        )
        return min(alike, key=lambda contender: contender.loss).settings

    def final(self, settings: Settings) -> Swept:
        candidates = self.candidates(
            settings, _FINAL_PLANE_RULES if settings.local_linear else _FINAL_RULES
        )
        outcome = self.outcome(candidates, is_trial=False)
        model, rules = self.model(candidates[0], None), list(map(rule_of, candidates))
        outcome = with_training(outcome, model, rules, detail_for(self.score), self.search)
        return swept(model, outcome, candidates, self.score)


def _handicap(settings: Settings) -> float:
    """On few rows some candidate always wins by luck. One that has more to learn, or is usually
    worse, must win by about this many standard errors."""
    doubts = settings.scale is not None, settings.learn_map, not settings.local_linear
    return 2 * sum(doubts) + settings.learns_weights + (settings.metric == "manhattan")


def _brier(answers: Answers) -> float:
    assert answers.squared_shares is not None and answers.true_share is not None
    return float(np.mean(answers.squared_shares - 2 * answers.true_share)) + 1


def tune_thoroughly(
    path: str,
    reading: Reading,
    settings: Settings,
    sweep: Sweep,
    validation: Validation,
    validation_file: str | None,
    search: Search,
) -> Tuning:
    data = load(path, reading, settings, validation=validation)
    score, training = score_name(data, sweep), training_set(data)
    base = training.settings
    scheme = (
        OtherFile.beside(training, validation_file, reading)
        if validation_file
        else Folds(training, validation)
    )
    check_classes(scheme)
    with progress.stage("Finding the best model", _STEPS) as stage:
        contest = _Contest(scheme, score, search, stage)
        contest.enter(base)
        model = contest.model(base, None)
        if base.metric == "euclidean":
            _try_distances(contest, base, model)
        _try_planes(contest, model)
        final = contest.final(contest.leader())
    validation = replace(validation, group=data.origin.group, folds=scheme.n_folds)
    notes = [*training.notes, *scheme.notes]
    tried = [contender.trial for contender in contest.contenders]
    return conclusion([final], score, scheme, validation, notes, tried)


def _try_distances(contest: _Contest, base: Settings, model: Model) -> None:
    encoder = model.encoder
    scales = [None, "rank"] if encoder.numeric else [None]
    for scale in scales[1:]:
        contest.enter(replace(base, scale=scale))
    if len(encoder.numeric) > 1:
        contest.enter(replace(base, scale="none"))
    if 1 < len(encoder.features) <= _MOST_WEIGHED:
        for scale in scales:
            contest.enter(replace(base, scale=scale, feature_weights=("learn",)))
        most = min(_MOST_MAPPED, weights.MOST_MAPPED, len(model.table) // _ROWS_A_DIMENSION)
        if n_dimensions(encoder) <= most:
            weighted = replace(contest.leader(learns_weights=True), learn_map=True)
            contest.enter(weighted)
            contest.enter(replace(weighted, feature_weights=()))
    if len(encoder.numeric) > 1:
        contest.enter(replace(contest.leader(learn_map=False), metric="manhattan"))


def _try_planes(contest: _Contest, model: Model) -> None:
    """On the two leaders, and on the best with weights alone, which a plane often helps most."""
    n_rows, slopes = min(len(model.table), _ENOUGH_ROWS), n_slopes(model)
    if 0 < slopes <= local.MOST_DIMENSIONS and n_rows * slopes**2 <= _MOST_PLANE_WORK:
        ranked = [c.settings for c in sorted(contest.contenders, key=lambda c: c.loss)]
        weighted = [s for s in ranked if s.learns_weights and not s.learn_map]
        plain = [model.settings] * (n_rows <= _FEW_ROWS)
        for settings in dict.fromkeys(ranked[:2] + weighted[:1] + plain):
            contest.enter(replace(settings, local_linear=True))
