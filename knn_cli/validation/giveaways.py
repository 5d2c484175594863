"""Finding giveaways: features that predict the target so well that they may be leaking it."""

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints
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
    """Return the giveaways that three kinds of test find, naming each feature at most once."""
    rows = scheme.order[:_MAX_ROWS]
    giveaways = _by_value(model, scheme, rows)
    for giveaway in [*_by_filling(model, rows), *_by_formula(model, rows)]:
        if not scores_by_column(giveaways).keys() & set(giveaway.columns):
            giveaways.append(giveaway)
    return giveaways


def scores_by_column(giveaways: list[Giveaway]) -> dict[str, float]:
    return {name: giveaway.score for giveaway in giveaways for name in giveaway.columns}


def about_giveaways(giveaways: list[Giveaway]) -> list[str]:
    return [giveaway.warning for giveaway in giveaways[:_MAX_WARNINGS]]


def _by_value(model: Model, scheme: Scheme, rows: Ints) -> list[Giveaway]:
    """Find features that score suspiciously well alone, with rows held out as the scheme does."""
    truth, folds = model.dataset.target.values.take(rows), scheme.training_folds()[: len(rows)]
    has_classes = model.labels is not None
    giveaways = []
    for name, values, is_category in model.single_column_features(rows):
        score = giveaway_score(values, is_category, truth, has_classes, folds, scheme.is_forward)
        if score is not None:
            warning = (
                f"Column {quoted(name)} alone reaches {'accuracy' if has_classes else 'R²'} "
                f"{score:.3f}, so it may give the answer away. If it is unknown when you predict, "
                "leave it out with --ignore."
            )
            giveaways.append(Giveaway([name], score, warning))
    return giveaways


def _by_filling(model: Model, rows: Ints) -> list[Giveaway]:
    """Find features that are filled, or empty, almost only for one value of the target."""
    schema, truth = model.schema, model.dataset.target.values.take(rows)
    giveaways = []
    for name in schema.features:
        is_filled = ~model.dataset.table[name].missing.take(rows)
        if is_filled.all() or (shown := target_shown_by_filling(is_filled, truth)) is None:
            continue
        when_filled, value = shown
        column = schema.source_of(name)
        label = plain_number(value, 6) if model.labels is None else quoted(model.labels[int(value)])
        warning = (
            f"Column {quoted(column)} is {'filled' if when_filled else 'empty'} almost only where "
            f"{quoted(str(schema.target))} is {label}, so it may give the answer away. If it is "
            "unknown when you predict, leave it out with --ignore."
        )
        score = _score_of_split(is_filled, truth, model.labels is not None)
        giveaways.append(Giveaway([column], score, warning))
    return giveaways


def _score_of_split(is_filled: Bools, truth: Array, has_classes: bool) -> float:
    """Return the accuracy or R² of giving one answer to the filled rows and another to the rest."""
    sides = truth[is_filled], truth[~is_filled]
    if has_classes:
        return sum(int(np.bincount(side).max()) for side in sides) / len(truth)
    return 1 - float(sum(len(side) * side.var() for side in sides) / (len(truth) * truth.var()))


def _by_formula(model: Model, rows: Ints) -> list[Giveaway]:
    """Find numeric features whose sum or product is the target, as price × quantity is a total."""
    names = [name for name, encoding in model.schema.features.items() if encoding.reads == "number"]
    if model.labels is not None or len(names) < 2:
        return []
    columns = np.column_stack([model.dataset.table[name].floats.take(rows) for name in names])
    truth = model.dataset.target.values.take(rows)
    how, formula = "a sum", formula_columns(columns, truth)
    if formula is None:
        how, formula = "a product or ratio", formula_columns(_logs(columns), _logs(truth))
    if formula is None:
        return []
    positions, r_squared = formula
    used = [names[position] for position in positions.tolist()]
    warning = (
        f"{quoted(str(model.schema.target))} is almost exactly {how} of {listed(used, 6)} "
        f"(R² {r_squared:.3f}), so they may give the answer away. If one is unknown when you "
        "predict, leave it out with --ignore."
    )
    return [Giveaway(used, r_squared, warning)]


def _logs(numbers: Floats) -> Floats:
    logs: Floats = np.log(np.where(numbers > 0, numbers, np.nan))
    return logs
