from typing import Annotated

from knn_cli.calls.call import Call, Without
from knn_cli.calls.groups import General, data_argument
from knn_cli.calls.unused import drop_unused_options
from knn_cli.files.read.input import Input
from knn_cli.flags import flag
from knn_cli.options import Options, Reading, Search, Validation
from knn_cli.plain_data import plain_data
lazy from knn_cli.display import json_reports, summaries
lazy from knn_cli.model.notes import about_saving
lazy from knn_cli.tasks.fit import fit_file


@plain_data
class Arguments:
    data: Input = data_argument("The training file, or - for standard input.")
    output: str | None = flag(
        None,
        "The file to save the model in, such as model.knn.",
        "MODEL",
        short="-o",
        required=True,
    )


def fit(
    call: Call,
    arguments: Arguments,
    options: Options,
    validation: Annotated[Validation, Without("folds")],
    search: Annotated[Search, Without("cluster")],
    reading: Reading,
    general: Annotated[General, Without("output")],
) -> None:
    """Fit a model and save it.

    The model file holds the training rows' features and target, so share it only as you would
    share the data.

    Examples:
        knn fit train.csv --target survived -k 11 -o titanic.knn
        knn fit train.csv --target survived --thorough -o best.knn
        knn fit train.csv --config best.yaml -o titanic.knn
    """
    with call.session(general, [arguments.data], arguments.output, durable=True) as current:
        options = drop_unused_options(call, options)
        model, notes = fit_file(arguments.data, reading, options, validation, search)
        current.save(model, current.files[0])
        current.report(
            json_reports.of_fit(model),
            lambda _: summaries.fit_report(model, f"Saved {arguments.output}"),
            notes + about_saving(model),
        )
        current.result = model
