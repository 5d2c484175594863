from typing import Annotated

from knn_cli.cli.binding import Call, Without
from knn_cli.cli.common import General, ModelSource, QueryRows, one_source, settled
from knn_cli.cli.session import session
from knn_cli.errors import UsageError
from knn_cli.flags import flag, number
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Search, Settings, Validation

_level = number("a share between 0 and 1, such as 0.9", lambda level: 0 < level < 1)


@plain_data
class Options:
    keep: tuple[str, ...] = flag((), "Pass only these input columns through.", "A,B", many="commas")
    as_: str | None = flag(None, "Write the prediction alone, under this name.", "NAME")
    proba: bool = flag(False, "Add each class's share of the vote.")
    interval: float | None = flag(
        None,
        "Add bounds, or a set of labels, that hold this share of true values.",
        "LEVEL",
        _level,
    )
    explain: bool = flag(False, "Show each row's voting neighbours instead.")


def predict(
    call: Call,
    rows: QueryRows,
    options: Options,
    source: ModelSource,
    settings: Settings,
    validation: Annotated[Validation, Without("folds")],
    search: Search,
    reading: Reading,
    general: Annotated[General, Without("json")],
) -> None:
    """Predict a class or a number for each row.

    Writes the input's cells as typed, then the prediction. Input of any length is streamed.

    Examples:
        knn predict test.csv --model titanic.knn -o predictions.csv
        knn predict --train tshirts.csv --target size --row height=162,weight=58 --explain
    """
    rows, source = rows.checked(call), one_source(call, source)
    if rows.data is None and not rows.row:
        raise UsageError("Give a file of rows to predict (- for standard input), or a --row.")
    if options.explain:
        idle = dict.fromkeys(
            ("keep", "as_", "proba", "interval"), "--explain has columns of its own"
        )
        options = call.dropping(options, idle)
    if source.model is not None:
        reason = "the model's own stands"
        validation = call.dropping(validation, dict.fromkeys(("group", "no_shuffle"), reason))
    with session(general, [rows.data, source.model, source.train]) as current:
        from knn_cli.tasks.queries import opened_queries
        from knn_cli.tasks.train import obtain

        settings = settled(call, settings, source.model)
        fitted = obtain(
            source.model, source.train, reading, settings, validation, search, options.explain
        )
        model = fitted.model
        with opened_queries(
            model, rows.data, rows.row, reading, with_id=options.explain
        ) as queries:
            if options.explain:
                from knn_cli.tasks.explain import explain

                current.rows(explain(model, queries, search), fitted.notes)
            else:
                from knn_cli.model.predictor import Predictor
                from knn_cli.tasks import predict as task
                from knn_cli.tasks.calibration import calibration_of

                predictor = Predictor(
                    model, search, options.proba, options.interval, calibration_of
                )
                result = task.predict(predictor, queries, options.keep, options.as_)
                current.rows(result, fitted.notes)
