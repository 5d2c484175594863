"""`knn evaluate`: scoring a model on held-out rows, and warning if the score may mislead."""

import numpy as np

from knn_cli.arrays import Array, Floats, Ints
from knn_cli.dataset.training.file import open_training_file, read_training_file, require_target
from knn_cli.dataset.training.resolve import resolve
from knn_cli.files.read.input import Input
from knn_cli.files.write.sink import Heading, RowsAsTyped, Sink
from knn_cli.model.model import Model, check_k
from knn_cli.model.notes import about_training_rows
from knn_cli.options import CLASS_SCORES, NUMBER_SCORES, Options, Reading, Search, Validation
from knn_cli.plain_data import plain_data
from knn_cli.scoring.cutoffs import Curve, CutoffScore, smaller_class
from knn_cli.scoring.score_intervals import interval, precision_interval
from knn_cli.scoring.scores import SCORES, class_counts
from knn_cli.table.cells import Cells
from knn_cli.validation import warnings
from knn_cli.validation.choose_k import about_k, fit_choosing_k
from knn_cli.validation.giveaways import about_giveaways, find_giveaways, scores_by_column
from knn_cli.validation.held_out_file import HeldOutFile, read_test_rows
from knn_cli.validation.nested import NestedFolds
from knn_cli.validation.schemes import Outcome, Scheme, scheme_for
from knn_cli.validation.sweep import with_best_k

# The confusion matrix has a cell for each pair of classes, so it is left out above this many.
_MAX_CONFUSION_CLASSES = 2000


@plain_data
class ClassScore:
    precision: float | None
    recall: float | None
    f1: float | None
    support: int  # The number of scored rows that truly have this class.


@plain_data
class Evaluation:
    """Everything that `knn evaluate` reports. A score is None where it is undefined."""

    model: Model
    method: str  # How rows were held out, such as "leave-one-out" or "5-fold".
    truth: Array  # Each scored row's target: a class code or a number.
    predicted: Array
    confidence: Floats | None
    row_numbers: Ints  # Each scored row's number in its file, from 1.
    as_typed: RowsAsTyped | None  # All the rows of that file, kept only for `write_predictions`.
    scores: dict[str, float | None]
    intervals: dict[str, tuple[float, float] | None]  # Each score's confidence interval.
    baseline: dict[str, float | None]  # The scores of always giving the commonest class or mean.
    train_score: float | None  # The main score when the model predicts its own training rows.
    n_unanswered: int  # How many rows were not scored, because no neighbour met the conditions.
    labels: list[str] | None  # None if the target is a number.
    confusion: Ints | None  # Counts of rows, indexed by [true class, predicted class].
    per_class: dict[str, ClassScore] | None
    positive: str | None  # With two classes, the one that average precision and cut-offs are for.
    cutoffs: list[CutoffScore] | None
    n_copies: int  # The number of scored rows whose features equal those of a training row.
    score_without_copies: float | None  # The main score on the other rows, if copies are common.
    giveaways: dict[str, float]  # The columns that may leak the target, each with its score.
    warnings: list[str]
    notes: list[str]

    @property
    def main_score(self) -> str:
        return self.model.schema.main_score

    @property
    def unanswered_share(self) -> float:
        return self.n_unanswered / (self.n_unanswered + len(self.truth))


@plain_data
class _Estimate:
    """One score on the held-out rows, with its confidence interval and the baseline's score."""

    score: float | None
    interval: tuple[float, float] | None
    baseline: float | None


def evaluate_model(
    model: Model, notes: list[str], path: Input, reading: Reading, sink: Sink | None
) -> Evaluation:
    """Score a fitted model on the test file at `path`. The result's notes start with `notes`.

    If there is a `sink`, the file's rows are kept so that `write_predictions` can write them.
    """
    test = read_test_rows(model.dataset, path, reading, keep_rows=sink is not None)
    if sink and test.as_typed:
        sink.expect(len(test.as_typed))
    scheme = HeldOutFile.for_model(model, test)
    return _evaluate(model, scheme, notes, test.dataset.table.row_numbers, test.as_typed)


def cross_validate(
    path: Input,
    reading: Reading,
    options: Options,
    validation: Validation,
    search: Search,
    sink: Sink | None,
) -> Evaluation:
    """Score the options on one file, by holding out some of its rows at a time.

    If there is a `sink`, the file's rows are kept so that `write_predictions` can write them.
    """
    with open_training_file(path, reading, options, validation) as source:
        require_target(source, options)
        file = read_training_file(source, options, validation, keep_rows=sink is not None)
    if sink and file.as_typed:
        sink.expect(len(file.as_typed))
    dataset, spec = resolve(file)
    as_typed = file.as_typed
    del file  # This frees the columns that the dataset left out, which may be large.
    if spec.k_rule == "thorough":
        model, notes = fit_choosing_k(dataset, spec, search)
        nested = NestedFolds(model, spec, search, validation.folds)
        notes.append("For a fair score, each fold chose its own model, without its held-out rows.")
        return _evaluate(model, nested, notes, dataset.table.row_numbers, as_typed)
    scheme = scheme_for(dataset, spec, search, validation.folds)
    spec = with_best_k(spec, scheme) if spec.k_rule == "auto" else spec
    notes = [*dataset.notes, *about_k(spec, scheme.method)]
    if spec.k_rule == "auto":
        notes.append("The same rows chose k and are scored, which flatters the score a little.")
    if not spec.kriging:  # Kriging makes do with fewer than k rows, so it needs no check.
        check_k(spec.k, scheme.max_k, f"{scheme.method} training row")
    model = scheme.model(spec)
    notes += about_training_rows(model) + warnings.about_lone_labels(model)
    return _evaluate(model, scheme, notes, dataset.table.row_numbers, as_typed)


def _evaluate(
    model: Model, scheme: Scheme, notes: list[str], row_numbers: Ints, as_typed: RowsAsTyped | None
) -> Evaluation:
    """Predict the rows that the scheme holds out, and work out all that is reported about them."""
    outcome, main = scheme.run([model.spec], "ranking", "answer"), model.schema.main_score
    truth, (answers,), labels = outcome.truth, outcome.answers, scheme.labels
    train_score = None
    if outcome.train_truth is not None:
        train_score = SCORES[main](outcome.train_truth, outcome.train_answers[0])
    giveaways = find_giveaways(model, scheme)
    names = NUMBER_SCORES if labels is None else CLASS_SCORES
    estimates = {name: _estimate(name, outcome, scheme) for name in names}

    confusion, per_class, positive, cutoffs = None, None, None, None
    if labels is not None:
        confusion = _confusion_matrix(truth, answers.value, len(labels))
        per_class = _scores_by_class(truth, answers.value, labels)
        if len(labels) == len(model.labels or ()) == 2:
            code, cutoff = _positive_class(model)
            curve = Curve.of(truth, answers, code)
            estimates["average_precision"] = _average_precision(curve, code, outcome, scheme)
            positive, cutoffs = labels[code], curve.table(cutoff) if curve else []

    # A cut-off or balanced class weights give up some accuracy on purpose, so such a model is
    # compared with its baseline by balanced accuracy.
    compared = "balanced_accuracy" if model.rule.cutoff or model.rule.balanced else main
    return Evaluation(
        model=model,
        method=scheme.method,
        truth=truth,
        predicted=answers.value,
        confidence=answers.confidence,
        row_numbers=row_numbers.take(outcome.rows),
        as_typed=as_typed,
        scores={name: estimate.score for name, estimate in estimates.items()},
        intervals={name: estimate.interval for name, estimate in estimates.items()},
        baseline={name: estimate.baseline for name, estimate in estimates.items()},
        positive=positive,
        cutoffs=cutoffs,
        train_score=train_score,
        n_unanswered=outcome.n_unanswered,
        labels=labels,
        confusion=confusion,
        per_class=per_class,
        n_copies=warnings.n_copies(answers),
        score_without_copies=warnings.score_without_copies(main, truth, answers),
        giveaways=scores_by_column(giveaways),
        warnings=[
            *warnings.about_baseline(
                compared, estimates[compared].score, estimates[compared].baseline
            ),
            *warnings.about_copies(main, truth, answers),
            *about_giveaways(giveaways),
        ],
        notes=notes + scheme.notes,
    )


def _estimate(name: str, outcome: Outcome, scheme: Scheme) -> _Estimate:
    truth, (answers,) = outcome.truth, outcome.answers
    return _Estimate(
        score=SCORES[name](truth, answers),
        interval=interval(name, truth, answers, outcome.groups, scheme.is_cross_validation),
        baseline=SCORES[name](truth, outcome.baseline),
    )


def _positive_class(model: Model) -> tuple[int, float | None]:
    """Return the code of the positive one of two classes, and the model's cut-off for it, if any.

    The positive class is the one that has a cut-off, or else the one with fewer training rows.
    """
    return model.rule.cutoff or (smaller_class(model.dataset.target.values), None)


def _average_precision(
    curve: Curve | None, positive: int, outcome: Outcome, scheme: Scheme
) -> _Estimate:
    """Estimate the average precision, which is undefined if no scored row is positive."""
    if curve is None:
        return _Estimate(None, None, None)
    score, is_positive = curve.average_precision, outcome.truth == positive
    return _Estimate(
        score=score,
        interval=precision_interval(score, is_positive, outcome.groups, scheme.is_cross_validation),
        baseline=curve.n_positive / len(outcome.truth),
    )


def _confusion_matrix(truth: Ints, predicted: Ints, n_classes: int) -> Ints | None:
    if n_classes > _MAX_CONFUSION_CLASSES:
        return None
    counts = np.bincount(truth * n_classes + predicted, minlength=n_classes**2)
    return counts.reshape(n_classes, n_classes)


def _scores_by_class(truth: Ints, predicted: Ints, labels: list[str]) -> dict[str, ClassScore]:
    def ratio(numerator: int, denominator: int) -> float | None:
        return numerator / denominator if denominator else None

    counts = (array.tolist() for array in class_counts(truth, predicted, len(labels)))
    return {
        label: ClassScore(
            precision=ratio(n_correct, n_predicted),
            recall=ratio(n_correct, n_true),
            f1=ratio(2 * n_correct, n_true + n_predicted),
            support=n_true,
        )
        for label, n_correct, n_true, n_predicted in zip(labels, *counts)
    }


def write_predictions(evaluation: Evaluation, sink: Sink) -> None:
    """Write each row as it was typed, followed by its held-out prediction if it was scored."""
    as_typed = evaluation.as_typed
    assert as_typed is not None

    def for_every_row(values: Array, if_unscored: float) -> Array:
        column = np.full(len(as_typed), if_unscored)
        column[evaluation.row_numbers - 1] = values
        return column

    added: dict[str, Array | Cells] = {}
    if evaluation.labels is None or evaluation.confidence is None:
        added["prediction"] = for_every_row(evaluation.predicted, np.nan)
    else:
        codes = for_every_row(evaluation.predicted, -1)
        added["prediction"] = evaluation.model.label_cells(codes)
        added["confidence"] = for_every_row(evaluation.confidence, np.nan)
    sink.begin(Heading.annotating(as_typed.source, list(added)))
    for part in as_typed.with_added(list(added.values())):
        sink.write(sink.format(part))
    sink.end()
