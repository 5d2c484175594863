"""Trials, each of which is one spec with its scores, and choosing the best of them."""

import math
from collections.abc import Sequence
from dataclasses import replace

from knn_cli.arrays import TOLERANCE
from knn_cli.plain_data import plain_data
from knn_cli.scoring.scores import LOWER_IS_BETTER, SCORES, standard_error
from knn_cli.spec import Spec
from knn_cli.validation.schemes import Outcome
from knn_cli.validation.warnings import score_without_copies
from knn_cli.voting.answers import Detail


@plain_data
class Trial:
    spec: Spec
    score: float | None  # The score on the held-out rows, or None if it is undefined.
    stderr: float | None  # The standard error of `score`.
    train_score: float | None  # The score on the training rows, with each row voting for itself.
    score_without_copies: float | None  # The score on the held-out rows with no copy in training.

    @property
    def k(self) -> int:
        return self.spec.k

    @property
    def has_training_score(self) -> bool:
        """Whether the training score means anything.

        Under distance weights each training row decides its own answer, so the score is perfect.
        """
        return self.spec.weights != "distance"

    def differs_only_in_k(self, other: Trial) -> bool:
        """Return whether the two trials' specs are the same apart from k."""
        return replace(self.spec, k=other.k) == other.spec


def merit(score: float | None, name: str) -> float:
    """Return the score with its sign set so that higher is better. An undefined score is worst."""
    if score is None:
        return -math.inf
    return -score if name in LOWER_IS_BETTER else score


def best_of(trials: Sequence[Trial], name: str, without_copies: bool = False) -> Trial:
    """Return the trial with the best score. A tie goes to the larger k, then to the first tried."""
    merits = [merit(t.score_without_copies if without_copies else t.score, name) for t in trials]
    threshold = max(merits) - abs(max(merits)) * TOLERANCE
    return max((trial for trial, m in zip(trials, merits) if m >= threshold), key=lambda t: t.k)


def detail_for(score: str) -> Detail:
    """Return how much of each vote must be kept to compute this score."""
    return "ranking" if score == "roc_auc" else "answer"


def trials_of(outcome: Outcome, specs: Sequence[Spec], name: str) -> list[Trial]:
    """Return a trial for each spec, scored by the named score."""
    score, truth = SCORES[name], outcome.truth
    # The rows of one fold or group are not independent, which the standard error must allow for.
    sets = outcome.groups if outcome.folds is None else outcome.folds

    def trial(place: int) -> Trial:
        answers, train_score = outcome.answers[place], None
        if outcome.train_truth is not None and outcome.train_answers:
            train_score = score(outcome.train_truth, outcome.train_answers[place])
        return Trial(
            spec=specs[place],
            score=score(truth, answers),
            stderr=standard_error(name, truth, answers, sets),
            train_score=train_score,
            score_without_copies=score_without_copies(name, truth, answers),
        )

    return list(map(trial, range(len(specs))))
