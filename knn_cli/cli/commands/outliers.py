from typing import Annotated

from knn_cli.cli.call import Call, Without
from knn_cli.cli.common import FOR_PREDICTING, General, data_argument, drop_options_needing_target
from knn_cli.cli.session import session
from knn_cli.flags import any_number, flag, whole
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
lazy from knn_cli.tasks import outliers as task

_OPTIONS = Without(
    "target", "task", "weights", "learn_map", "seed", "within", "before", *FOR_PREDICTING
)


@plain_data
class Arguments:
    data: str = data_argument()
    train: str | None = flag(None, "Compare with this file's rows, not DATA's own.", "FILE")
    method: str = flag(
        "distance",
        "distance is the mean distance to the k nearest rows. lof, the local outlier factor, also"
        " allows for how crowded the area is.",
        choices=("distance", "lof"),
    )
    top: int | None = flag(None, "Keep only the N strangest rows.", "N", whole(1))
    threshold: float | None = flag(
        None, "Keep only rows that score at least this.", "X", any_number
    )


def outliers(
    call: Call,
    arguments: Arguments,
    options: Annotated[Options, _OPTIONS],
    search: Search,
    reading: Reading,
    general: Annotated[General, Without("json")],
) -> None:
    """Score how strange each row is, and name the column most to blame.

    Examples:
        knn outliers readings.csv --top 10
        knn outliers today.csv --train normal.csv --method lof -k 20 --threshold 2
    """
    with session(general, [arguments.data, arguments.train], writes_rows=True) as current:
        options = drop_options_needing_target(call, options)
        request = task.OutlierRequest(
            arguments.data, arguments.train, arguments.method, arguments.top, arguments.threshold
        )
        current.rows(lambda sink: task.outliers(request, reading, options, search, sink))
