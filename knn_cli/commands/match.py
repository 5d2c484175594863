from typing import Annotated

from knn_cli.calls.call import Call, Only, Without
from knn_cli.calls.groups import General, data_argument
from knn_cli.errors import UsageError
from knn_cli.files.read.input import Input
from knn_cli.flags import flag, non_negative, number, whole
from knn_cli.options import CONDITIONS, Options, Reading, Search
from knn_cli.plain_data import plain_data
lazy from knn_cli.tasks.match.duplicates import find_duplicates
lazy from knn_cli.tasks.match.join import join
lazy from knn_cli.tasks.match.request import MatchRequest

_OPTIONS = Only("ignore", "id", "categorical", "lat", "lon", "case_sensitive", *CONDITIONS)


@plain_data
class Arguments:
    data: Input = data_argument("The rows to match, or - for standard input.")
    other: Input | None = flag(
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
    threshold: float | None = flag(
        None,
        "The lowest score that counts as a match of text. Higher is stricter.",
        "SCORE",
        number("from 0 to 1", lambda value: 0 <= value <= 1),
        shown_default="0.5; never from a config",
        is_only_typed=True,
    )
    radius: float | None = flag(
        None, "Match whatever lies within this distance, with no score.", "R", non_negative
    )
    k: int | None = flag(
        None, "List up to N rows of OTHER for each row.", "N", whole(1), is_only_typed=True
    )
    one_to_one: bool = flag(False, "Use each row of OTHER at most once, best pairs first.")
    merge: bool = flag(False, "Write one row for each group of duplicates.")
    keep: tuple[str, ...] = flag(
        (), "Copy only these columns of DATA to the output.", "A,B", many="commas"
    )
    show: tuple[str, ...] = flag((), "Add only these columns of OTHER.", "A,B", many="commas")


def match(
    call: Call,
    arguments: Arguments,
    options: Annotated[Options, _OPTIONS],
    search: Search,
    reading: Reading,
    general: Annotated[General, Without("json")],
) -> None:
    """Find each row's partner in another file, or find the duplicates in one file.

    Where names or other text are compared, knn decides which rows are the same thing. Places,
    numbers and categories alone get their nearest row.

    Examples:
        knn match orders.csv suppliers.csv --on name=company,address
        knn match contacts.csv --merge -o clean.csv
        knn match customers.csv stores.csv --same state --radius 50
        knn match treated.csv controls.csv --on age,income --within age=2 --one-to-one -k 2
    """
    if arguments.radius is not None:
        if arguments.threshold is not None and "radius" not in call.typed:
            arguments = call.dropping(arguments, {"radius": ""})
        else:
            arguments = call.dropping(arguments, {"threshold": "--radius decides by distance"})
    if arguments.other is not None:
        arguments = call.dropping(arguments, {"merge": "it needs a single file"})
    if arguments.other is None:
        arguments = call.dropping(
            arguments, dict.fromkeys(("show", "one_to_one", "k"), "it needs two files")
        )
        reason = (
            "each of two duplicates is the other's, so one cannot have to come first. Try --within"
        )
        options = call.dropping(options, {"before": reason})
    elif arguments.data == arguments.other == "-":
        raise UsageError("Only one of the two files can be standard input.")
    if not options.limits_distance:
        reason = (
            "it names the coordinates for a distance in --within. --on chooses what is compared"
        )
        options = call.dropping(options, dict.fromkeys(("lat", "lon"), reason))
    if arguments.on:
        options = call.dropping(options, {"ignore": "--on names the columns"})
    with call.session(general, [arguments.data, arguments.other], writes_rows=True) as current:
        request = MatchRequest(
            data=arguments.data,
            other=arguments.other,
            on=arguments.on,
            radius=arguments.radius,
            threshold=arguments.threshold,
            k=arguments.k,
            one_to_one=arguments.one_to_one,
            merge=arguments.merge,
            keep=arguments.keep,
            show=arguments.show,
        )
        run = find_duplicates if arguments.other is None else join
        current.end_rows(run(request, reading, options, search, current.sink))
