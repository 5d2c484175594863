"""Naming the features that may give the answer away."""

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints
from knn_cli.errors import listed, quoted
from knn_cli.learn.giveaways import formula_columns, giveaway_score, target_shown_by_filling
from knn_cli.model.model import Model
from knn_cli.plain_data import plain_data
from knn_cli.validation.schemes import Scheme
from knn_cli.wording import plain_number

_MAX_ROWS, _MAX_WARNINGS = 5000, 10


@plain_data
class Giveaway:
    columns: list[str]
    score: float  # The accuracy or R² that these columns reach without the others.
    warning: str


def find_giveaways(model: Model, scheme: Scheme) -> list[Giveaway]:
    """Each feature is named at most once."""
    rows = scheme.order[:_MAX_ROWS]
    found = _by_value(model, scheme, rows)
    for giveaway in [*_by_filling(model, rows), *_by_formula(model, rows)]:
        if not scores_by_column(found).keys() & set(giveaway.columns):
            found.append(giveaway)
    return found


def scores_by_column(giveaways: list[Giveaway]) -> dict[str, float]:
    return {name: giveaway.score for giveaway in giveaways for name in giveaway.columns}


def about_giveaways(giveaways: list[Giveaway]) -> list[str]:
    return [giveaway.warning for giveaway in giveaways[:_MAX_WARNINGS]]


def _by_value(model: Model, scheme: Scheme, rows: Ints) -> list[Giveaway]:
    """Features that alone score suspiciously well, with rows held out as the scheme does."""
    truth, folds = model.dataset.target.values.take(rows), scheme.training_folds()[: len(rows)]
    has_classes, found = model.labels is not None, []
    for name, values, is_category in model.single_columns(rows):
        score = giveaway_score(values, is_category, truth, has_classes, folds, scheme.is_forward)
        if score is not None:
            warning = (
                f"Column {quoted(name)} alone reaches {'accuracy' if has_classes else 'R²'} "
                f"{score:.3f}, so it may give the answer away. If it is unknown when you predict, "
                "leave it out with --ignore."
            )
            found.append(Giveaway([name], score, warning))
    return found


def _by_filling(model: Model, rows: Ints) -> list[Giveaway]:
    """Features that are filled, or empty, only for one value of the target."""
    schema, truth, found = model.schema, model.dataset.target.values.take(rows), []
    for name in schema.features:
        is_filled = ~model.dataset.table[name].missing.take(rows)
        if is_filled.all() or (shown := target_shown_by_filling(is_filled, truth)) is None:
            continue
        (side, value), column = shown, schema.source_of(name)
        label = plain_number(value, 6) if model.labels is None else quoted(model.labels[int(value)])
        warning = (
            f"Column {quoted(column)} is {'filled' if side else 'empty'} almost only where "
            f"{quoted(str(schema.target))} is {label}, so it may give the answer away. If it is "
            "unknown when you predict, leave it out with --ignore."
        )
        score = _score_of_split(is_filled, truth, model.labels is not None)
        found.append(Giveaway([column], score, warning))
    return found


def _score_of_split(is_filled: Bools, truth: Floats, has_classes: bool) -> float:
    """The accuracy or R² of giving one answer to the filled rows and another to the rest."""
    sides = truth[is_filled], truth[~is_filled]
    if has_classes:
        return sum(int(np.bincount(side).max()) for side in sides) / len(truth)
    return 1 - float(sum(len(side) * side.var() for side in sides) / (len(truth) * truth.var()))


def _by_formula(model: Model, rows: Ints) -> list[Giveaway]:
    """Numbers whose sum or product is the target, as a price and a quantity give a total."""
    names = [name for name, each in model.schema.features.items() if each.reads == "number"]
    if model.labels is not None or len(names) < 2:
        return []
    columns = np.column_stack([model.dataset.table[name].floats.take(rows) for name in names])
    truth = model.dataset.target.values.take(rows)
    how, found = "a sum", formula_columns(columns, truth)
    if found is None:
        how, found = "a product or ratio", formula_columns(_logs(columns), _logs(truth))
    if found is None:
        return []
    used = [names[place] for place in found[0].tolist()]
    warning = (
        f"{quoted(str(model.schema.target))} is almost exactly {how} of {listed(used, 6)} "
        f"(R² {found[1]:.3f}), so they may give the answer away. If one is unknown when you "
        "predict, leave it out with --ignore."
    )
    return [Giveaway(used, found[1], warning)]


def _logs(numbers: Floats) -> Floats:
    logs: Floats = np.log(np.where(numbers > 0, numbers, np.nan))
    return logs
