"""Columns that are worked out from one of the file's: a date's cycles, and the time of --time."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from knn_cli.errors import KnnError, counted, quoted
from knn_cli.features.cycles import CYCLES, place_in_cycle
from knn_cli.options import Options, Validation
from knn_cli.table.column import MISSING, Column
from knn_cli.table.names import Names
from knn_cli.table.table import Table

# The column of the rows' times. No file has one of this name, since names lose their outer spaces.
TIME = " time"
# Given to --time, unless a column is called so.
NO_TIME = "none"

# Forward folds need a time to train on, and two to score.
_MIN_TIMES = 3
_MAX_UNDATED_SHARE = 0.1
# A year and its month, quarter or week: 2024-03, 2024Q1, 2024-W09.
_PERIOD = re.compile(r"(\d{4})[-/ ]?[MQW]?(\d\d?)", re.IGNORECASE)
_WHOLE_NUMBERS = list(map(str, range(367)))

# For each derived column, the file's column that it comes from.
Sources = Mapping[str, str]


def cycle_named(wanted: str, names: Names) -> str | None:
    """A name such as when.hour, in its column's own spelling."""
    column, _, cycle = wanted.strip().rpartition(".")
    if cycle.lower() not in CYCLES or (real := names.lookup(column)) is None:
        return None
    return f"{real}.{cycle.lower()}"


def cycle_sources(features: Iterable[str], names: Names) -> dict[str, str]:
    """Given real names."""
    return {name: name.rpartition(".")[0] for name in features if name not in names.position}


def names_in(table: Table) -> Names:
    """The columns that a user can name."""
    return Names(table.source, [name for name in table.columns if name != TIME])


def with_derived(table: Table, sources: Sources) -> Table:
    more = {name: derived(name, table[source], table.source) for name, source in sources.items()}
    return replace(table, columns=table.columns | more) if more else table


def derived(name: str, column: Column, file: str) -> Column:
    """It keeps the style of its source, in which that column of other files is then read."""
    if column.problem:
        raise KnnError(column.problem)
    return _times(column, file) if name == TIME else _cycle(name, column, file)


def _cycle(name: str, column: Column, file: str) -> Column:
    """By the clock as it is written, whatever its zone. As text, it is the whole hour or day."""
    cycle = name.rpartition(".")[2]
    if column.style.clock and cycle == "hour":
        days = column.floats / 86400
    elif column.is_date:
        days = column.floats if column.zones is None else column.floats + column.zones
    else:
        raise KnnError(
            f"{file}: {quoted(column.name)} does not hold dates such as 2024-12-31 23:00, so there "
            f"is no {quoted(name)}."
        )
    places = place_in_cycle(days, cycle)
    codes = np.nan_to_num(places, nan=MISSING).astype(np.int32)
    return Column(name, places, codes, _WHOLE_NUMBERS, style=column.style)


def _times(column: Column, file: str) -> Column:
    if column.numbers is not None:
        return Column(TIME, column.numbers, style=column.style)
    periods = [match for match in map(_PERIOD.fullmatch, column.values) if match]
    if not periods or len(periods) < len(column.values):
        raise KnnError(
            f"{file}: {quoted(column.name)} holds neither dates nor numbers, so --time cannot put "
            "the rows in order by it."
        )
    times = np.array([*(int(match[1]) * 100 + int(match[2]) for match in periods), np.nan])
    return Column(TIME, times.take(column.text_codes))


def time_column(table: Table, options: Options, validation: Validation) -> str | None:
    """The column to go forward along, given real names.

    By default it is the first date that is a feature, or whose cycles are, since a shuffled row
    would be predicted from the days on both sides of it.
    """
    if validation.time is not None:
        return validation.time if validation.time in table.columns else None
    if validation.group is not None or validation.no_shuffle:
        return None
    named = [name for name in options.features if name not in options.ignore]
    of_cycles = [source for name in named if (source := _date_of_cycle(name))]
    columns = (table[name] for name in [*named, *of_cycles] if name in table.columns)
    return next((column.name for column in columns if _can_order_rows(column)), None)


def _date_of_cycle(name: str) -> str | None:
    date, _, cycle = name.rpartition(".")
    return date if cycle in CYCLES else None


def _can_order_rows(column: Column) -> bool:
    """A row with no time is never scored, so a date that many rows lack cannot be the time."""
    if not column.is_date or column.numbers is None:
        return False
    return column.n_distinct >= _MIN_TIMES and bool(column.missing.mean() <= _MAX_UNDATED_SHARE)


def about_time(times: Column, name: str, features: Collection[str], file: str) -> list[str]:
    notes = []
    if name in features or name in map(_date_of_cycle, features):
        notes.append(
            f"Each scored row is predicted only from rows with an earlier {quoted(name)}, as in a "
            f"forecast. To hold rows out at random, add --time {NO_TIME}."
        )
    if n_missing := int(times.missing.sum()):
        notes.append(
            f"{file}: {counted(n_missing, 'row')} with no {quoted(name)} cannot be placed in "
            "time, and went to training."
        )
    return notes
