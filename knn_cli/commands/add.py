from contextlib import nullcontext
from typing import Annotated

from knn_cli.calls.call import Call, Without
from knn_cli.calls.groups import General, ModelInput, data_argument
from knn_cli.errors import counted
from knn_cli.files.read.input import Input
from knn_cli.flags import flag
from knn_cli.model.file.lock import locked
from knn_cli.options import Reading, Search
from knn_cli.plain_data import plain_data
lazy from knn_cli.calls.models import loaded
lazy from knn_cli.display import json_reports, summaries
lazy from knn_cli.tasks.add import add_rows


@plain_data
class Arguments:
    model: ModelInput = flag("", "The model to add to.", "MODEL", positional=True, required=True)
    data: Input = data_argument("A file of labelled rows, or - for standard input.")
    output: str | None = flag(
        None,
        "The file to save the new model in.",
        "NEW_MODEL",
        short="-o",
        shown_default="in place",
    )


def add(
    call: Call,
    arguments: Arguments,
    search: Annotated[Search, Without("cluster")],
    reading: Reading,
    general: Annotated[General, Without("output")],
) -> None:
    """Add labelled rows to a model.

    The model keeps its target and features. Everything else, such as the scaling, is learned
    again from the old and new rows together.

    Examples:
        knn add titanic.knn more.csv
        knn add titanic.knn more.csv -o larger.knn
    """
    # An `output` in a config is meant for another command, so only a typed -o moves the model.
    destination = arguments.output if "output" in call.typed else None
    if destination is None and isinstance(arguments.model, str):
        destination = arguments.model
    with (
        nullcontext() if destination is None else locked(destination),
        call.session(general, [arguments.data], destination, durable=True) as current,
    ):
        model = loaded(arguments.model, search)
        model, n_added, notes = add_rows(model, arguments.data, reading)
        current.save(model, current.files[0])
        title = f"Added {counted(n_added, 'row')} and saved {destination}"
        current.report(
            json_reports.of_fit(model) | {"added": n_added},
            lambda _: summaries.fit_report(model, title),
            notes,
        )
        current.result = model
