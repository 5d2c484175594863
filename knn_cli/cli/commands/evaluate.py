from knn_cli.cli.call import Call
from knn_cli.cli.common import (
    General,
    ModelSource,
    data_argument,
    drop_unused_options,
    load_or_fit,
    one_source,
)
from knn_cli.cli.session import session
from knn_cli.display.figures import plot_format
from knn_cli.flags import any_number, flag, non_negative
from knn_cli.options import Options, Reading, Search, Validation
from knn_cli.plain_data import plain_data


@plain_data
class Arguments:
    data: str = data_argument("The labelled rows to score, or - for standard input.")
    min_score: float | None = flag(None, "Exit 3 if accuracy or R² is lower.", "X", any_number)
    max_error: float | None = flag(
        None, "Exit 3 if the error rate or RMSE is higher.", "X", non_negative
    )
    plot: str | None = flag(None, "Draw the confusion matrix, or predicted against true.", "FILE")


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
    with session(general, [arguments.data, source.model, source.train], arguments.plot) as current:
        from knn_cli.display import records, scores
        from knn_cli.tasks import evaluate as task

        options = drop_unused_options(call, options, source.model)
        if cross_validates:
            result = task.cross_validate(arguments.data, reading, options, validation, search)
        else:
            model, notes = load_or_fit(source, reading, options, validation, search)
            result = task.evaluate_model(model, notes, arguments.data, reading)
        missed = task.missed_gate(result, arguments.min_score, arguments.max_error)
        current.report(
            records.of_evaluation(result),
            lambda width: scores.evaluation_report(result, width),
            result.notes,
            result.warnings,
            failure=missed,
        )
        if arguments.plot:
            from knn_cli.display import plots

            current.plot(lambda figure: plots.evaluation(figure, result))
