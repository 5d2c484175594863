from collections.abc import Callable, Sequence

from knn_cli.calls.call import Call
from knn_cli.calls.groups import General, ModelSource, data_argument
from knn_cli.calls.unused import drop_unused_options, one_source
from knn_cli.display.figures import plot_format
from knn_cli.files.read.input import Input, display_name
from knn_cli.flags import any_number, flag, non_negative
from knn_cli.options import CLASS_SCORES, Options, Reading, Search, Validation
from knn_cli.plain_data import plain_data
lazy from knn_cli.calls.models import load_or_fit
lazy from knn_cli.display import json_reports, plots, scores
lazy from knn_cli.tasks import evaluate as task
lazy from knn_cli.validation.gates import missed_gate


def _gate(
    names: Sequence[str], bound: Callable[[str], float]
) -> Callable[[str], tuple[str, float]]:
    """Return a parser of a limit such as 0.9 or roc_auc=0.9. The name is empty if none is given."""

    def parse(text: str) -> tuple[str, float]:
        name, _, value = text.rpartition("=")
        if name and name.strip().lower() not in names:
            raise ValueError(f"a number, or NAME=NUMBER with one of {', '.join(names)}")
        return name.strip().lower(), bound(value)

    return parse


@plain_data
class Arguments:
    data: Input = data_argument("The labelled rows to score, or - for standard input.")
    min_score: tuple[tuple[str, float], ...] = flag(
        (),
        "Exit with code 3 if accuracy (or R²) is below this. Name another score as in roc_auc=0.9.",
        "X",
        _gate((*CLASS_SCORES, "average_precision", "r2"), any_number),
        many="commas",
    )
    max_error: tuple[tuple[str, float], ...] = flag(
        (),
        "Exit with code 3 if the error rate (or RMSE) is above this. Name another error as in "
        "mae=2.",
        "X",
        _gate(("rmse", "mae"), non_negative),
        many="commas",
        level="usual",
    )
    predictions: str | None = flag(None, "Write each row and its prediction to this file.", "FILE")
    plot: str | None = flag(
        None, "Draw the confusion matrix, or predicted against true amounts.", "FILE"
    )


def evaluate(
    call: Call,
    arguments: Arguments,
    source: ModelSource,
    validation: Validation,
    options: Options,
    search: Search,
    reading: Reading,
    general: General,
) -> None:
    """Score a model on labelled rows, beside a baseline.

    With neither --model nor --train, it cross-validates DATA.

    Examples:
        knn evaluate test.csv --model titanic.knn --min-score 0.75
        knn evaluate iris.csv --target species --folds 10 --plot confusion.png
    """
    source = one_source(call, source, required=False)
    cross_validates = source == ModelSource()
    if not cross_validates:
        reason = "DATA is scored by the given model, not cross-validated"
        validation = call.dropping(
            validation, dict.fromkeys(("folds", "group", "time", "no_shuffle"), reason)
        )
    if arguments.plot:
        plot_format(arguments.plot)
    inputs = [arguments.data, source.model, source.train]
    with call.session(general, inputs, arguments.plot, arguments.predictions) as current:
        options = drop_unused_options(call, options, source.model is not None, keep=["cutoff"])
        sink = current.sink_for(current.files[1], not general.no_escape)
        if cross_validates:
            result = task.cross_validate(arguments.data, reading, options, validation, search, sink)
        else:
            model, notes = load_or_fit(source, reading, options, validation, search)
            result = task.evaluate_model(model, notes, arguments.data, reading, sink)
        missed = missed_gate(result.scores, arguments.min_score, arguments.max_error)
        if sink and arguments.predictions and not missed:
            task.write_predictions(result, sink)
            current.notes += sink.notes
        scored_file = None if cross_validates else display_name(arguments.data)
        current.report(
            json_reports.of_evaluation(result),
            lambda width: scores.evaluation_report(result, scored_file, width),
            result.notes,
            result.warnings,
        )
        current.fail_if(missed)
        if arguments.plot:
            current.plot(lambda figure: plots.evaluation(figure, result))
        current.result = result
