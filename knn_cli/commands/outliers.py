from typing import Annotated

from knn_cli.calls.call import Call, Without
from knn_cli.calls.groups import General, data_argument
from knn_cli.calls.unused import FOR_PREDICTING, drop_options_needing_target
from knn_cli.files.read.input import Input
from knn_cli.flags import any_number, flag, number, whole
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
lazy from knn_cli.tasks import outliers as task

_OPTIONS = Without(
    "target", "task", "weights", "learn_map", "seed", "within", "before", *FOR_PREDICTING
)


@plain_data
class Arguments:
    data: Input = data_argument()
    train: Input | None = flag(None, "Compare with this file's rows, not DATA's own.", "FILE")
    method: str = flag(
        "distance",
        "distance is the mean distance to the k nearest rows; with no -k or --train, it also looks "
        "further, for groups of outliers. lof, the local outlier factor, allows for how crowded "
        "the area is.",
        choices=("distance", "lof"),
    )
    top: int | None = flag(None, "Keep only the N strangest rows.", "N", whole(1))
    threshold: float | None = flag(
        None, "Keep only rows that score at least this.", "X", any_number
    )
    false_alarms: float | None = flag(
        None,
        "With --train, keep only rows so strange that at most this share of normal rows would be "
        "kept, as in 0.01.",
        "RATE",
        number("a share between 0 and 1, such as 0.01", lambda rate: 1e-12 < rate < 1),
    )
    max_outliers: int | None = flag(
        None, "Exit with code 3 if more rows than this are kept.", "N", whole(0)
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
        knn outliers today.csv --train normal.csv --false-alarms 0.01 --max-outliers 20
    """
    if arguments.train is None:
        reason = "it needs --train, with rows that are known to be normal"
        arguments = call.dropping(arguments, {"false_alarms": reason})
    if (arguments.top, arguments.threshold, arguments.false_alarms) == (None, None, None):
        reason = "every row is kept. Say which are outliers with --false-alarms or --threshold"
        arguments = call.dropping(arguments, {"max_outliers": reason})
    with call.session(general, [arguments.data, arguments.train], writes_rows=True) as current:
        options = drop_options_needing_target(call, options)
        request = task.OutlierRequest(**vars(arguments))
        result = task.outliers(request, reading, options, search, current.sink)
        current.end_rows(result.notes)
        current.fail_if(result.failure)
