from typing import Annotated

from knn_cli.cli.binding import Call, Without
from knn_cli.cli.common import General, data_argument, settled
from knn_cli.cli.session import session
from knn_cli.flags import flag
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Search, Settings, Validation


@plain_data
class Options:
    data: str = data_argument("The training file, or - for standard input.")
    output: str = flag("", "Where the model goes.", "MODEL", short="-o", required=True)


def fit(
    call: Call,
    options: Options,
    settings: Settings,
    validation: Annotated[Validation, Without("folds")],
    search: Search,
    reading: Reading,
    general: Annotated[General, Without("output")],
) -> None:
    """Fit a model and save it.

    The model file holds the training rows' features and target.

    Examples:
        knn fit train.csv --target survived -k 11 -o titanic.knn
        knn fit train.csv --config best.yaml -o titanic.knn
    """
    with session(general, [options.data], options.output, durable=True) as current:
        from knn_cli.display import records, summaries
        from knn_cli.model.storage import save_model
        from knn_cli.tasks.train import about_id, fit_file

        fitted = fit_file(options.data, reading, settled(call, settings), validation, search)
        save_model(fitted.model, current.files[0])
        current.report(
            records.of_fit(fitted),
            lambda _: summaries.fit_report(fitted, f"Saved {options.output}"),
            fitted.notes + about_id(fitted.model),
        )
