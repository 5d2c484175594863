"""How good a model is, and whether that score can be believed."""

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.dataset.training.file import open_training_file, read_training_file, require_target
from knn_cli.dataset.training.resolve import resolve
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
from knn_cli.validation.schemes import Scheme, scheme_for
from knn_cli.validation.sweep import with_best_k

# The confusion matrix grows as the square of the classes.
MAX_CONFUSED = 2000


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
    confidence: Floats | None
    row_numbers: Ints  # Of the scored rows, in their file.
    as_typed: RowsAsTyped | None  # That file, if it was asked for.
    scores: dict[str, float | None]
    intervals: dict[str, tuple[float, float] | None]
    baseline: dict[str, float | None]
    train_score: float | None
    labels: list[str] | None
    confusion: Ints | None
    per_class: dict[str, ClassScore] | None
    positive: str | None  # Of two classes, the one that average precision and cut-offs are for.
    cutoffs: list[CutoffScore] | None
    n_copies: int
    score_without_copies: float | None
    giveaways: dict[str, float]
    warnings: list[str]
    notes: list[str]

    @property
    def main_score(self) -> str:
        return self.model.schema.main_score


def evaluate_model(
    model: Model, notes: list[str], path: str, reading: Reading, sink: Sink | None
) -> Evaluation:
    """With a `sink`, the rows are kept for `write_predictions`."""
    test = read_test_rows(model.dataset, path, reading, keep_rows=sink is not None)
    if sink and test.as_typed:
        sink.expect(len(test.as_typed))
    scheme = HeldOutFile.for_model(model, test)
    return _evaluate(model, scheme, notes, test.dataset.table.row_numbers, test.as_typed)


def cross_validate(
    path: str,
    reading: Reading,
    options: Options,
    validation: Validation,
    search: Search,
    sink: Sink | None,
) -> Evaluation:
    with open_training_file(path, reading, options, validation) as source:
        require_target(source, options)
        file = read_training_file(source, options, validation, keep_rows=sink is not None)
    if sink and file.as_typed:
        sink.expect(len(file.as_typed))
    (dataset, spec), as_typed = resolve(file), file.as_typed
    del file  # The columns that were left out may be large.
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
    if not spec.kriging:  # That takes as many of its k as there are.
        check_k(spec.k, scheme.max_k, f"{scheme.method} training row")
    model = scheme.model(spec)
    notes += about_training_rows(model) + warnings.about_lone_labels(model)
    return _evaluate(model, scheme, notes, dataset.table.row_numbers, as_typed)


def _evaluate(
    model: Model, scheme: Scheme, notes: list[str], row_numbers: Ints, as_typed: RowsAsTyped | None
) -> Evaluation:
    outcome, main = scheme.run([model.spec], "ranking", "answer"), model.schema.main_score
    truth, (answers,), groups = outcome.truth, outcome.answers, outcome.groups
    assert outcome.train_truth is not None
    names = NUMBER_SCORES if scheme.labels is None else CLASS_SCORES
    without_copies = warnings.score_without_copies(main, truth, answers)
    giveaways = find_giveaways(model, scheme)
    confusion, per_class = None, None
    if scheme.labels is not None:
        confusion, per_class = _by_class(truth, answers.value, scheme.labels)
    scores = {name: SCORES[name](truth, answers) for name in names}
    intervals = {n: interval(n, truth, answers, groups, scheme.is_cross_validation) for n in names}
    baseline = {name: SCORES[name](truth, outcome.baseline) for name in names}
    positive, cutoffs, own = None, None, model.rule.cutoff
    if scheme.labels is not None and len(scheme.labels) == len(model.labels or ()) == 2:
        label = own[0] if own else smaller_class(model.dataset.target.values)
        positive, cutoffs, name = scheme.labels[label], [], "average_precision"
        scores[name] = intervals[name] = baseline[name] = None
        if curve := Curve.of(truth, answers, label):
            scores[name], baseline[name] = curve.average_precision, curve.n_positive / len(truth)
            intervals[name] = precision_interval(
                curve.average_precision, truth == label, groups, scheme.is_cross_validation
            )
            cutoffs = curve.table(own[1] if own else None)
    # A cut-off or balanced classes give up some accuracy on purpose.
    aim = "balanced_accuracy" if own or model.rule.balanced else main
    return Evaluation(
        model=model,
        method=scheme.method,
        truth=truth,
        predicted=answers.value,
        confidence=answers.confidence,
        row_numbers=row_numbers.take(outcome.rows),
        as_typed=as_typed,
        scores=scores,
        intervals=intervals,
        baseline=baseline,
        positive=positive,
        cutoffs=cutoffs,
        train_score=SCORES[main](outcome.train_truth, outcome.train_answers[0]),
        labels=scheme.labels,
        confusion=confusion,
        per_class=per_class,
        n_copies=warnings.n_copies(answers),
        score_without_copies=without_copies,
        giveaways=scores_by_column(giveaways),
        warnings=[
            *warnings.about_baseline(aim, scores[aim], baseline[aim]),
            *warnings.about_copies(main, truth, answers),
            *about_giveaways(giveaways),
        ],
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
    if n > MAX_CONFUSED:
        return None, per_class
    return np.bincount(truth * n + predicted, minlength=n * n).reshape(n, n), per_class


def write_predictions(evaluation: Evaluation, sink: Sink) -> None:
    """Each row as typed, with its held-out prediction if it was scored."""
    assert evaluation.as_typed is not None

    def for_every_row(values: Floats, empty: float) -> Floats:
        column = np.full(len(evaluation.as_typed or ()), empty)
        column[evaluation.row_numbers - 1] = values
        return column

    added: dict[str, Floats | Cells] = {}
    if evaluation.labels is None or evaluation.confidence is None:
        added["prediction"] = for_every_row(evaluation.predicted, np.nan)
    else:
        codes = for_every_row(evaluation.predicted, -1)
        added["prediction"] = evaluation.model.label_cells(codes)
        added["confidence"] = for_every_row(evaluation.confidence, np.nan)
    sink.begin(Heading.annotating(evaluation.as_typed.source, list(added)))
    for part in evaluation.as_typed.with_added(list(added.values())):
        sink.write(sink.format(part))
    sink.end()
