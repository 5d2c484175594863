from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated

from knn_cli.calls.call import Call, Without
from knn_cli.calls.groups import General, data_argument
from knn_cli.calls.session import Session
from knn_cli.calls.unused import drop_unused_options
from knn_cli.display.figures import plot_format
from knn_cli.errors import KnnError, UsageError
from knn_cli.flags import flag
from knn_cli.options import CONDITIONS, Options, Reading, Search
from knn_cli.plain_data import plain_data
lazy from knn_cli.dataset.summary import Scatter, scatter_of
lazy from knn_cli.display import json_reports, plots, summaries
lazy from knn_cli.model.model import Model
lazy from knn_cli.tasks import inspect as task

# These options matter only to the model that is drawn with --x and --y.
_VOTING = (
    "k", "p", "weights", "scale", "class_weight", "cutoff", "feature_weights", "learn_map",
    "local_linear", "kriging", "log_target",
)  # fmt: skip


@plain_data
class Arguments:
    data: str = data_argument("A CSV, Excel or Parquet file, - for standard input, or a model.")
    plot: str | None = flag(
        None,
        "Draw each pair of numeric columns. With --x and --y, draw what a model predicts over "
        "those two.",
        "FILE",
    )
    x: str | None = flag(None, "The column along the bottom of the plot.", "COL")
    y: str | None = flag(None, "The column up the side of the plot.", "COL")
    row: tuple[str, ...] = flag(
        (), "Mark this row and its neighbours on the plot.", "X=1,Y=2", many="repeated"
    )


def inspect(
    call: Call,
    arguments: Arguments,
    options: Annotated[Options, Without("thorough", *CONDITIONS)],
    search: Annotated[Search, Without("cluster")],
    reading: Reading,
    general: General,
) -> None:
    """Show how a file is read and what each column is, or what a model holds.

    Examples:
        knn inspect titanic.csv --target survived
        knn inspect iris.csv -t species --plot regions.png --x petal_length --y petal_width
    """
    if arguments.plot is None:
        arguments = call.dropping(arguments, dict.fromkeys(("x", "y", "row"), "it needs --plot"))
    if (arguments.x is None) != (arguments.y is None):
        raise UsageError("--x and --y go together.")
    if arguments.x is None:
        unused = dict.fromkeys(("row", *_VOTING), "it is for the plot of --x and --y")
        arguments, options = call.dropping(arguments, unused), call.dropping(options, unused)
    if arguments.plot:
        plot_format(arguments.plot)
    with (
        call.session(general, [arguments.data], arguments.plot) as current,
        task.data_or_model(arguments.data, reading, options, search) as source,
    ):
        if isinstance(source, Model):
            drop_unused_options(call, options, has_model=True)
            call.dropping(reading, {f.name: "this is a model" for f in fields(Reading)})
            _show_model(current, arguments, source)
        else:
            inspection = task.inspect_data(source, drop_unused_options(call, options))
            _show_data(current, arguments, inspection, search)


def _show_model(current: Session, arguments: Arguments, model: Model) -> None:
    current.report(json_reports.of_model(model), lambda _: summaries.model_report(model), [])
    table, schema = model.dataset.table, model.schema
    if arguments.x is not None and arguments.y is not None:
        x, y = task.plot_axes(table, schema.target, arguments.x, arguments.y)
        _plot_regions(current, task.refit_on_two_columns(model, x, y), x, y, arguments.row)
    elif arguments.plot:
        _plot_scatter(current, scatter_of(table, list(schema.features), schema))


def _show_data(
    current: Session, arguments: Arguments, inspection: task.Inspection, search: Search
) -> None:
    current.report(
        json_reports.of_inspection(inspection),
        lambda width: summaries.data_report(inspection, width),
        inspection.notes,
    )
    current.fail_if(_failure(inspection.problems))
    table, options = inspection.table, inspection.options
    if arguments.x is not None and arguments.y is not None:
        x, y = task.plot_axes(table, options.target, arguments.x, arguments.y)
        model = task.fit_on_two_columns(table, options, x, y, search)
        _plot_regions(current, model, x, y, arguments.row)
    elif arguments.plot:
        features = [column.name for column in inspection.columns if column.used]
        _plot_scatter(current, scatter_of(table, features, options))


def _failure(problems: list[str]) -> KnnError | None:
    if len(problems) > 1:
        return KnnError(f"{problems[0]} It is the first of the {len(problems)} problems listed.")
    return KnnError(problems[0]) if problems else None


def _plot_scatter(current: Session, dots: Scatter) -> None:
    current.plot(lambda figure: plots.scatter_matrix(figure, dots))
    current.notes += dots.notes


def _plot_regions(current: Session, model: Model, x: str, y: str, rows: Sequence[str]) -> None:
    regions = task.decision_regions(model, x, y, rows)
    dots = scatter_of(model.dataset.table, (x, y), model.schema)
    current.plot(lambda figure: plots.decision_regions(figure, regions, dots))
    current.notes += dots.notes
