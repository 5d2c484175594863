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
        "The file to look in. Without it, knn finds DATA's duplicates.",
        "OTHER",
        positional=True,
    )
    on: tuple[str, ...] = flag(
        (),
        "The columns to compare. b=c compares DATA's b with OTHER's c.",
        "A,B=C",
        many="commas",
        shown_default="coordinates, or else the shared columns",
    )
    same: tuple[str, ...] = flag(
        (), "Match only rows that agree in these columns.", "A,B", many="commas"
    )
    radius: float | None = flag(
        None, "Match only within this distance.", "R", non_negative, shown_default="0 in one file"
    )
    one_to_one: bool = flag(False, "Use each row of OTHER at most once, nearest pairs first.")
    keep: tuple[str, ...] = flag(
        (), "Copy only these columns of DATA to the output.", "A,B", many="commas"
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
    """Pair each row with the most similar row of another file, or find duplicates in one file.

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
        request = task.MatchRequest(
            data=arguments.data,
            other=arguments.other,
            on=arguments.on,
            same=arguments.same,
            radius=arguments.radius,
            one_to_one=arguments.one_to_one,
            keep=arguments.keep,
            show=arguments.show,
        )
        run = task.find_duplicates if arguments.other is None else task.join
        current.rows(lambda sink: run(request, reading, options, search, sink))
