"""The features of --thorough: the usual ones, and dates, their cycles and free text too."""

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

_REASONS = {"id": "identifier", "empty": "empty", "date": "unreadable date"}
_LEAK = "whether it is filled gives the answer away"
# A cycle is used once the dates have gone round it about twice. Until then a season cannot be told
# from a trend, and last year's level would be learned as this year's season.
_MIN_DAYS = {"hour": 0, "weekday": 13, "month": 700, "dayofyear": 700}


def takes_every_column(options: Options) -> bool:
    return options.thorough and not (options.features or options.text or options.lat or options.lon)


def every_column(
    table: Table, options: Options, names: Names, unnamed: Collection[str]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return the features, or none if the usual ones will do, and why other columns are left out.

    The table's dates must have been read in days. One that could not be is left out.
    """
    kinds = column_kinds(table, options, possible_features(options, names), unnamed)
    dates = [n for n, kind in kinds.items() if kind == "date" and table[n].numbers is not None]
    if not dates and "text" not in kinds.values():
        return (), {}
    texts = [name for name, kind in kinds.items() if kind == "text"]
    leaks = _filled_by_target(table, [*dates, *texts], options)
    features = [n for n, kind in kinds.items() if n in dates or kind not in _REASONS]
    features = [name for name in features if name not in leaks]
    for name in (name for name in dates if name not in leaks):
        first, last = table[name].extremes
        cycles = (f"{name}.{each}" for each in CYCLES if last - first >= _MIN_DAYS[each])
        features += [
            cycle
            for cycle in cycles
            if cycle not in names.position
            and derived(cycle, table[name], table.source).n_distinct > 1
        ]
    left_out = {
        name: _LEAK if name in leaks else _REASONS[kind]
        for name, kind in kinds.items()
        if name not in features
    }
    return tuple(features), left_out


def _filled_by_target(table: Table, names: Sequence[str], options: Options) -> list[str]:
    """The columns that are filled only for one value of the target, as a leaving date is."""
    target = Target.of(table, str(options.target), options.task, options.case_sensitive)
    return [n for n in names if target_shown_by_filling(~table[n].missing, target.values)]
