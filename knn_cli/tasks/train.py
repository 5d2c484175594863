"""Fitting a model, and getting one from a model file or a training file alike."""

import math
from dataclasses import replace

from knn_cli import progress
from knn_cli.errors import counted, quoted
from knn_cli.model.model import Model, check_k, fit
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Search, Settings, Validation
from knn_cli.tasks.loading import load
from knn_cli.tasks.training import Training, training_set


@plain_data
class Fitted:
    model: Model
    left_out: dict[str, str]
    notes: list[str]


def rule_of_thumb(n_rows: int) -> int:
    """The odd number nearest √n / 2."""
    return 2 * math.floor(math.sqrt(n_rows) / 4) + 1


def with_k(
    training: Training, search: Search, validation: Validation | None = None
) -> tuple[Settings, list[str]]:
    """The settings with k as a number, and a note if it had to be worked out."""
    k = training.settings.k
    if k == "sqrt":
        k = rule_of_thumb(len(training.table))
        return replace(training.settings, k=k), [f"k is {k}, the odd number nearest √n/2."]
    if k == "auto":
        from knn_cli.tasks.tune import best_k

        k, method = best_k(training, validation or training.validation, search)
        return replace(training.settings, k=k), [f"k is {k}, the best by {method}."]
    return training.settings, []


def train(training: Training, search: Search) -> Fitted:
    settings, notes = with_k(training, search)
    check_k(settings.n_neighbors, len(training.table))
    with progress.stage("Fitting"):
        model = fit(training.table, training.roles.features, settings)
    k_rule = training.settings.k if isinstance(training.settings.k, str) else None
    model = model.changed(origin=training.origin, k_rule=k_rule, groups=training.groups)
    return Fitted(model, training.roles.left_out, training.notes + notes + about(model))


def about(model: Model) -> list[str]:
    """What a user should know about how the training rows were encoded."""
    remarks = replace(model.encoded.remarks, unusable=0, wordless=0)
    notes = []
    if model.settings.target is not None and (labels := model.target.labels) is not None:
        column = model.table[model.settings.target]
        if respelled := labels.respelled(column):
            remarks.respelled = {column.name: respelled[0]} | remarks.respelled
        if len(labels) == 1:
            notes.append(f"Only one class, {quoted(labels.values[0])}, is ever predicted.")
        elif len(labels) > max(20, len(model.table) / 2):
            notes.append(
                f"{quoted(column.name)} has {counted(len(labels), 'label')} in "
                f"{counted(len(model.table), 'row')}. Is it the right --target?"
            )
    return remarks.notes(model.table.source) + notes


def about_id(model: Model) -> list[str]:
    """For a model that is saved."""
    if not model.origin.had_id:
        return []
    name = model.origin.id_column
    return [
        f"The model does not store the identifier{f' {quoted(name)}' if name else ''}, so it lists "
        "neighbours by row number; name that column with --id to keep it."
    ]


def fit_file(
    path: str,
    reading: Reading,
    settings: Settings,
    validation: Validation,
    search: Search,
    keep_id: bool = False,
) -> Fitted:
    data = load(path, reading, settings, validation=validation, keep_id=keep_id)
    return train(training_set(data), search)


def obtain(
    model: str | None,
    train: str | None,
    reading: Reading,
    settings: Settings,
    validation: Validation,
    search: Search,
    keep_id: bool = False,
) -> Fitted:
    if model is None:
        assert train is not None
        return fit_file(train, reading, settings, validation, search, keep_id)
    from knn_cli.model.storage import load_model

    return Fitted(load_model(model), {}, [])
