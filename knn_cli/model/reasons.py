"""How high each prediction is, for --top, and which features made it so, for --reasons.

A prediction's *level* is its number, or else one class's share of the vote. A feature's *effect* is
the level, minus the level that the query would have if that cell were missing.
"""

import math

import numpy as np

from knn_cli.arrays import TOLERANCE, Bools, Floats, Ints
from knn_cli.errors import quoted
from knn_cli.features.encoder import Feature
from knn_cli.model.model import Model
from knn_cli.scoring.cutoffs import smaller_class
from knn_cli.table.cells import Cells
from knn_cli.table.table import Table
from knn_cli.voting.answers import Answers
from knn_cli.wording import plain_number

SEPARATOR = "; "
_MAX_REASONS = 3
_MAX_VALUE_LENGTH = 40


def watched_class(model: Model) -> int | None:
    """Return the code of the cut-off's label, or else of the rarer of two labels, if any."""
    if model.rule.cutoff is not None:
        return model.rule.cutoff[0]
    return smaller_class(model.dataset.target.values) if len(model.labels or ()) == 2 else None


def levels_of(model: Model, answers: Answers, classes: Ints | int | None) -> Floats:
    """Return each answer's number, or else its share of the vote for its class in `classes`."""
    if classes is None:
        return answers.value
    tally, wanted = answers.tally, np.broadcast_to(classes, len(answers))
    assert tally is not None and model.labels is not None
    shares = np.full(len(answers), model.smoothing / len(model.labels))
    is_wanted = tally.label == wanted.take(tally.query)
    shares[tally.query[is_wanted]] = tally.share[is_wanted]
    return shares


def reasons_for(
    model: Model, table: Table, answers: Answers, is_answered: Bools, mark: str
) -> Cells:
    """Return each query's largest effects, as in "contract=Monthly (+0.21); tenure=2 (+0.12)".

    The `answers` must have every class's share. If no class is watched, each query's level is the
    share of the class that it was given.
    """
    features = sorted(model.encoder.features, key=lambda feature: feature.name)
    effects = _effects(model, table, answers, is_answered, features)
    # Sizes are compared to nine digits, so that rounding errors neither make nor break a tie.
    largest = np.abs(effects).max(axis=1, keepdims=True)
    sizes = (np.abs(effects) / np.where(largest > 0, largest, 1)).round(9)
    ranked = np.argsort(-sizes, axis=1, kind="stable")[:, :_MAX_REASONS]
    reasons = np.full(ranked.shape, "", object)
    for place in np.unique(ranked).tolist():
        rows, rank = np.nonzero((ranked == place) & (effects[:, [place]] != 0))
        name, values = features[place].name, _values(features[place], table, rows, mark)
        reasons[rows, rank] = [
            f"{name}={value} ({_signed(effect).replace('.', mark)})"
            for value, effect in zip(values, effects[rows, place].tolist())
        ]
    return Cells.of([SEPARATOR.join(filter(None, row)) for row in reasons.tolist()])


def about_reasons(model: Model) -> str:
    level = "the prediction"
    if model.labels is not None:
        watched = watched_class(model)
        label = "the predicted class" if watched is None else quoted(model.labels[watched])
        level = f"the share of the vote for {label}"
    return (
        f"Each reason shows how much a cell adds to {level}, compared with leaving it empty. A row "
        "has no reasons if no single cell changes that."
    )


def _effects(
    model: Model, table: Table, answers: Answers, is_answered: Bools, features: list[Feature]
) -> Floats:
    """Return each feature's effect on each query, as (n_queries, n_features)."""
    classes: Ints | None = None
    if model.labels is not None:
        watched = watched_class(model)
        classes = answers.value if watched is None else np.full(len(answers), watched)
    levels, effects = levels_of(model, answers, classes), np.zeros((len(table), len(features)))
    for place, feature in enumerate(features):
        rows = np.flatnonzero(is_answered & ~table[feature.name].missing)
        if not (len(rows) and feature.weight):
            continue
        # A row whose only cell is gone would get no prediction. Its gap is filled as any other is.
        queries = table.take(rows).with_gaps_in(feature.name)
        (without,) = model.answer(model.encode(queries), [model.rule], "shares")
        effect = levels[rows] - levels_of(
            model, without, None if classes is None else classes[rows]
        )
        effects[rows, place] = np.where(
            np.abs(effect) > TOLERANCE * np.abs(levels[rows]), effect, 0
        )
    return effects


def _values(feature: Feature, table: Table, rows: Ints, mark: str) -> list[str]:
    """Return some cells of a feature as short text."""
    cells = feature.encoding.brief_cells(table[feature.name], rows)
    if not isinstance(cells, Cells):
        return [plain_number(n, 6).replace(",", "").replace(".", mark) for n in cells.tolist()]

    def shortened(text: str) -> str:
        text = " ".join(text.split())
        return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[: _MAX_VALUE_LENGTH - 1]}…"

    return list(cells.compact().each(shortened))


def _signed(effect: float) -> str:
    """Write an effect with two decimals, or with more if it is small, or with none if large."""
    size = abs(effect)
    if not 1e-6 <= size < 1e15:
        return f"{effect:+.2g}"
    decimals = 0 if size >= 100 else 2 if size >= 0.01 else 1 - math.floor(math.log10(size))
    return f"{effect:+.{decimals}f}"
