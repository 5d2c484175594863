from knn_cli.cli.binding import Call
from knn_cli.cli.common import General, ModelSource, data_argument, one_source, settled
from knn_cli.cli.session import session
from knn_cli.display.figures import plot_format
from knn_cli.flags import any_number, flag, non_negative
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Search, Settings, Validation


@plain_data
class Options:
    data: str = data_argument("The labelled rows to score, or - for standard input.")
    min_score: float | None = flag(None, "Exit 3 if accuracy or R² is lower.", "X", any_number)
    max_error: float | None = flag(
        None, "Exit 3 if the error rate or RMSE is higher.", "X", non_negative
    )
    plot: str | None = flag(None, "Draw the confusion matrix, or predicted against true.", "FILE")


def evaluate(
    call: Call,
    options: Options,
    source: ModelSource,
    validation: Validation,
    settings: Settings,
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
    crossing = source == ModelSource()
    if not crossing:
        reason = "DATA is scored by the given model, not cross-validated"
        validation = call.dropping(
            validation, dict.fromkeys(("folds", "group", "no_shuffle"), reason)
        )
    if options.plot:
        plot_format(options.plot)
    with session(general, [options.data, source.model, source.train], options.plot) as current:
        from knn_cli.display import records, scores
        from knn_cli.tasks import evaluate as task
        from knn_cli.tasks.train import obtain

        settings = settled(call, settings, source.model)
        if crossing:
            result = task.cross_validate(options.data, reading, settings, validation, search)
        else:
            fitted = obtain(source.model, source.train, reading, settings, validation, search)
            result = task.evaluate_model(fitted, options.data, reading, search)
        missed = task.missed_gate(result, options.min_score, options.max_error)
        current.report(
            records.of_evaluation(result),
            lambda width: scores.evaluation_report(result, width),
            result.notes,
            result.warnings,
            failure=missed,
        )
        if options.plot:
            from knn_cli.display import plots

            current.plot(plots.evaluation, result)
