"""One setting with its scores, and which of several is best."""

from collections.abc import Sequence
from dataclasses import replace

from knn_cli.arrays import TOLERANCE
from knn_cli.learn.scores import LOWER_IS_BETTER, SCORES, standard_error
from knn_cli.learn.voter import Detail
from knn_cli.model.model import scale_of
from knn_cli.plain_data import plain_data
from knn_cli.settings import Settings
from knn_cli.tasks.cautions import (
    without_copies,
)
from knn_cli.tasks.validation import Outcome


@plain_data
class Trial:
    settings: Settings
    score: float | None
    stderr: float | None
    train_score: float | None = None
    fresh_score: float | None = None  # On the rows with no copy in training.

    @property
    def k(self) -> int:
        return self.settings.n_neighbors

    @property
    def scale(self) -> str:
        return scale_of(self.settings)

    @property
    def scale_flag(self) -> str | None:
        """What --scale would have to be."""
        return None if self.scale == "own" else self.scale

    def is_like(self, other: "Trial") -> bool:
        """Whether the two differ in k alone."""
        return replace(self.settings, k=other.k) == other.settings


def merit(score: float | None, name: str) -> float:
    """A score turned so that higher is better."""
    return -float("inf") if score is None else -score if name in LOWER_IS_BETTER else score


def best_of(trials: Sequence[Trial], name: str, fresh: bool = False) -> Trial:
    """Equal scores go to the larger k, and then to the first tried."""
    merits = [merit(trial.fresh_score if fresh else trial.score, name) for trial in trials]
    enough = max(merits) - abs(max(merits)) * TOLERANCE
    return max((trial for trial, m in zip(trials, merits) if m >= enough), key=lambda t: t.k)


def detail_for(score: str) -> Detail:
    return "ranking" if score == "roc_auc" else "answer"


def trials_of(outcome: Outcome, candidates: Sequence[Settings], name: str) -> list[Trial]:
    score, truth = SCORES[name], outcome.truth
    fresh = without_copies(outcome.answers[0])
    trained = [score(outcome.train_truth, answers) for answers in outcome.train_answers]
    return [
        Trial(
            settings,
            score(truth, answers),
            standard_error(
                name, truth, answers, outcome.groups if outcome.folds is None else outcome.folds
            ),
            train_score,
            score(truth.take(fresh), answers.without_copies())
            if fresh is not None and len(fresh)
            else None,
        )
        for settings, answers, train_score in zip(
            candidates, outcome.answers, trained or [None] * len(candidates)
        )
    ]
