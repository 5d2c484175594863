from typing import Annotated

from knn_cli.cli.binding import Call, Without
from knn_cli.cli.common import General, data_argument, without_target
from knn_cli.cli.session import session
from knn_cli.flags import any_number, flag, whole
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Search, Settings

_SETTINGS = Without(
    "target", "task", "weights", "class_weight", "learn_map", "local_linear", "seed"
)


@plain_data
class Options:
    data: str = data_argument()
    train: str | None = flag(None, "Compare with this file's rows, not DATA's own.", "FILE")
    method: str = flag(
        "distance",
        "The mean distance to the k nearest, or the local outlier factor.",
        choices=("distance", "lof"),
    )
    top: int | None = flag(None, "Keep only the N strangest rows.", "N", whole(1))
    threshold: float | None = flag(
        None, "Keep only rows that score at least this.", "X", any_number
    )


def outliers(
    call: Call,
    options: Options,
    settings: Annotated[Settings, _SETTINGS],
    search: Search,
    reading: Reading,
    general: Annotated[General, Without("json")],
) -> None:
    """Score how strange each row is, and name the column most to blame.

    Examples:
        knn outliers readings.csv --top 10
        knn outliers today.csv --train normal.csv --method lof -k 20 --threshold 2
    """
    with session(general, [options.data, options.train]) as current:
        from knn_cli.tasks import outliers as task

        selection = task.Selection(options.top, options.threshold, current.is_on_terminal)
        settings = without_target(call, settings)
        result = task.outliers(
            options.data, options.train, reading, settings, search, options.method, selection
        )
        current.rows(result, [])
