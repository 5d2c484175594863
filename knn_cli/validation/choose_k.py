"""Fitting a model whose k, or whose whole spec, may first have to be chosen."""

from knn_cli.dataset.dataset import Dataset
from knn_cli.errors import quoted
from knn_cli.model.fit import fit
from knn_cli.model.model import Model, check_k
from knn_cli.model.notes import about_training_rows
from knn_cli.options import Search
from knn_cli.runtime import progress
from knn_cli.spec import Spec
from knn_cli.validation.best_model import find_best_model
from knn_cli.validation.giveaways import about_giveaways, find_giveaways
from knn_cli.validation.schemes import Folds, scheme_for
from knn_cli.validation.sweep import default_score, with_best_k


def fit_choosing_k(
    dataset: Dataset, spec: Spec, search: Search, checks_leaks: bool = False
) -> tuple[Model, list[str]]:
    """Return a model fitted under the spec's `k_rule`, and all the notes on it and its dataset.

    With `checks_leaks`, the score that --thorough reports is followed by a warning on any feature
    that may give the answer away.
    """
    method, leaks = "", []
    if spec.k_rule == "thorough":
        folds = Folds(dataset, spec.seed, search, None)
        contest = find_best_model(folds, spec, default_score(dataset, spec))
        with progress.stage("Fitting"):
            model, method = folds.model(contest.winner), contest.verdict
        leaks = about_giveaways(find_giveaways(model, folds)) if checks_leaks else []
    elif spec.k_rule == "auto":
        scheme = scheme_for(dataset, spec, search)
        model, method = scheme.model(with_best_k(spec, scheme)), scheme.method
    else:
        check_k(spec.k, len(dataset))
        with progress.stage("Fitting"):
            model = fit(dataset, spec, search)
    return model, [
        *dataset.notes,
        *about_k(model.spec, method),
        *leaks,
        *about_training_rows(model),
    ]


def about_k(spec: Spec, method: str) -> list[str]:
    """Return notes on how k and any cut-off were chosen.

    `method` says how rows were held out, or under --thorough it is the whole verdict.
    """
    if spec.k_rule is None:
        return []
    how = f"the best by {method}"
    if spec.k_rule == "sqrt":
        how = "the odd number nearest half the square root of the number of rows"
    notes = [method if spec.k_rule == "thorough" else f"k is {spec.k}, {how}."]
    if spec.chose_cutoff and spec.cutoff:
        notes.append(
            f"{quoted(spec.cutoff[0])} is rare, so it is predicted whenever its share of the vote "
            f"is at least {spec.cutoff[1]:g}, which gave the best F1. --cutoff sets another share."
        )
    return notes
