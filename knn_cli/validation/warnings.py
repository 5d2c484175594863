"""Warnings that put a score in doubt: a weak model, copies in training, a label with one row."""

import numpy as np

from knn_cli.arrays import TOLERANCE, Array
from knn_cli.errors import counted, quoted
from knn_cli.features.conditions import as_typed
from knn_cli.model.model import Model
from knn_cli.scoring.scores import LOWER_IS_BETTER, SCORES, standard_error
from knn_cli.validation.schemes import Outcome, Scheme
from knn_cli.voting.answers import Answers
from knn_cli.wording import SCORE_NAMES, plain_number

# If more than this share of the scored rows have a copy in training, the rest get their own score.
_COPIES_SHARE = 0.05
# Copies get a warning if they improve the score by more than this many standard errors.
_STANDARD_ERRORS = 2


def about_lone_labels(model: Model) -> list[str]:
    """Return a warning if any label has only one training row."""
    if model.labels is None:
        return []
    lone = np.flatnonzero(np.bincount(model.dataset.target.values) == 1)
    if not len(lone):
        return []
    example = model.labels[int(lone[0])]
    return [
        f"{counted(len(lone), 'label')}, such as {quoted(example)}, had only one row. "
        "Such a row is always wrong when it is held out, since no other row has its label."
    ]


def about_unanswered(outcome: Outcome, scheme: Scheme) -> list[str]:
    """Return a note on any held-out rows that had no neighbour, and so were not scored."""
    if not (count := outcome.n_unanswered):
        return []
    return [
        f"{count:,} of {counted(count + len(outcome.rows), 'held-out row')} had no neighbour that "
        f"meets {as_typed(scheme.dataset.schema.conditions)}. The scores are for the others."
    ]


def about_baseline(name: str, score: float | None, baseline: float | None) -> list[str]:
    """Return a warning if the score is no better than that of giving every row the same answer."""
    if score is None or baseline is None:
        return []
    lead = baseline - score if name in LOWER_IS_BETTER else score - baseline
    if lead > TOLERANCE * abs(baseline):
        return []
    return [
        f"The model does not beat its baseline: its {SCORE_NAMES[name]} is {plain_number(score)}, "
        f"and giving every row the same answer gets {plain_number(baseline)}."
    ]


def n_copies(answers: Answers) -> int:
    """Return how many of the scored rows have a copy in training."""
    assert answers.has_copy is not None
    return int(np.count_nonzero(answers.has_copy))


def score_without_copies(name: str, truth: Array, answers: Answers) -> float | None:
    """Return the score on rows with no copy in training, or None if few rows have one or all do."""
    if answers.has_copy is None or not _has_many_copies(answers) or answers.has_copy.all():
        return None
    return SCORES[name](truth[~answers.has_copy], answers.without_copies())


def about_copies(name: str, truth: Array, answers: Answers) -> list[str]:
    """Return a warning if copies in training improve the score by more than luck could explain."""
    if not _has_many_copies(answers):
        return []
    count, n_rows = n_copies(answers), len(answers)
    warning = (
        f"{count:,} of the {n_rows:,} scored rows ({count / n_rows:.0%}) have a copy in training: "
        "a row with the same features."
    )
    score, without = SCORES[name](truth, answers), score_without_copies(name, truth, answers)
    if score is None or without is None:
        return [warning]
    gain = without - score if name in LOWER_IS_BETTER else score - without
    if gain <= _STANDARD_ERRORS * (standard_error(name, truth, answers, None) or 0):
        return []
    return [
        f"{warning} That flatters the score. On the {n_rows - count:,} other rows, the "
        f"{SCORE_NAMES[name]} is {plain_number(without)}."
    ]


def _has_many_copies(answers: Answers) -> bool:
    return n_copies(answers) > _COPIES_SHARE * len(answers)
