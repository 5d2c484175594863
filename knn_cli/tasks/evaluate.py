"""How good a model is, and whether that score can be believed."""

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints
from knn_cli.errors import GateError, counted, quoted
from knn_cli.frozen import frozen
from knn_cli.learn.giveaways import giveaway_score
from knn_cli.learn.scores import SCORES, class_counts, interval
from knn_cli.learn.voter import Answers
from knn_cli.model.model import Model, check_k, shuffled_rows
from knn_cli.search.points import Points
from knn_cli.settings import CLASS_SCORES, NUMBER_SCORES, Reading, Search, Settings, Validation
from knn_cli.tasks.train import Fitted, about, with_k
from knn_cli.tasks.training import load, training_set
from knn_cli.tasks.validation import OtherFile, Scheme, scheme_for

# Past this share of scored rows with a copy in training, the score without them is given too.
_COPIES_SHARE = 0.05
# The confusion matrix grows as the square of the classes.
MOST_CONFUSED = 2000
_GIVEAWAY_ROWS = 5000


@frozen
class ClassScore:
    precision: float | None
    recall: float | None
    f1: float | None
    support: int


@frozen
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
        return main_score(self.model.settings)


def main_score(settings: Settings) -> str:
    return "accuracy" if settings.task == "classify" else "rmse"


def evaluate_model(fitted: Fitted, path: str, reading: Reading, search: Search) -> Evaluation:
    return _evaluate(
        fitted.model, OtherFile.of_model(fitted.model, path, reading), fitted.notes, search
    )


def cross_validate(
    path: str, reading: Reading, settings: Settings, validation: Validation, search: Search
) -> Evaluation:
    training = training_set(load(path, reading, settings, group=validation.group))
    scheme = scheme_for(training, validation)
    settings, notes = with_k(training, search, validation)
    if training.settings.k == "auto":
        notes.append("The same rows chose k and are scored, which flatters the score a little.")
    check_k(settings.n_neighbors, scheme.most_k, f"{scheme.method} training row")
    model = scheme.fitted(settings)
    return _evaluate(
        model, scheme, training.notes + notes + about(model) + about_classes(model), search
    )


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


def _evaluate(model: Model, scheme: Scheme, notes: list[str], search: Search) -> Evaluation:
    outcome = scheme.run(model, [model.rule], "shares", search)
    truth, (answers,), main = outcome.truth, outcome.answers, main_score(model.settings)
    names = NUMBER_SCORES if scheme.labels is None else CLASS_SCORES
    assert answers.has_copy is not None

    warnings, fresh_score = [], None
    if (fresh := without_copies(answers)) is not None:
        warnings.append(about_copies(len(fresh), len(truth)))
        if len(fresh):
            fresh_score = SCORES[main](truth.take(fresh), answers.take(fresh))
            warnings[0] += f" On the {len(fresh):,} without one, {main} is {fresh_score:.4g}."
    giveaways = find_giveaways(model)
    confusion, per_class = None, None
    if scheme.labels is not None:
        confusion, per_class = _by_class(truth, answers.value, scheme.labels)
    return Evaluation(
        model=model,
        method=scheme.method,
        truth=truth,
        predicted=answers.value,
        scores={name: SCORES[name](truth, answers) for name in names},
        intervals={name: interval(name, truth, answers) for name in names},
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


def find_giveaways(model: Model) -> dict[str, float]:
    """The features that alone score suspiciously well on the training rows."""
    points, encoder = model.encoded.rows, model.encoder
    if not isinstance(points, Points) or encoder.features[0].encoding == "letters":
        return {}
    rows = shuffled_rows(model.table, model.target, model.settings)[:_GIVEAWAY_ROWS]
    points, truth, classes = (
        points.take(rows),
        model.target.values.take(rows),
        bool(model.target.labels),
    )
    columns = zip(encoder.numeric + encoder.categorical, [*points.numbers.T, *points.codes.T])
    scores = {
        f.name: giveaway_score(c, f.encoding == "category", truth, classes) for f, c in columns
    }
    return {name: score for name, score in scores.items() if score is not None}


def about_giveaways(model: Model, giveaways: dict[str, float]) -> list[str]:
    what = "accuracy" if model.target.labels else "R²"
    return [
        f"Column {quoted(name)} alone reaches {what} {score:.3f}, so it may give the answer away. "
        "If it is unknown when you predict, leave it out with --ignore."
        for name, score in list(giveaways.items())[:10]
    ]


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
