"""The features of --thorough: the usual ones, and dates, their cycles and free text too."""

from collections.abc import Collection
from dataclasses import replace

from knn_cli.dataset.derived import derived
from knn_cli.dataset.naming import possible_features
from knn_cli.dataset.roles import column_kinds
from knn_cli.files.dates import CYCLES
from knn_cli.options import Options
from knn_cli.table import Names, Table

_REASONS = {"id": "identifier", "empty": "empty", "date": "unreadable date"}
# A yearly cycle that has not come round again only repeats the count of days.
_LEAST_DAYS = {"hour": 0, "weekday": 7, "month": 400, "dayofyear": 400}


def takes_every_column(options: Options) -> bool:
    return options.thorough and not (options.features or options.text or options.lat or options.lon)


def with_every_column(
    table: Table, options: Options, names: Names, unnamed: Collection[str]
) -> tuple[Options, dict[str, str]]:
    """The options with those features named, and the reason for each column that is not.

    The table's dates must have been read in days. One that could not be is left out.
    """
    kinds = column_kinds(table, options, possible_features(options, names), unnamed)
    dates = [n for n, kind in kinds.items() if kind == "date" and table[n].numbers is not None]
    if not dates and "text" not in kinds.values():
        return options, {}
    features = [n for n, kind in kinds.items() if n in dates or kind not in _REASONS]
    for name in dates:
        first, last = table[name].extremes
        cycles = (f"{name}.{each}" for each in CYCLES if last - first >= _LEAST_DAYS[each])
        features += [
            cycle
            for cycle in cycles
            if cycle not in names.position
            and derived(cycle, table[name], table.source).n_distinct > 1
        ]
    left_out = {name: _REASONS[kind] for name, kind in kinds.items() if name not in features}
    return replace(options, features=tuple(features)), left_out
