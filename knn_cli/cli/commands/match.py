from typing import Annotated

from knn_cli.cli.call import Call, Only, Without
from knn_cli.cli.common import General, data_argument
from knn_cli.cli.session import session
from knn_cli.errors import UsageError
from knn_cli.flags import flag, non_negative
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
lazy from knn_cli.tasks import match as task


@plain_data
class Arguments:
    data: str = data_argument("The rows to match, or - for standard input.")
    other: str | None = flag(
        None,
        "The rows to look in. Without it, DATA's duplicates are found.",
        "OTHER",
        positional=True,
    )
    on: tuple[str, ...] = flag(
        (),
        "The columns to compare; b=c pairs DATA's b with OTHER's c.",
        "A,B=C",
        many="commas",
        shown_default="coordinates, or else the shared columns",
    )
    same: tuple[str, ...] = flag((), "Match only rows that agree on these.", "A,B", many="commas")
    radius: float | None = flag(
        None, "Match only within this distance.", "R", non_negative, shown_default="0 in one file"
    )
    one_to_one: bool = flag(False, "Use each row of OTHER once, nearest pairs first.")
    keep: tuple[str, ...] = flag(
        (), "Pass only these columns of DATA through.", "A,B", many="commas"
    )
    show: tuple[str, ...] = flag((), "Add only these columns of OTHER.", "A,B", many="commas")


def match(
    call: Call,
    arguments: Arguments,
    options: Annotated[Options, Only("ignore", "id", "categorical", "case_sensitive")],
    search: Search,
    reading: Reading,
    general: Annotated[General, Without("json")],
) -> None:
    """Join two files by nearness, or find the duplicates in one.

    Places are compared in kilometres, text by its spelling, and numbers after scaling.

    Examples:
        knn match customers.csv stores.csv --same state --radius 50
        knn match orders.csv suppliers.csv --on name=company,address
        knn match contacts.csv --on name,address --radius 0.2
    """
    if arguments.other is None:
        arguments = call.dropping(
            arguments, dict.fromkeys(("show", "one_to_one"), "it needs two files")
        )
    elif arguments.data == arguments.other == "-":
        raise UsageError("Only one of the two files can be standard input.")
    if arguments.on:
        options = call.dropping(options, {"ignore": "--on names the columns"})
    with session(general, [arguments.data, arguments.other], writes_rows=True) as current:
        request = task.MatchRequest(arguments.on, arguments.same, arguments.radius, arguments.keep)
        data, other, shared = arguments.data, arguments.other, (reading, options, search)
        if other is None:
            current.rows(lambda sink: task.find_duplicates(data, request, *shared, sink))
        else:
            how = arguments.show, arguments.one_to_one, reading, options, search
            current.rows(lambda sink: task.join((data, other), request, *how, sink))
