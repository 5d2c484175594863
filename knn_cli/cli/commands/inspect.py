from dataclasses import fields
from typing import Annotated

from knn_cli.cli.call import Call, Without
from knn_cli.cli.common import General, data_argument, drop_unused_options
from knn_cli.cli.session import Session, session
from knn_cli.display.figures import plot_format
from knn_cli.errors import KnnError, UsageError
from knn_cli.flags import flag
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
lazy from knn_cli.dataset.summary import scatter_of
lazy from knn_cli.display import json_reports, plots, summaries
lazy from knn_cli.model.model import Model
lazy from knn_cli.table.table import Table
lazy from knn_cli.tasks import inspect as task
lazy from knn_cli.tasks.inspect import decision_regions

_VOTING = (
    "k", "p", "weights", "scale", "class_weight", "cutoff", "feature_weights", "learn_map",
    "local_linear", "kriging", "log_target",
)  # fmt: skip


@plain_data
class Arguments:
    data: str = data_argument("A CSV, Excel or Parquet file, - for standard input, or a model.")
    plot: str | None = flag(None, "Draw a scatter matrix, or with --x and --y the regions.", "FILE")
    x: str | None = flag(None, "The column along the bottom of the plot.", "COL")
    y: str | None = flag(None, "The column up the side of the plot.", "COL")
    row: tuple[str, ...] = flag(
        (), "A query to mark, with its neighbours.", "X=1,Y=2", many="repeated"
    )


def inspect(
    call: Call,
    arguments: Arguments,
    options: Annotated[Options, Without("thorough")],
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
    with session(general, [arguments.data], arguments.plot) as current:
        with task.data_or_model(arguments.data, reading, options, search) as source:
            if isinstance(source, Model):
                model = source
                drop_unused_options(call, options, arguments.data)
                call.dropping(reading, {f.name: "this is a model" for f in fields(Reading)})
                table, options = model.dataset.table, task.options_of(model)
                features = list(model.schema.features)
                current.report(
                    json_reports.of_model(model), lambda _: summaries.model_report(model), []
                )
            else:
                found = task.inspect_data(source, drop_unused_options(call, options))
                table, options = found.table, found.options
                features = [column.name for column in found.columns if column.used]
                current.report(
                    json_reports.of_inspection(found),
                    lambda width: summaries.data_report(found, width),
                    found.notes,
                    failure=_failure(found.problems),
                )
        if arguments.plot:
            _plot(current, arguments, table, options, features, search)


def _failure(problems: list[str]) -> KnnError | None:
    if len(problems) > 1:
        return KnnError(f"{problems[0]} It is the first of the {len(problems)} problems listed.")
    return KnnError(problems[0]) if problems else None


def _plot(
    current: Session,
    arguments: Arguments,
    table: Table,
    options: Options,
    features: list[str],
    search: Search,
) -> None:
    if arguments.x is None or arguments.y is None:
        dots = scatter_of(table, features, options)
        current.plot(lambda figure: plots.scatter_matrix(figure, dots))
    else:
        axes = arguments.x, arguments.y
        model, axes, regions = decision_regions(table, options, axes, arguments.row, search)
        dots = scatter_of(model.dataset.table, axes, options)
        current.plot(lambda figure: plots.decision_regions(figure, regions, dots))
    current.notes += dots.notes
