"""Sweeping k and other settings with it, or searching for the best model."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import product

from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.training.file import (
    TrainingFile,
    open_training_file,
    read_training_file,
    require_target,
)
from knn_cli.dataset.training.resolve import resolve
from knn_cli.dataset.unused_options import unused_options
from knn_cli.errors import KnnError, UsageError, quoted
from knn_cli.model.model import Model
from knn_cli.model.notes import about_training_rows
from knn_cli.options import CLASS_SCORES, Options, Reading, Search, Sweep, Validation
from knn_cli.plain_data import plain_data
from knn_cli.runtime import progress
from knn_cli.scoring.cutoffs import CutoffScore
from knn_cli.spec import Spec, rule_of_thumb
from knn_cli.validation import warnings
from knn_cli.validation.best_model import Contest, find_best_model, with_each_rule
from knn_cli.validation.giveaways import about_giveaways, find_giveaways
from knn_cli.validation.held_out_file import HeldOutFile, TestRows, read_test_rows
from knn_cli.validation.schemes import Folds, Scheme, scheme_for
from knn_cli.validation.sweep import (
    Swept,
    default_score,
    sweep_specs,
    usable_ks,
    with_chosen_cutoff,
)
from knn_cli.validation.trials import Trial, best_of, merit


@plain_data
class Tuning:
    score: str
    method: str
    baseline: float | None
    cutoff: tuple[str, CutoffScore] | None  # If one was chosen for a rare class.
    trials: list[Trial]
    best: Trial
    model: Model  # The best, fitted on every row.
    within_one_stderr: Trial
    rule_of_thumb: int
    best_without_copies: Trial | None
    options: Options  # With the model's spec and `validation`, these reproduce the best score.
    validation: Validation
    contenders: list[Trial]  # The best of each kind of model that --thorough tried.
    losses: list[float]  # What decided between the contenders; the lowest won.
    verdict: str | None
    warnings: list[str]
    notes: list[str]


def crossed(options: Options, sweep: Sweep) -> list[Options]:
    """Every metric with every scale."""
    pairs = product(sweep.metric or [None], sweep.scale or [None])
    return [replace(options, metric=metric, scale=scale) for metric, scale in pairs]


def tune(
    path: str,
    reading: Reading,
    options: Options,
    sweep: Sweep,
    validation: Validation,
    test_path: str | None,
    search: Search,
) -> Tuning:
    if sweep.k_min > sweep.k_max:
        raise UsageError(f"--k-min {sweep.k_min} is above --k-max {sweep.k_max}.")
    with open_training_file(path, reading, options, validation) as source:
        require_target(source, options)
        file = read_training_file(
            source, options, validation, variants=partial(crossed, sweep=sweep)
        )
    variants = list(dict.fromkeys(map(_without_unused, crossed(file.options, sweep))))
    tests: dict[tuple[object, ...], TestRows] = {}
    swept: dict[Options, Swept] = {}
    notes: list[str] = []
    contest: Contest | None = None

    def scheme_of(dataset: Dataset, spec: Spec) -> Scheme:
        if test_path is not None:  # It is read again only if a metric takes other features.
            if (key := tuple(dataset.schema.features.items())) not in tests:
                tests[key] = read_test_rows(dataset, test_path, reading)
            return HeldOutFile(dataset, spec.seed, search, tests[key])
        if options.thorough:
            return Folds(dataset, spec.seed, search, validation.folds)
        return scheme_for(dataset, spec, search, validation.folds)

    _check_score(file, sweep)
    score, ks = sweep.score or "", list[int]()
    for variant in progress.each("Tuning", variants):
        dataset, spec = resolve(file, variant)
        scheme, about_ks = scheme_of(dataset, spec), list[str]()
        _check_classes(dataset)
        score = score or default_score(dataset, spec)
        if options.thorough:
            contest = find_best_model(scheme, replace(spec, k_rule=None), score)
            specs = with_each_rule(replace(contest.winner, cutoff=spec.cutoff), scheme.max_k)
            swept[variant] = sweep_specs(scheme, specs, score)
        else:
            ks, about_ks = usable_ks(sweep.ks, scheme)
            weightings = dict.fromkeys(sweep.weights or [spec.weights])
            specs = [replace(spec, weights=each, k=k) for each in weightings for k in ks]
            swept[variant] = sweep_specs(scheme, specs, score)
        notes += [*dataset.notes, *scheme.notes, *about_ks]
    tuning = _conclusion(swept, score, file.validation, contest, notes)
    tuning.notes.extend(_about_edges(tuning.best.k, ks, scheme.max_k - sweep.k_step))
    return tuning


def _without_unused(options: Options) -> Options:
    unused = unused_options(options)
    return replace(options, **{f.name: f.default for f in fields(options) if f.name in unused})  # type: ignore[arg-type]


def _check_score(file: TrainingFile, sweep: Sweep) -> None:
    is_class = file.options.task == "classify"
    if sweep.score and (sweep.score in CLASS_SCORES) != is_class:
        kind = "class" if is_class else "number"
        raise UsageError(
            f"--score {sweep.score} does not fit the target, which is a {kind}; see --task."
        )


def _check_classes(dataset: Dataset) -> None:
    if (labels := dataset.target.labels) is not None and len(labels) == 1:
        raise KnnError(
            f"{dataset.table.source} has only one class, {quoted(labels.values[0])}, so "
            "every k gives the same answer. Check --target."
        )


def _conclusion(
    swept: dict[Options, Swept],
    score: str,
    validation: Validation,
    contest: Contest | None,
    notes: list[str],
) -> Tuning:
    trials = [trial for each in swept.values() for trial in each.trials]
    best = best_of(trials, score)
    if best.score is None:
        raise KnnError(
            f"{score} is undefined here, since the scored rows all have one target value."
        )
    options, winner = next(pair for pair in swept.items() if best in pair[1].trials)
    scheme, model = winner.scheme, winner.scheme.model(with_chosen_cutoff(best.spec, winner))
    family = [trial for trial in winner.trials if trial.is_like(best)]
    enough = merit(best.score, score) - (best.stderr or 0)
    smoothest = max((t for t in family if merit(t.score, score) >= enough), key=lambda t: t.k)
    other_best, copy_warnings = None, winner.copy_warnings
    if best.score_without_copies is not None:
        other_best = best_of(family, score, without_copies=True)
        if other_best.k != best.k:
            copy_warnings = [f"{w} On those, the best k is {other_best.k}." for w in copy_warnings]
    giveaways = about_giveaways(find_giveaways(model, scheme))
    return Tuning(
        score=score,
        method=scheme.method,
        baseline=winner.baseline,
        cutoff=winner.cutoff,
        trials=trials,
        best=best,
        model=model,
        within_one_stderr=smoothest,
        rule_of_thumb=rule_of_thumb(len(model)),
        best_without_copies=other_best,
        options=options,
        validation=replace(validation, folds=scheme.n_folds),
        contenders=contest.contenders if contest else [],
        losses=contest.losses if contest else [],
        verdict=contest.verdict if contest else None,
        warnings=[
            *warnings.about_baseline(score, best.score, winner.baseline),
            *copy_warnings,
            *giveaways,
        ],
        notes=notes + about_training_rows(model) + warnings.about_lone_labels(model),
    )


def _about_edges(best_k: int, ks: Sequence[int], most_below_next: int) -> list[str]:
    """`most_below_next` is the largest k after which the sweep could have gone one step on."""
    if len(ks) > 1 and best_k == ks[-1] <= most_below_next:
        return [f"The best k is at the edge of the range; try a --k-max above {ks[-1]}."]
    if len(ks) > 1 and best_k == ks[0] > 1:
        return [f"The best k is at the edge of the range; try a --k-min below {ks[0]}."]
    return []
