"""Fitting a model whose k may first have to be chosen."""

from knn_cli import progress
from knn_cli.dataset.dataset import Dataset
from knn_cli.errors import quoted
from knn_cli.model.fit import fit
from knn_cli.model.model import Model, check_k
from knn_cli.model.notes import about_training_rows
from knn_cli.options import Search
from knn_cli.spec import Spec


def fit_choosing_k(dataset: Dataset, spec: Spec, search: Search) -> tuple[Model, list[str]]:
    """The model, and all the notes on it and its dataset."""
    method = ""
    if spec.k_rule == "auto":
        # Imported here, since most commands hold no rows out, and start sooner without these.
        from knn_cli.validation.schemes import scheme_for
        from knn_cli.validation.sweep import with_best_k

        scheme = scheme_for(dataset, spec, search)
        model, method = scheme.model(with_best_k(spec, scheme)), scheme.method
    else:
        check_k(spec.k, len(dataset))
        with progress.stage("Fitting"):
            model = fit(dataset, spec, search)
    return model, [*dataset.notes, *about_k(model.spec, method), *about_training_rows(model)]


def about_k(spec: Spec, method: str) -> list[str]:
    if spec.k_rule is None:
        return []
    how = "the odd number nearest √n/2" if spec.k_rule == "sqrt" else f"the best by {method}"
    notes = [f"k is {spec.k}, {how}."]
    if spec.chose_cutoff and spec.cutoff:
        notes.append(
            f"{quoted(spec.cutoff[0])} is rare, so it is predicted from a share of "
            f"{spec.cutoff[1]:g}, which had the best F1; --cutoff sets another."
        )
    return notes
