from typing import Annotated

from knn_cli.calls.call import Call, Without
from knn_cli.calls.groups import General, ModelSource, QueryRows
from knn_cli.calls.session import Session
from knn_cli.calls.unused import data_or_typed_rows, drop_unused_options, one_source
from knn_cli.errors import UsageError
from knn_cli.flags import flag, number, whole
from knn_cli.options import Options, Reading, Search, Validation
from knn_cli.plain_data import plain_data
lazy from knn_cli.calls.models import load_or_fit
lazy from knn_cli.dataset.queries.file import Queries, open_queries
lazy from knn_cli.display.explanations import explanations_report
lazy from knn_cli.model.highest import keep_highest
lazy from knn_cli.model.model import Model
lazy from knn_cli.tasks import predict as task
lazy from knn_cli.tasks.explain import explain, explain_first_queries

_level = number("a share between 0 and 1, such as 0.9", lambda level: 0 < level < 1)


@plain_data
class Arguments:
    keep: tuple[str, ...] = flag(
        (), "Copy only these input columns to the output.", "A,B", many="commas"
    )
    as_: str | None = flag(
        None,
        "Give the prediction column this name, and leave out the confidence.",
        "NAME",
        level="usual",
    )
    proba: bool = flag(False, "Add each class's share of the vote.")
    interval: float | None = flag(
        None,
        "Add a range, or a set of labels, that holds the true value this often, as in 0.9.",
        "LEVEL",
        _level,
    )
    top: int | None = flag(
        None,
        "Keep only the N highest predictions, in order. Classes are ranked by the share of the "
        "--cutoff label, or else of the rarer of two.",
        "N",
        whole(1),
        is_only_typed=True,
    )
    reasons: bool = flag(False, "Add the features, up to three, that moved each prediction most.")
    explain: bool = flag(False, "Show the neighbours behind each prediction.")
    show: tuple[str, ...] = flag(
        (),
        "With --explain, also show these columns of each neighbour.",
        "A,B",
        many="commas",
        is_only_typed=True,
        level="usual",
    )


def predict(
    call: Call,
    rows: QueryRows,
    arguments: Arguments,
    source: ModelSource,
    options: Options,
    validation: Annotated[Validation, Without("folds")],
    search: Search,
    reading: Reading,
    general: Annotated[General, Without("json")],
) -> None:
    """Predict a class or a number for each row.

    The output is the input's columns, and then the prediction.

    Examples:
        knn predict test.csv --model titanic.knn -o predictions.csv
        knn predict --train tshirts.csv --target size --row height=162,weight=58 --explain
        knn predict customers.csv --model churn.knn --top 100 --reasons
    """
    rows, source = data_or_typed_rows(call, rows), one_source(call, source)
    if rows.data is None and not rows.row:
        raise UsageError("Give a file of rows to predict (- for standard input), or a --row.")
    if arguments.explain:
        unused = dict.fromkeys(
            ("keep", "as_", "proba", "interval", "reasons"),
            "--explain writes other columns. Use one or the other",
        )
        arguments = call.dropping(arguments, unused)
    else:
        arguments = call.dropping(
            arguments, {"show": "it needs --explain. To choose the columns of DATA, use --keep"}
        )
    if source.model is not None:
        reason = "the model keeps the setting that it was fitted with"
        validation = call.dropping(
            validation, dict.fromkeys(("group", "time", "no_shuffle"), reason)
        )
    with call.session(
        general, [rows.data, source.model, source.train], writes_rows=True
    ) as current:
        options = drop_unused_options(call, options, source.model is not None, keep=["cutoff"])
        learns = options.thorough or options.kriging or options.learns_weights or options.learn_map
        if not (learns or options.k == "auto" or arguments.interval):
            reason = (
                "it says how rows are held out for -k auto, --interval, or a model that learns, "
                "such as --thorough. To keep later rows from being neighbours, use --before"
            )
            validation = call.dropping(validation, dict.fromkeys(("time", "no_shuffle"), reason))
        explains = arguments.explain
        model, notes = load_or_fit(
            source, reading, options, validation, search, explains, arguments.show
        )
        shown = list(model.dataset.shown_columns) if current.is_on_terminal else []
        with open_queries(
            model.dataset, rows.data, reading, rows.row, optional=shown, with_id=explains
        ) as queries:
            if explains and arguments.top is not None:
                keep_highest(model, queries, arguments.top)
            if explains and current.is_on_terminal:
                _show_explanations(current, model, queries, notes)
            elif explains:
                current.end_rows(notes + explain(model, queries, current.sink))
            else:
                request = task.PredictRequest(
                    arguments.proba,
                    arguments.interval,
                    arguments.keep,
                    arguments.as_,
                    arguments.reasons,
                    arguments.top,
                )
                current.end_rows(notes + task.predict(request, model, queries, current.sink))


def _show_explanations(current: Session, model: Model, queries: Queries, notes: list[str]) -> None:
    explanations, more_notes = explain_first_queries(model, queries)
    n_queries = queries.expected_rows if queries.is_narrowed else queries.source.n_rows_read
    current.report(
        {},
        lambda width: explanations_report(explanations, model, n_queries, width),
        notes + more_notes,
    )
