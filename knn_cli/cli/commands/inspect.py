from dataclasses import fields
from typing import TYPE_CHECKING

from knn_cli.cli.binding import Call
from knn_cli.cli.common import General, data_argument, settled
from knn_cli.cli.session import Session, session
from knn_cli.display.figures import plot_format
from knn_cli.errors import KnnError, UsageError
from knn_cli.flags import flag
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Search, Settings

if TYPE_CHECKING:
    from knn_cli.table import Table

_VOTING = (
    "k",
    "p",
    "weights",
    "scale",
    "class_weight",
    "feature_weights",
    "learn_map",
    "local_linear",
)


@plain_data
class Options:
    data: str = data_argument("A CSV file, - for standard input, or a model.")
    plot: str | None = flag(None, "Draw a scatter matrix, or with --x and --y the regions.", "FILE")
    x: str | None = flag(None, "The column along the bottom of the plot.", "COL")
    y: str | None = flag(None, "The column up the side of the plot.", "COL")
    row: tuple[str, ...] = flag(
        (), "A query to mark, with its neighbours.", "X=1,Y=2", many="repeated"
    )


def inspect(
    call: Call,
    options: Options,
    settings: Settings,
    search: Search,
    reading: Reading,
    general: General,
) -> None:
    """Show how a file is read and what each column is, or what a model holds.

    Examples:
        knn inspect titanic.csv --target survived
        knn inspect iris.csv -t species --plot regions.png --x petal_length --y petal_width
    """
    if options.plot is None:
        options = call.dropping(options, dict.fromkeys(("x", "y", "row"), "it needs --plot"))
    if (options.x is None) != (options.y is None):
        raise UsageError("--x and --y go together.")
    if options.x is None:
        idle = dict.fromkeys(("row", *_VOTING), "it is for the plot of --x and --y")
        options, settings = call.dropping(options, idle), call.dropping(settings, idle)
    if options.plot:
        plot_format(options.plot)
    with session(general, [options.data], options.plot) as current:
        from knn_cli.display import records, summaries
        from knn_cli.model.model import Model
        from knn_cli.tasks.inspect import data_or_model, inspect_data

        with data_or_model(options.data, reading, settings) as source:
            if isinstance(source, Model):
                model = source
                settled(call, settings, options.data)
                call.dropping(reading, {f.name: "this is a model" for f in fields(Reading)})
                table, settings = model.table, model.settings
                features = list(model.encoder.encodings)
                notes: list[str] = []
                current.report(
                    records.of_model(model),
                    lambda _: summaries.model_report(model),
                    notes,
                )
            else:
                found = inspect_data(source, settled(call, settings))
                table, settings, notes = found.table, found.settings, found.notes
                features = [column.name for column in found.columns if column.used]
                current.report(
                    records.of_inspection(found),
                    lambda width: summaries.data_report(found, width),
                    notes,
                    failure=KnnError(found.problem) if found.problem else None,
                )
        if options.plot:
            current.notes.extend(_plot(current, options, table, settings, features, search))


def _plot(
    current: Session,
    options: Options,
    table: "Table",
    settings: Settings,
    features: list[str],
    search: Search,
) -> list[str]:
    from knn_cli.display import plots
    from knn_cli.tasks import pictures

    if options.x is None or options.y is None:
        dots = pictures.scatter(table, features, settings)
        current.plot(plots.scatter_matrix, dots)
        return dots.notes
    regions = pictures.regions(table, settings, (options.x, options.y), options.row, search)
    current.plot(plots.decision_regions, regions)
    return regions.dots.notes
