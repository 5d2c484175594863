"""`knn tune-k`: scoring many values of k, or under --thorough many kinds of model.

A *variant* is the user's options with one choice of metric and scale. Each variant is tried with
every k and every weighting of the votes, and each such combination is a `Trial`.
"""

from dataclasses import fields, replace
from functools import partial
from itertools import product
from typing import Any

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
from knn_cli.files.read.input import Input
from knn_cli.model.model import Model
from knn_cli.model.notes import about_training_rows
from knn_cli.options import CLASS_SCORES, Options, Reading, Search, Sweep, Validation
from knn_cli.plain_data import plain_data
from knn_cli.runtime import progress
from knn_cli.scoring.cutoffs import CutoffScore
from knn_cli.spec import Spec, rule_of_thumb
from knn_cli.validation import warnings
from knn_cli.validation.best_model import Contest, find_best_model, specs_to_try
from knn_cli.validation.giveaways import about_giveaways, find_giveaways
from knn_cli.validation.held_out_file import HeldOutFile, TestRows, read_test_rows
from knn_cli.validation.schemes import Folds, Scheme, scheme_for
from knn_cli.validation.sweep import (
    SweepResult,
    default_score,
    sweep_specs,
    usable_ks,
    with_chosen_cutoff,
)
from knn_cli.validation.trials import Trial, best_of, merit


@plain_data
class Tuning:
    """Everything that `knn tune-k` reports."""

    score: str  # The name of the score that trials are compared by.
    method: str  # How rows were held out, such as "leave-one-out" or "5-fold".
    baseline: float | None  # The score of always giving the commonest class, or the mean.
    cutoff: tuple[str, CutoffScore] | None  # A rare class's label and cut-off, if one was chosen.
    trials: list[Trial]
    best: Trial
    model: Model  # The best trial's model, fitted on every row.
    # The largest k that, with the best trial's other settings, is within a standard error of it.
    within_one_stderr: Trial
    rule_of_thumb: int  # The odd number nearest √n / 2, for n training rows.
    # The best k on the rows that have no copy in training, if copies are common.
    best_without_copies: Trial | None
    options: Options  # With the model's spec and `validation`, these reproduce the best score.
    validation: Validation
    contenders: list[Trial]  # The best trial of each kind of model that --thorough tried.
    losses: list[float]  # Each contender's loss. The one with the lowest was chosen.
    verdict: str | None  # A sentence on what --thorough chose.
    warnings: list[str]
    notes: list[str]


@plain_data
class _VariantResult:
    """What came of trying one variant."""

    options: Options
    swept: SweepResult
    ks: list[int]  # The values from --k-min to --k-max that were tried. --thorough has none.
    contest: Contest | None  # Only --thorough holds a contest.
    notes: list[str]


def crossed(options: Options, sweep: Sweep) -> list[Options]:
    """Return a copy of the options for each combination of the sweep's metrics and scales."""
    pairs = product(sweep.metric or [None], sweep.scale or [None])
    return [replace(options, metric=metric, scale=scale) for metric, scale in pairs]


def tune(
    path: Input,
    reading: Reading,
    options: Options,
    sweep: Sweep,
    validation: Validation,
    test_path: Input | None,
    search: Search,
) -> Tuning:
    """Run every trial, and return the results with the best model.

    Trials are scored on the file at `test_path` if there is one, and otherwise by cross-validation.
    """
    if sweep.k_min > sweep.k_max:
        raise UsageError(f"--k-min {sweep.k_min} is above --k-max {sweep.k_max}.")
    with open_training_file(path, reading, options, validation) as source:
        require_target(source, options)
        file = read_training_file(
            source, options, validation, variants=partial(crossed, sweep=sweep)
        )
    variants = list(dict.fromkeys(map(_without_unused, crossed(file.options, sweep))))
    _check_score(file, sweep)
    test_rows: dict[tuple[object, ...], TestRows] = {}

    def scheme_of(dataset: Dataset, spec: Spec) -> Scheme:
        if test_path is not None:
            # The test file is read again only for a variant whose metric uses other features.
            features = tuple(dataset.schema.features.items())
            if features not in test_rows:
                test_rows[features] = read_test_rows(dataset, test_path, reading)
            return HeldOutFile(dataset, spec.seed, search, test_rows[features])
        if options.thorough:
            return Folds(dataset, spec.seed, search, validation.folds)
        return scheme_for(dataset, spec, search, validation.folds)

    score, results = sweep.score or "", []
    for variant in progress.each("Tuning", variants):
        dataset, spec = resolve(file, variant)
        scheme = scheme_of(dataset, spec)
        _check_classes(dataset)
        score = score or default_score(dataset, spec)  # The first variant settles it for all.
        if options.thorough:
            results.append(_try_every_model(variant, spec, scheme, score))
        else:
            results.append(_try_every_k(variant, spec, scheme, score, sweep))
    return _summarize(results, score, sweep, file.validation)


def _try_every_k(
    variant: Options, spec: Spec, scheme: Scheme, score: str, sweep: Sweep
) -> _VariantResult:
    ks, k_notes = usable_ks(sweep.ks, scheme)
    weightings = dict.fromkeys(sweep.weights or [spec.weights])
    specs = [replace(spec, weights=weights, k=k) for weights in weightings for k in ks]
    swept = sweep_specs(scheme, specs, score)
    notes = [*scheme.dataset.notes, *scheme.notes, *swept.notes, *k_notes]
    return _VariantResult(variant, swept, ks, None, notes)


def _try_every_model(variant: Options, spec: Spec, scheme: Scheme, score: str) -> _VariantResult:
    """Find the best kind of model, and then score it under each rule for voting."""
    contest = find_best_model(scheme, replace(spec, k_rule=None), score)
    specs = specs_to_try(replace(contest.winner, cutoff=spec.cutoff), scheme.max_k)
    swept = sweep_specs(scheme, specs, score)
    return _VariantResult(
        variant, swept, [], contest, [*scheme.dataset.notes, *scheme.notes, *swept.notes]
    )


def _without_unused(options: Options) -> Options:
    """Reset the options that have no effect, so that variants which differ only in them are equal.

    For example, a metric that has a scale of its own is tried once, not once for each --scale.
    """
    unused = unused_options(options)
    defaults: dict[str, Any] = {f.name: f.default for f in fields(options) if f.name in unused}
    return replace(options, **defaults)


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


def _summarize(
    results: list[_VariantResult], score: str, sweep: Sweep, validation: Validation
) -> Tuning:
    """Pick the best trial of all the variants, fit its model, and gather the warnings and notes."""
    trials = [trial for result in results for trial in result.swept.trials]
    best = best_of(trials, score)
    if best.score is None:
        raise KnnError(
            f"{score} is undefined here, since the scored rows all have one target value."
        )
    best_result = next(result for result in results if best in result.swept.trials)
    winner, scheme, contest = best_result.swept, best_result.swept.scheme, results[-1].contest
    model = scheme.model(with_chosen_cutoff(best.spec, winner))
    like_best = [
        trial for trial in winner.trials if trial.differs_only_in_k(best)
    ]  # They differ only in k.
    best_without_copies, copy_warnings = None, winner.copy_warnings
    if best.score_without_copies is not None:
        best_without_copies = best_of(like_best, score, without_copies=True)
        if (k := best_without_copies.k) != best.k:
            copy_warnings = [f"{w} On those, the best k is {k}." for w in copy_warnings]
    giveaways = about_giveaways(find_giveaways(model, scheme))
    return Tuning(
        score=score,
        method=scheme.method,
        baseline=winner.baseline,
        cutoff=winner.cutoff,
        trials=trials,
        best=best,
        model=model,
        within_one_stderr=_largest_k_within_stderr(like_best, best, score),
        rule_of_thumb=rule_of_thumb(len(model)),
        best_without_copies=best_without_copies,
        options=best_result.options,
        validation=replace(validation, folds=scheme.n_folds),
        contenders=contest.contenders if contest else [],
        losses=contest.losses if contest else [],
        verdict=contest.verdict if contest else None,
        warnings=[
            *warnings.about_baseline(score, best.score, winner.baseline),
            *copy_warnings,
            *giveaways,
        ],
        notes=[
            *(note for result in results for note in result.notes),
            *about_training_rows(model),
            *warnings.about_lone_labels(model),
            *_about_edge_of_range(best.k, results[-1], sweep.k_step),
        ],
    )


def _largest_k_within_stderr(trials: list[Trial], best: Trial, score: str) -> Trial:
    """Apply the one-standard-error rule: return the smoothest trial that is about as good."""
    threshold = merit(best.score, score) - (best.stderr or 0)
    return max((t for t in trials if merit(t.score, score) >= threshold), key=lambda t: t.k)


def _about_edge_of_range(best_k: int, result: _VariantResult, k_step: int) -> list[str]:
    """Suggest a wider range if the best k is at one end of it, and a k beyond that is possible."""
    ks = result.ks
    if len(ks) < 2:
        return []
    if best_k == ks[-1] and best_k + k_step <= result.swept.scheme.max_k:
        return [f"The best k is at the edge of the range; try a --k-max above {ks[-1]}."]
    if best_k == ks[0] and best_k > 1:
        return [f"The best k is at the edge of the range; try a --k-min below {ks[0]}."]
    return []
