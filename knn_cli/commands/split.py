from typing import Annotated

from knn_cli.calls.call import Call, Only
from knn_cli.calls.groups import General, data_argument
from knn_cli.files.read.input import Input
from knn_cli.flags import flag, number
from knn_cli.options import Options, Reading, Validation
from knn_cli.plain_data import plain_data
lazy from knn_cli.display import json_reports, summaries
lazy from knn_cli.tasks import split as task

_size = number(
    "a share between 0 and 1, or a whole number of rows",
    lambda size: 0 < size < 1 or (size >= 1 and size.is_integer()),
)


@plain_data
class Arguments:
    data: Input = data_argument()
    train: str | None = flag(None, "The file to write the training rows to.", "FILE", required=True)
    test: str | None = flag(None, "The file to write the test rows to.", "FILE", required=True)
    test_size: float = flag(0.25, "How many rows to test on: a share, or a count.", "SIZE", _size)
    group: str | None = flag(
        None, "Put the rows that share a value in this column in the same file.", "COL"
    )
    time: str | None = flag(
        None,
        "Test on the latest rows by this column. Give none to split at random.",
        "COL",
        shown_default="a date in --features",
    )
    no_shuffle: bool = flag(False, "Test on the last rows of the file.")


def split(
    call: Call,
    arguments: Arguments,
    options: Annotated[
        Options,
        Only("target", "task", "features", "ignore", "categorical", "case_sensitive", "seed"),
    ],
    reading: Reading,
    general: General,
) -> None:
    """Divide a file's rows between a training file and a test file.

    With a --target that is a class, both files get the same share of each class.

    Examples:
        knn split titanic.csv --target survived --train train.csv --test test.csv
        knn split prices.csv --time date --test-size 90 --train past.csv --test recent.csv
    """
    if arguments.no_shuffle:
        options = call.dropping(options, {"seed": "--no-shuffle leaves nothing to chance"})
    with call.session(general, [arguments.data], arguments.train, arguments.test) as current:
        validation = Validation(None, arguments.group, arguments.time, arguments.no_shuffle)
        train, test = map(current.sink_for, current.files)
        assert train is not None and test is not None
        result = task.split(
            arguments.data, reading, options, validation, arguments.test_size, (train, test)
        )
        current.report(
            json_reports.of_split(result),
            lambda _: summaries.split_report(result, str(arguments.train), str(arguments.test)),
            result.notes,
        )
