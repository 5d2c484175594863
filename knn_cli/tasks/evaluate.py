"""How good a model is, and whether that score can be believed."""

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints
from knn_cli.errors import GateError
from knn_cli.learn.score_intervals import interval
from knn_cli.learn.scores import SCORES, class_counts
from knn_cli.model.model import Model, check_k
from knn_cli.plain_data import plain_data
from knn_cli.settings import CLASS_SCORES, NUMBER_SCORES, Reading, Search, Settings, Validation
from knn_cli.tasks.cautions import (
    about_classes,
    about_copies,
    about_giveaways,
    find_giveaways,
    without_copies,
)
from knn_cli.tasks.loading import load
from knn_cli.tasks.train import Fitted, about, with_k
from knn_cli.tasks.training import training_set
from knn_cli.tasks.validation import OtherFile, Scheme, scheme_for

# The confusion matrix grows as the square of the classes.
MOST_CONFUSED = 2000


@plain_data
class ClassScore:
    precision: float | None
    recall: float | None
    f1: float | None
    support: int


@plain_data
class Evaluation:
    model: Model
    method: str
    truth: Floats
    predicted: Floats
    scores: dict[str, float | None]
    intervals: dict[str, tuple[float, float] | None]
    baseline: dict[str, float | None]
    train_score: float | None
    labels: list[str] | None
    confusion: Ints | None
    per_class: dict[str, ClassScore] | None
    n_copies: int
    score_without_copies: float | None
    giveaways: dict[str, float]
    warnings: list[str]
    notes: list[str]

    @property
    def main_score(self) -> str:
        return self.model.settings.main_score


def evaluate_model(fitted: Fitted, path: str, reading: Reading, search: Search) -> Evaluation:
    return _evaluate(
        fitted.model, OtherFile.of_model(fitted.model, path, reading), fitted.notes, search
    )


def cross_validate(
    path: str, reading: Reading, settings: Settings, validation: Validation, search: Search
) -> Evaluation:
    training = training_set(load(path, reading, settings, validation=validation))
    scheme = scheme_for(training, validation)
    settings, notes = with_k(training, search, validation)
    if training.settings.k == "auto":
        notes.append("The same rows chose k and are scored, which flatters the score a little.")
    check_k(settings.n_neighbors, scheme.most_k, f"{scheme.method} training row")
    model = scheme.fitted(settings)
    return _evaluate(
        model, scheme, training.notes + notes + about(model) + about_classes(model), search
    )


def _evaluate(model: Model, scheme: Scheme, notes: list[str], search: Search) -> Evaluation:
    outcome = scheme.run(model, [model.rule], ("ranking", "answer"), search)
    truth, (answers,), main = outcome.truth, outcome.answers, model.settings.main_score
    names = NUMBER_SCORES if scheme.labels is None else CLASS_SCORES
    assert answers.has_copy is not None

    warnings, fresh_score = [], None
    if (fresh := without_copies(answers)) is not None:
        warnings.append(about_copies(len(fresh), len(truth)))
        if len(fresh):
            fresh_score = SCORES[main](truth.take(fresh), answers.without_copies())
            warnings[0] += f" On the {len(fresh):,} without one, {main} is {fresh_score:.4g}."
    giveaways = find_giveaways(model, scheme)
    confusion, per_class = None, None
    if scheme.labels is not None:
        confusion, per_class = _by_class(truth, answers.value, scheme.labels)
    return Evaluation(
        model=model,
        method=scheme.method,
        truth=truth,
        predicted=answers.value,
        scores={name: SCORES[name](truth, answers) for name in names},
        intervals={
            name: interval(name, truth, answers, outcome.groups, not isinstance(scheme, OtherFile))
            for name in names
        },
        baseline={name: SCORES[name](truth, outcome.baseline) for name in names},
        train_score=SCORES[main](outcome.train_truth, outcome.train_answers[0]),
        labels=scheme.labels,
        confusion=confusion,
        per_class=per_class,
        n_copies=int(answers.has_copy.sum()),
        score_without_copies=fresh_score,
        giveaways=giveaways,
        warnings=warnings + about_giveaways(model, giveaways),
        notes=[*notes, *scheme.notes],
    )


def _by_class(
    truth: Ints, predicted: Ints, labels: list[str]
) -> tuple[Ints | None, dict[str, ClassScore]]:
    def share(part: int, whole: int) -> float | None:
        return part / whole if whole else None

    n = len(labels)
    counts = zip(labels, *(each.tolist() for each in class_counts(truth, predicted, n)))
    per_class = {
        label: ClassScore(
            share(right, guessed), share(right, true), share(2 * right, true + guessed), true
        )
        for label, right, true, guessed in counts
    }
    if n > MOST_CONFUSED:
        return None, per_class
    return np.bincount(truth * n + predicted, minlength=n * n).reshape(n, n), per_class


def missed_gate(
    evaluation: Evaluation, min_score: float | None, max_error: float | None
) -> GateError | None:
    scores = evaluation.scores
    if (accuracy := scores.get("accuracy")) is not None:
        names, score, error = ("accuracy", "error rate"), scores["accuracy"], 1 - accuracy
    else:
        names, score, error = ("R²", "RMSE"), scores["r2"], scores["rmse"] or 0.0
    if min_score is not None:
        if score is None:
            return GateError("R² is undefined for a constant target, so --min-score is missed.")
        if score < min_score - abs(min_score) * TOLERANCE:
            return GateError(f"The {names[0]}, {score:.6g}, is below --min-score {min_score:g}.")
    if max_error is not None and error > max_error * (1 + TOLERANCE):
        return GateError(f"The {names[1]}, {error:.6g}, is above --max-error {max_error:g}.")
    return None
