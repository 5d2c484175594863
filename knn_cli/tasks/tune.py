"""Sweeping k, and other settings with it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from knn_cli import progress
from knn_cli.errors import KnnError, UsageError, quoted
from knn_cli.model.model import Model, rule_of
from knn_cli.plain_data import plain_data
from knn_cli.settings import CLASS_SCORES, Reading, Search, Settings, Sweep, Validation
from knn_cli.tasks.cautions import (
    about_classes,
    about_copies,
    about_giveaways,
    find_giveaways,
    without_copies,
)
from knn_cli.tasks.conflicts import conflicts
from knn_cli.tasks.loading import Data, load
from knn_cli.tasks.train import about, rule_of_thumb
from knn_cli.tasks.training import Training, training_set
from knn_cli.tasks.trials import Trial, best_of, detail_for, merit, trials_of
from knn_cli.tasks.validation import OtherFile, Outcome, Scheme, scheme_for


@plain_data
class Tuning:
    score: str
    method: str
    trials: list[Trial]
    best: Trial
    model: Model  # The best, fitted on every row.
    within_one_stderr: Trial
    rule_of_thumb: int
    best_without_copies: Trial | None
    validation: Validation  # What reproduces the scores.
    contenders: list[Trial]  # The best of each kind of model that --thorough tried.
    warnings: list[str]
    notes: list[str]


@plain_data
class Swept:
    """One way of measuring distance, under every k and weighting."""

    model: Model
    trials: list[Trial]
    copies: str | None  # A warning, if many scored rows have a copy in training.


def k_values(wanted: Sequence[int], scheme: Scheme, notes: list[str]) -> list[int]:
    ks = [k for k in wanted[: scheme.most_k] if k <= scheme.most_k]
    rows = f"{scheme.method} leaves only {scheme.most_k:,} rows to train on"
    if not ks:
        raise KnnError(f"The smallest k is {wanted[0]:,}, but {rows}. Lower --k-min.")
    if len(ks) < len(wanted):
        notes.append(f"The sweep stops at k = {ks[-1]:,}, since {rows}.")
    return ks


def swept(model: Model, outcome: Outcome, candidates: Sequence[Settings], name: str) -> Swept:
    fresh = without_copies(outcome.answers[0])
    copies = None if fresh is None else about_copies(len(fresh), len(outcome.truth))
    return Swept(model, trials_of(outcome, candidates, name), copies)


def best_k(training: Training, validation: Validation, search: Search) -> tuple[int, str]:
    """What `-k auto` stands for, and how it was found."""
    scheme, name = scheme_for(training, validation), training.settings.main_score
    candidates = [replace(training.settings, k=k) for k in k_values(k_range(Sweep()), scheme, [])]
    model = scheme.fitted(candidates[0])
    outcome = scheme.run(model, list(map(rule_of, candidates)), ("answer", None), search)
    return best_of(trials_of(outcome, candidates, name), name).k, scheme.method


def k_range(sweep: Sweep) -> range:
    if sweep.k_min > sweep.k_max:
        raise UsageError(f"--k-min {sweep.k_min} is above --k-max {sweep.k_max}.")
    return range(sweep.k_min, sweep.k_max + 1, sweep.k_step)


def score_name(data: Data, sweep: Sweep) -> str:
    name = sweep.score or data.settings.main_score
    if (name in CLASS_SCORES) != (data.settings.task == "classify"):
        kind = "class" if data.settings.task == "classify" else "number"
        raise UsageError(f"--score {name} does not fit the target, which is a {kind}; see --task.")
    return name


def _crossed(settings: Settings, sweep: Sweep) -> list[Settings]:
    pairs = product(sweep.metric or [None], sweep.scale or [None])
    return [replace(settings, metric=metric, scale=scale) for metric, scale in pairs]


def idle_settings(settings: Settings, sweep: Sweep) -> dict[str, str]:
    """The settings that have no effect under any of the sweep's metrics, each with the reason."""
    first, *others = map(conflicts, _crossed(settings, sweep))
    return {name: why for name, why in first.items() if all(name in each for each in others)}


def _geometries(settings: Settings, sweep: Sweep) -> list[Settings]:
    """Every metric with every scale, each without the settings that it does not take."""
    plain, crossed = Settings(), _crossed(settings, sweep)
    kept = (replace(s, **{name: getattr(plain, name) for name in conflicts(s)}) for s in crossed)
    return list(dict.fromkeys(kept))


def tune(
    path: str,
    reading: Reading,
    settings: Settings,
    sweep: Sweep,
    validation: Validation,
    validation_file: str | None,
    search: Search,
) -> Tuning:
    k_range(sweep)
    # The file is read once, in a way that serves every metric.
    widest = replace(settings, metric="hamming" if "hamming" in sweep.metric else None)
    data = load(
        path, reading, widest, validation=validation, idle=partial(idle_settings, sweep=sweep)
    )
    candidates = _geometries(data.settings, sweep)
    name, every, notes = score_name(data, sweep), [], []
    held: OtherFile | None = None
    with progress.stage("Tuning", len(candidates) if len(candidates) > 1 else None) as stage:
        for geometry in candidates:
            training = training_set(data, geometry)
            if validation_file is None:
                scheme = scheme_for(training, validation)
            else:
                scheme = held = OtherFile.beside(training, validation_file, reading, held)
            check_classes(scheme)
            notes += [*training.notes, *scheme.notes]
            ks = k_values(k_range(sweep), scheme, notes)
            weightings = dict.fromkeys(sweep.weights or [geometry.weights])
            tried = [replace(training.settings, weights=w, k=k) for w in weightings for k in ks]
            model = scheme.fitted(tried[0])
            outcome = scheme.run(
                model, list(map(rule_of, tried)), (detail_for(name), detail_for(name)), search
            )
            every.append(swept(model, outcome, tried, name))
            stage.done += 1
    validation = replace(validation, group=data.origin.group, folds=scheme.n_folds)
    tuning = conclusion(every, name, scheme, validation, notes, [])
    if len(ks) > 1 and tuning.best.k == ks[-1] <= scheme.most_k - sweep.k_step:
        tuning.notes.append(
            f"The best k is at the edge of the range; try a --k-max above {ks[-1]}."
        )
    elif len(ks) > 1 and tuning.best.k == ks[0] > 1:
        tuning.notes.append(f"The best k is at the edge of the range; try a --k-min below {ks[0]}.")
    return tuning


def check_classes(scheme: Scheme) -> None:
    if scheme.target.n_classes == 1:
        assert scheme.labels is not None
        raise KnnError(
            f"{scheme.training.table.source} has only one class, {quoted(scheme.labels[0])}, so "
            "every k gives the same answer. Check --target."
        )


def conclusion(
    every: Sequence[Swept],
    name: str,
    scheme: Scheme,
    validation: Validation,
    notes: list[str],
    contenders: list[Trial],
) -> Tuning:
    trials = [trial for each in every for trial in each.trials]
    best = best_of(trials, name)
    if best.score is None:
        raise KnnError(
            f"{name} is undefined here, since the scored rows all have one target value."
        )
    winner = next(each for each in every if best in each.trials)
    model = winner.model.changed(settings=best.settings)
    family = [trial for trial in winner.trials if trial.is_like(best)]
    enough = merit(best.score, name) - (best.stderr or 0)
    smoothest = max((t for t in family if merit(t.score, name) >= enough), key=lambda t: t.k)

    notes = notes + about(model) + about_classes(model)
    warnings, fresh_best = [winner.copies] if winner.copies else [], None
    if winner.copies and best.fresh_score is not None:
        fresh_best = best_of(family, name, fresh=True)
        warnings[0] += (
            f" On the rows without one, the best k is {fresh_best.k}, with {name} "
            f"{fresh_best.fresh_score:.4g}."
        )
    return Tuning(
        score=name,
        method=scheme.method,
        trials=trials,
        best=best,
        model=model,
        within_one_stderr=smoothest,
        rule_of_thumb=rule_of_thumb(len(model.table)),
        best_without_copies=fresh_best,
        validation=validation,
        contenders=contenders,
        warnings=warnings + about_giveaways(model, find_giveaways(model, scheme)),
        notes=notes,
    )
