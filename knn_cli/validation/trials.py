"""One spec with its scores, and which of several is best."""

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
    score: float | None
    stderr: float | None
    train_score: float | None
    score_without_copies: float | None  # On the rows with no copy in training.

    @property
    def k(self) -> int:
        return self.spec.k

    @property
    def has_training_score(self) -> bool:
        """Under distance weights each training row gets its own answer, so the score is perfect."""
        return self.spec.weights != "distance"

    def is_like(self, other: Trial) -> bool:
        """Whether the two differ in k alone."""
        return replace(self.spec, k=other.k) == other.spec


def merit(score: float | None, name: str) -> float:
    """A score turned so that higher is better."""
    return -math.inf if score is None else -score if name in LOWER_IS_BETTER else score


def best_of(trials: Sequence[Trial], name: str, without_copies: bool = False) -> Trial:
    """Equal scores go to the larger k, and then to the first tried."""
    merits = [merit(t.score_without_copies if without_copies else t.score, name) for t in trials]
    enough = max(merits) - abs(max(merits)) * TOLERANCE
    return max((trial for trial, m in zip(trials, merits) if m >= enough), key=lambda t: t.k)


def detail_for(score: str) -> Detail:
    return "ranking" if score == "roc_auc" else "answer"


def trials_of(outcome: Outcome, specs: Sequence[Spec], name: str) -> list[Trial]:
    score, truth = SCORES[name], outcome.truth
    sets = outcome.groups if outcome.folds is None else outcome.folds

    def trial(place: int) -> Trial:
        answers, train_score = outcome.answers[place], None
        if outcome.train_truth is not None and outcome.train_answers:
            train_score = score(outcome.train_truth, outcome.train_answers[place])
        stderr = standard_error(name, truth, answers, sets)
        without = score_without_copies(name, truth, answers)
        return Trial(specs[place], score(truth, answers), stderr, train_score, without)

    return list(map(trial, range(len(specs))))
