"""Reasons to doubt a score: a weak model, copies in training, a label with one row."""

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats
from knn_cli.errors import counted, quoted
from knn_cli.model.model import Model
from knn_cli.scoring.scores import LOWER_IS_BETTER, SCORES
from knn_cli.voting.answers import Answers

# Past this share of scored rows with a copy in training, the score without them is given too.
_COPIES_SHARE = 0.05


def about_lone_labels(model: Model) -> list[str]:
    if model.labels is None:
        return []
    lone = np.flatnonzero(np.bincount(model.dataset.target.values) == 1)
    if not len(lone):
        return []
    example = model.labels[int(lone[0])]
    return [
        f"{counted(len(lone), 'label')}, such as {quoted(example)}, had only one "
        "row, which cannot be predicted rightly once it is held out."
    ]


def about_baseline(name: str, score: float | None, baseline: float | None) -> list[str]:
    if score is None or baseline is None:
        return []
    lead = baseline - score if name in LOWER_IS_BETTER else score - baseline
    if lead > TOLERANCE * abs(baseline):
        return []
    return [
        f"The model does not beat its baseline: {name} is {score:.4g}, and giving every row the "
        f"same answer gets {baseline:.4g}."
    ]


def n_copies(answers: Answers) -> int:
    """How many of the scored rows have a copy in training."""
    assert answers.has_copy is not None
    return int(np.count_nonzero(answers.has_copy))


def about_copies(answers: Answers) -> str | None:
    """A warning, if enough rows have a copy to matter."""
    count, n_rows = n_copies(answers), len(answers)
    if count <= _COPIES_SHARE * n_rows:
        return None
    return (
        f"{count:,} of the {n_rows:,} scored rows ({count / n_rows:.0%}) have a copy in training."
    )


def score_without_copies(name: str, truth: Floats, answers: Answers) -> float | None:
    """None unless enough rows have a copy to matter, and some have none."""
    if answers.has_copy is None or not about_copies(answers) or answers.has_copy.all():
        return None
    return SCORES[name](truth[~answers.has_copy], answers.without_copies())
