"""Choosing the features for --thorough, which also uses dates, their cycles and free text."""

from collections.abc import Collection, Sequence

from knn_cli.dataset.dataset import Target
from knn_cli.dataset.derived import derived
from knn_cli.dataset.training.naming import possible_features
from knn_cli.dataset.training.roles import column_kinds
from knn_cli.features.cycles import CYCLES
from knn_cli.learn.giveaways import target_shown_by_filling
from knn_cli.options import Options
from knn_cli.table.names import Names
from knn_cli.table.table import Table

# The kinds of column that even --thorough leaves out, with the reasons. Readable dates are exempt.
_REASONS = {"id": "identifier", "empty": "empty", "date": "unreadable date"}
_LEAK = "whether it is filled gives the answer away"
# A cycle is used once the dates have gone round it about twice. Until then a season cannot be told
# from a trend, and last year's level would be learned as this year's season.
_MIN_DAYS = {"hour": 0, "weekday": 13, "month": 700, "dayofyear": 700}


def takes_every_column(options: Options) -> bool:
    return options.thorough and not (
        options.features or options.text or options.compared_coordinates
    )


def every_column(
    table: Table, options: Options, names: Names, unnamed: Collection[str]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return the names of the features, and the reason why each other column is left out.

    Both are empty if the table has no date or free text, since the usual features will then do.
    Dates must have been read as numbers of days. A date column that could not be is left out.
    """
    kinds = column_kinds(table, options, possible_features(options, names), unnamed)
    dates = [n for n, kind in kinds.items() if kind == "date" and table[n].numbers is not None]
    texts = [name for name, kind in kinds.items() if kind == "text"]
    if not dates and not texts:
        return (), {}
    leaks = _leaking_columns(table, [*dates, *texts], options)
    usable = [name for name, kind in kinds.items() if name in dates or kind not in _REASONS]
    features = [name for name in usable if name not in leaks]
    for date in dates:
        if date not in leaks:
            features += _useful_cycles(table, date, names)
    left_out = {
        name: _LEAK if name in leaks else _REASONS[kind]
        for name, kind in kinds.items()
        if name not in features
    }
    return tuple(features), left_out


def _useful_cycles(table: Table, date: str, names: Names) -> list[str]:
    """Return the date's cycles that vary, and that its range of days is long enough to show."""
    first, last = table[date].extremes
    cycles = (f"{date}.{cycle}" for cycle in CYCLES if last - first >= _MIN_DAYS[cycle])
    return [
        name
        for name in cycles
        if name not in names.position and derived(name, table[date], table.source).n_distinct > 1
    ]


def _leaking_columns(table: Table, names: Sequence[str], options: Options) -> list[str]:
    """Return the columns whose gaps give the target away.

    For example, a leaving date is filled only for the customers who left.
    """
    target = Target.of(table, str(options.target), options.task, options.case_sensitive)
    return [n for n in names if target_shown_by_filling(~table[n].missing, target.values)]
