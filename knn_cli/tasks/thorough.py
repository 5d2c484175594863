"""Finding the best model: a short, greedy search over everything that tends to help.

Every candidate is scored on the same folds, with all that it learns learned inside each fold.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from knn_cli import progress
from knn_cli.arrays import Ints
from knn_cli.learn import local, weights
from knn_cli.learn.voter import Answers
from knn_cli.model.model import Model, n_dimensions, rule_of, with_map, with_weights
from knn_cli.search.points import Points
from knn_cli.settings import WEIGHTS, Reading, Search, Settings, Sweep, Validation
from knn_cli.tasks.training import load, training_set
from knn_cli.tasks.tune import (
    Swept,
    Trial,
    Tuning,
    best_of,
    check_classes,
    conclusion,
    detail_for,
    merit,
    score_name,
    swept,
    trials_of,
)
from knn_cli.tasks.validation import Folds, HeldOut, OtherFile, Outcome, with_training

_FINAL_RULES = dict.fromkeys(WEIGHTS, (1, 3, 5, 7, 9, 13, 17, 25, 35, 49))
# Kinds of model are compared on fewer rules.
_TRIAL_RULES = {"distance": (3, 7, 17, 35), "kernel": (7, 17, 35)}
# A plane needs more rows than a mean does.
_PLANE_RULES = {"kernel": (13, 25, 49, 99, 199)}
# A learned map needs this many rows for each of its dimensions, and its cost grows with them.
_ROWS_A_DIMENSION = 4
_MOST_MAPPED = 128
_MOST_SLOPES = 48
_MOST_WEIGHED = 1000
_STEPS = 12


@dataclass(frozen=True)
class _Contender:
    settings: Settings
    trial: Trial
    merit: float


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
        most, rules = self.scheme.most_k, _PLANE_RULES if settings.local_linear else rules
        pairs = ((w, k) for w, ks in rules.items() for k in sorted({min(k, most) for k in ks}))
        return [replace(settings, weights=weighting, k=k) for weighting, k in pairs]

    def outcome(self, candidates: list[Settings], shares: bool) -> Outcome:
        detail = "shares" if shares else detail_for(self.score)
        rules = list(map(rule_of, candidates))
        outcome = self.scheme.held_out(
            lambda f: self.model(candidates[0], f), rules, detail, self.search
        )
        self.stage.done += 1
        return outcome

    def enter(self, settings: Settings) -> None:
        candidates = self.candidates(settings, _TRIAL_RULES)
        outcome = self.outcome(candidates, shares=True)
        trial = best_of(trials_of(outcome, candidates, self.score), self.score)
        worth = merit(trial.score, self.score)
        if self.score == "accuracy":
            # Counting errors is noisy; the vote shares say more about which model is better.
            worth -= min(_brier(outcome.truth, answers) for answers in outcome.answers)
        self.contenders.append(_Contender(settings, trial, worth))

    def leader(self, **wanted: object) -> Settings:
        alike = (
            c
            for c in self.contenders
            if all(getattr(c.settings, k) == v for k, v in wanted.items())
        )
        return max(alike, key=lambda contender: contender.merit).settings

    def final(self, settings: Settings) -> Swept:
        candidates = self.candidates(settings, _FINAL_RULES)
        outcome = self.outcome(candidates, shares=False)
        model, rules = self.model(candidates[0], None), list(map(rule_of, candidates))
        outcome = with_training(outcome, model, rules, detail_for(self.score), self.search)
        return swept(model, outcome, candidates, self.score)


def _brier(truth: Ints, answers: Answers) -> float:
    assert answers.tally is not None
    share, right = answers.tally.share, answers.tally.label == truth.take(answers.tally.query)
    return float(np.square(share).sum() - 2 * share[right].sum()) / len(truth) + 1


def tune_thoroughly(
    path: str,
    reading: Reading,
    settings: Settings,
    sweep: Sweep,
    validation: Validation,
    validation_file: str | None,
    search: Search,
) -> Tuning:
    data = load(path, reading, settings, search, group=validation.group)
    score, training = score_name(data, sweep), training_set(data)
    base = training.settings
    scheme = (
        OtherFile.beside(training, validation_file, reading, search)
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
        points = model.encoded.rows
        if base.task == "regress" and isinstance(points, Points):
            n_slopes = local.coordinates(model.encoder.geometry, points.take(slice(0))).shape[1]
            if 0 < n_slopes <= _MOST_SLOPES:
                ranked = sorted(contest.contenders, key=lambda contender: -contender.merit)
                for contender in ranked[:2]:
                    contest.enter(replace(contender.settings, local_linear=True))
        final = contest.final(contest.leader())
    validation = replace(validation, group=data.group, folds=scheme.n_folds)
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
            contest.enter(replace(contest.leader(learns_weights=True), learn_map=True))
    if len(encoder.numeric) > 1:
        contest.enter(replace(contest.leader(learn_map=False), metric="manhattan"))
