from typing import Annotated

from knn_cli.calls.call import Call, Only, Without
from knn_cli.calls.groups import General, data_argument
from knn_cli.calls.unused import drop_options_needing_target
from knn_cli.files.read.input import Input
from knn_cli.flags import flag
from knn_cli.options import SEARCHED, SEARCHED_BY_THOROUGH, Options, Reading, Search
from knn_cli.plain_data import plain_data
lazy from knn_cli.model.imputing import Method
lazy from knn_cli.tasks import impute as task

_OPTIONS = Only(
    "features", "ignore", "id", "categorical", "case_sensitive", "k", "weights", "scale",
    "feature_weights", "same", "seed",
)  # fmt: skip


@plain_data
class Arguments:
    data: Input = data_argument("The file with gaps, or - for standard input.")
    train: Input | None = flag(None, "Take values from this file's rows, not DATA's own.", "FILE")
    columns: tuple[str, ...] = flag((), "Fill only these columns.", "A,B", many="commas")
    indicator: bool = flag(False, "Add COLUMN_imputed: 1 where a cell was filled, else 0.")
    thorough: bool = flag(
        False,
        "Adjust the neighbours' values for how the row differs from them. Usually more accurate.",
        is_only_typed=True,
    )
    draw: bool = flag(
        False,
        "Fill with one neighbour's value, drawn by --seed, so that a column keeps its spread.",
    )


def impute(
    call: Call,
    arguments: Arguments,
    options: Annotated[Options, _OPTIONS],
    search: Search,
    reading: Reading,
    general: Annotated[General, Without("json")],
) -> None:
    """Fill missing cells from the nearest rows that have the value.

    A missing number gets its neighbours' mean, and a missing category their vote. Every other
    cell stays as it is.

    Examples:
        knn impute titanic.csv --ignore survived --thorough -o filled.csv
        knn impute test.csv --train train.csv --columns age --indicator
    """
    if "algorithm" not in call.typed:  # A config may name a tree, which cannot search with gaps.
        search = Search(jobs=search.jobs)
    with call.session(general, [arguments.data, arguments.train], writes_rows=True) as current:
        if arguments.thorough:
            options = call.dropping(options, dict.fromkeys(SEARCHED, SEARCHED_BY_THOROUGH))
        options = drop_options_needing_target(call, options)
        request = task.ImputeRequest(
            arguments.data,
            arguments.train,
            arguments.columns,
            arguments.indicator,
            Method(arguments.thorough, arguments.draw),
        )
        current.end_rows(task.impute(request, reading, options, search, current.sink))
