from typing import Annotated

from knn_cli.cli.binding import Call, Only
from knn_cli.cli.common import General, data_argument
from knn_cli.cli.session import session
from knn_cli.flags import flag, number
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Settings

_size = number(
    "a share between 0 and 1, or a whole number of rows",
    lambda size: 0 < size < 1 or (size >= 1 and size.is_integer()),
)


@plain_data
class Options:
    data: str = data_argument()
    train: str = flag("", "Where the training rows go.", "FILE", required=True)
    test: str = flag("", "Where the test rows go.", "FILE", required=True)
    test_size: float = flag(0.25, "The test rows: a share, or a count.", "SIZE", _size)
    group: str | None = flag(None, "Keep rows that share this column's value on one side.", "COL")
    no_shuffle: bool = flag(False, "Take the last rows as the test set.")


def split(
    call: Call,
    options: Options,
    settings: Annotated[
        Settings, Only("target", "task", "ignore", "categorical", "case_sensitive", "seed")
    ],
    reading: Reading,
    general: General,
) -> None:
    """Divide a file's rows between a training file and a test file.

    With a --target that is a class, both files get the same share of each class.

    Examples:
        knn split titanic.csv --target survived --train train.csv --test test.csv
        knn split prices.csv --no-shuffle --test-size 90 --train past.csv --test recent.csv
    """
    if options.no_shuffle:
        settings = call.dropping(settings, {"seed": "--no-shuffle leaves nothing to chance"})
    with session(general, [options.data], options.train, options.test) as current:
        from knn_cli.display import records, summaries
        from knn_cli.tasks import split as task

        result = task.split(
            options.data,
            reading,
            settings,
            options.test_size,
            options.group,
            not options.no_shuffle,
        )
        for output, is_test in zip(current.files, (False, True)):
            for chunk in result.text(is_test):
                output.write(chunk)
        current.report(
            records.of_split(result),
            lambda _: summaries.split_report(result, options.train, options.test),
            result.notes,
        )
