"""How good a model is, and whether that score can be believed."""

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints
from knn_cli.dataset.resolve import resolve
from knn_cli.dataset.training_file import load_training_file
from knn_cli.errors import GateError
from knn_cli.learn.score_intervals import interval
from knn_cli.learn.scores import SCORES, class_counts
from knn_cli.model.model import Model, check_k
from knn_cli.model.notes import about_training_rows
from knn_cli.options import CLASS_SCORES, NUMBER_SCORES, Options, Reading, Search, Validation
from knn_cli.plain_data import plain_data
from knn_cli.validation import warnings
from knn_cli.validation.choose_k import about_k
from knn_cli.validation.held_out_file import HeldOutFile, read_test_rows
from knn_cli.validation.schemes import Scheme, scheme_for
from knn_cli.validation.sweep import with_best_k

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
        return self.model.schema.main_score


def evaluate_model(model: Model, notes: list[str], path: str, reading: Reading) -> Evaluation:
    test = read_test_rows(model.dataset, path, reading)
    return _evaluate(model, HeldOutFile.for_model(model, test), notes)


def cross_validate(
    path: str, reading: Reading, options: Options, validation: Validation, search: Search
) -> Evaluation:
    dataset, spec = resolve(load_training_file(path, reading, options, validation))
    scheme = scheme_for(dataset, spec, search, validation.folds)
    spec = with_best_k(spec, scheme) if spec.k_rule == "auto" else spec
    notes = [*dataset.notes, *about_k(spec, scheme.method)]
    if spec.k_rule == "auto":
        notes.append("The same rows chose k and are scored, which flatters the score a little.")
    check_k(spec.k, scheme.most_k, f"{scheme.method} training row")
    model = scheme.model(spec)
    notes += about_training_rows(model) + warnings.about_lone_labels(model)
    return _evaluate(model, scheme, notes)


def _evaluate(model: Model, scheme: Scheme, notes: list[str]) -> Evaluation:
    outcome, main = scheme.run([model.spec], "ranking", "answer"), model.schema.main_score
    truth, (answers,), groups = outcome.truth, outcome.answers, outcome.groups
    assert outcome.train_truth is not None
    names = NUMBER_SCORES if scheme.labels is None else CLASS_SCORES
    copies, n_copies = warnings.about_copies(answers), warnings.n_copies(answers)
    without_copies = warnings.score_without_copies(main, truth, answers)
    if copies and without_copies is not None:
        copies += f" On the {len(truth) - n_copies:,} without one, {main} is {without_copies:.4g}."
    giveaways = warnings.find_giveaways(model, scheme)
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
            n: interval(n, truth, answers, groups, scheme.is_cross_validation) for n in names
        },
        baseline={name: SCORES[name](truth, outcome.baseline) for name in names},
        train_score=SCORES[main](outcome.train_truth, outcome.train_answers[0]),
        labels=scheme.labels,
        confusion=confusion,
        per_class=per_class,
        n_copies=n_copies,
        score_without_copies=without_copies,
        giveaways=giveaways,
        warnings=[*filter(None, [copies]), *warnings.about_giveaways(model, giveaways)],
        notes=notes + scheme.notes,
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
