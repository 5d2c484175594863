from typing import Annotated

from knn_cli.cli.binding import Call, Without
from knn_cli.cli.common import (
    General,
    ModelSource,
    QueryRows,
    one_source,
    settled,
    without_target,
)
from knn_cli.cli.session import session
from knn_cli.errors import UsageError
from knn_cli.flags import flag, non_negative
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Search, Settings


@plain_data
class Options:
    radius: float | None = flag(
        None, "List every row within this distance, not k.", "R", non_negative
    )
    show: tuple[str, ...] = flag((), "Columns of the neighbour to add.", "A,B", many="commas")


def neighbors(
    call: Call,
    rows: QueryRows,
    options: Options,
    source: ModelSource,
    settings: Annotated[Settings, Without("weights", "class_weight", "local_linear")],
    search: Search,
    reading: Reading,
    general: Annotated[General, Without("json")],
) -> None:
    """List each row's nearest training rows: similar items, duplicates, the nearest place.

    Needs no target. With no DATA and no --row, each training row is matched against the others.

    Examples:
        knn neighbors --train airports.csv --row latitude=40.7,longitude=-74 --show name -k 3
        knn neighbors --train customers.csv --id customer --radius 0
    """
    rows, source = rows.checked(call), one_source(call, source)
    if options.radius is not None:
        settings = call.dropping(settings, {"k": "--radius lists every row within it"})
    with session(general, [rows.data, source.model, source.train]) as current:
        from knn_cli.tasks import neighbors as task
        from knn_cli.tasks.queries import opened_queries

        if source.model is not None:
            settled(call, settings, source.model, keep=["k"])
            k = settings.k if "k" in call.typed else None
            if isinstance(k, str):
                raise UsageError("With --model, -k must be a number.")
            library = task.library_of_model(source.model, options.show, k, options.radius)
        else:
            settle = without_target if settings.target is None else settled
            library = task.library_of_file(
                str(source.train),
                reading,
                settle(call, settings),
                search,
                options.show,
                options.radius,
            )
        if rows.data is None and not rows.row:
            current.rows(task.neighbors_within(library, search), library.notes)
            return
        with opened_queries(library.model, rows.data, rows.row, reading, with_id=True) as queries:
            current.rows(task.neighbors_of(library, queries, search), library.notes)
