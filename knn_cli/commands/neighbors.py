from dataclasses import replace
from typing import Annotated

from knn_cli.calls.call import Call, Without
from knn_cli.calls.groups import General, ModelSource, QueryRows
from knn_cli.calls.unused import (
    FOR_PREDICTING,
    data_or_typed_rows,
    drop_options_needing_target,
    drop_unused_options,
    one_source,
)
from knn_cli.errors import UsageError
from knn_cli.flags import flag, non_negative
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
lazy from knn_cli.calls.models import load_as_asked
lazy from knn_cli.dataset.queries.file import open_queries
lazy from knn_cli.tasks import neighbors as task


@plain_data
class Arguments:
    radius: float | None = flag(
        None,
        "List every row within this distance. With -k, list the k nearest of those.",
        "R",
        non_negative,
    )
    show: tuple[str, ...] = flag(
        (), "Also show these columns of each neighbour.", "A,B", many="commas"
    )


def neighbors(
    call: Call,
    rows: QueryRows,
    arguments: Arguments,
    source: ModelSource,
    options: Annotated[Options, Without("weights", *FOR_PREDICTING)],
    search: Search,
    reading: Reading,
    general: Annotated[General, Without("json")],
) -> None:
    """List each row's nearest training rows: similar items, the nearest places.

    It needs no target. With no DATA and no --row, it lists every training row's neighbours. A
    --row that gives only the --id column picks that training row.

    Examples:
        knn neighbors --train airports.csv --row latitude=40.7,longitude=-74 --show name -k 3
        knn neighbors --train films.csv --id title --row title=Alien --same language -k 3
    """
    rows, source = data_or_typed_rows(call, rows), one_source(call, source)
    if arguments.radius is not None and "k" not in call.typed:
        options = replace(options, k=None)
    with call.session(
        general, [rows.data, source.model, source.train], writes_rows=True
    ) as current:
        show, radius = arguments.show, arguments.radius
        if source.model is not None:
            kept = drop_unused_options(call, options, has_model=True, keep=["k"])
            k = options.k if "k" in call.typed else None
            if isinstance(k, str):
                raise UsageError("With --model, -k must be a number.")
            model = load_as_asked(source.model, replace(kept, same=options.same), search, show)
            reference = task.rows_of_model(model, k, radius)
        else:
            drop = drop_options_needing_target if options.target is None else drop_unused_options
            options = drop(call, options)
            assert source.train is not None
            reference = task.rows_of_file(source.train, reading, options, search, show, radius)
        current.notes += reference.notes
        chosen = task.rows_named(reference.model, rows.row)
        if chosen is not None or (rows.data is None and not rows.row):
            current.end_rows(task.neighbors_within(reference, current.sink, chosen))
            return
        dataset = reference.model.dataset
        with open_queries(dataset, rows.data, reading, rows.row, with_id=True) as queries:
            current.end_rows(task.neighbors_of(reference, queries, current.sink))
