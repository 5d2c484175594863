"""Reasons to doubt a score: copies in training, a column that tells, a label with one row."""

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.errors import counted, quoted
from knn_cli.learn.giveaways import giveaway_score
from knn_cli.learn.voter import Answers
from knn_cli.model.model import Model
from knn_cli.search.points import Points
from knn_cli.tasks.validation import Scheme

# Past this share of scored rows with a copy in training, the score without them is given too.
_COPIES_SHARE = 0.05
_GIVEAWAY_ROWS = 5000


def about_classes(model: Model) -> list[str]:
    if (labels := model.target.labels) is None:
        return []
    lone = np.flatnonzero(np.bincount(model.target.values) == 1)
    if not len(lone):
        return []
    return [
        f"{counted(len(lone), 'label')}, such as {quoted(labels.values[lone[0]])}, had only one "
        "row, which cannot be predicted rightly once it is held out."
    ]


def without_copies(answers: Answers) -> Ints | None:
    """The scored rows that have no copy in training, if enough have one to matter."""
    assert answers.has_copy is not None
    return np.flatnonzero(~answers.has_copy) if answers.has_copy.mean() > _COPIES_SHARE else None


def about_copies(n_fresh: int, n_rows: int) -> str:
    return (
        f"{n_rows - n_fresh:,} of the {n_rows:,} scored rows ({1 - n_fresh / n_rows:.0%}) have a "
        "copy in training."
    )


def find_giveaways(model: Model, scheme: Scheme) -> dict[str, float]:
    """The features that alone score suspiciously well, with rows held out as the scheme does."""
    points, encoder = model.encoded.rows, model.encoder
    if not isinstance(points, Points) or encoder.features[0].encoding == "letters":
        return {}
    rows, folds = scheme.order[:_GIVEAWAY_ROWS], scheme.training_folds()[:_GIVEAWAY_ROWS]
    points, truth = points.take(rows), model.target.values.take(rows)
    classes = bool(model.target.labels)
    columns = zip(encoder.numeric + encoder.categorical, [*points.numbers.T, *points.codes.T])
    scores = {
        f.name: giveaway_score(
            c, f.encoding == "category", truth, classes, folds, scheme.is_forward
        )
        for f, c in columns
    }
    return {name: score for name, score in scores.items() if score is not None}


def about_giveaways(model: Model, giveaways: dict[str, float]) -> list[str]:
    what = "accuracy" if model.target.labels else "R²"
    return [
        f"Column {quoted(name)} alone reaches {what} {score:.3f}, so it may give the answer away. "
        "If it is unknown when you predict, leave it out with --ignore."
        for name, score in list(giveaways.items())[:10]
    ]
