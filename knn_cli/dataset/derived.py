"""Derived columns, which knn computes from a column of the file.

There are three kinds. A *cycle* is a part of a date that comes round again, such as `when.hour` or
`when.month`. `TIME` holds the numbers that put the rows in order for validating forward in time.
And each condition, such as `--same site`, has its column in the form that it needs.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from knn_cli.errors import KnnError, counted, quoted
from knn_cli.features.conditions import AMOUNT_PREFIX, SAME_PREFIX
from knn_cli.features.cycles import CYCLES, place_in_cycle
from knn_cli.options import Options, Validation
from knn_cli.table.column import MISSING, Column
from knn_cli.table.names import Names
from knn_cli.table.table import Table

# The name of the column of times. It cannot clash with a file's names, which lose outer spaces.
TIME = " time"
# `--time none` turns off validating forward in time, unless the file has a column of that name.
NO_TIME = "none"

# Validating forward needs three distinct times: one to train on, and two to score.
_MIN_TIMES = 3
_MAX_UNDATED_SHARE = 0.1
# A year and its month, quarter or week: 2024-03, 2024Q1, 2024-W09.
_PERIOD = re.compile(r"(\d{4})[-/ ]?[MQW]?(\d\d?)", re.IGNORECASE)
# The text of every value that a cycle can have, up to the last day of a leap year.
_WHOLE_NUMBERS = list(map(str, range(367)))

# Maps the name of each derived column to the name of the file's column that it comes from.
Sources = Mapping[str, str]


def cycle_named(wanted: str, names: Names) -> str | None:
    """Return the real name of a cycle, as when.hour for WHEN.Hour, or None if it is not one."""
    column, _, cycle = wanted.strip().rpartition(".")
    if cycle.lower() not in CYCLES or (real := names.lookup(column)) is None:
        return None
    return f"{real}.{cycle.lower()}"


def cycle_sources(features: Iterable[str], names: Names) -> dict[str, str]:
    """Map each cycle among the features to its date column.

    The features must have their real names, so that any that is not in the file is a cycle.
    """
    return {name: name.rpartition(".")[0] for name in features if name not in names.position}


def nameable_columns(table: Table) -> Names:
    """Return the names of the columns that a user can refer to, which knn's own are not."""
    return Names(table.source, [name for name in table.columns if not name.startswith(" ")])


def with_derived(table: Table, sources: Sources) -> Table:
    added = {name: derived(name, table[source], table.source) for name, source in sources.items()}
    return replace(table, columns=table.columns | added) if added else table


def derived(name: str, column: Column, file: str) -> Column:
    """Compute the derived column `name` from its source, `column`.

    The result keeps the source's style. A model may store only the derived column, and needs that
    style to read the source column of a query file.
    """
    if name.startswith(SAME_PREFIX):
        return replace(column.as_text(), problem=None)
    if column.problem:
        raise KnnError(column.problem)
    if name.startswith(AMOUNT_PREFIX):
        return column.as_numbers()
    return _times(column, file) if name == TIME else _cycle(name, column, file)


def _cycle(name: str, column: Column, file: str) -> Column:
    """Compute a cycle from the local time as written: 23:00+02:00 has the hour 23, not 21.

    The column also has a text form, for use as a category. That is rounded down to a whole number.
    """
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
    """Return numbers that put the rows in time order. A period such as 2024Q3 becomes 202403."""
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
    """Return the name of the column along which to validate forward in time, if there is one.

    Without --time, it is the column of --before, or else the first date that --features names, or
    else the first whose cycles it names. If such rows were shuffled, each would be predicted from
    the days on both sides of it, which no forecast can do. The options must have real names.
    """
    if validation.time is not None:
        return validation.time if validation.time in table.columns else None
    if validation.group is not None or validation.no_shuffle:
        return None
    if options.before is not None:
        return options.before
    named = [name for name in options.features if name not in options.ignore]
    cycle_dates = [date for name in named if (date := _date_of_cycle(name))]
    columns = (table[name] for name in [*named, *cycle_dates] if name in table.columns)
    return next((column.name for column in columns if _can_order_rows(column)), None)


def _date_of_cycle(name: str) -> str | None:
    date, _, cycle = name.rpartition(".")
    return date if cycle in CYCLES else None


def _can_order_rows(column: Column) -> bool:
    """Check that a column can be the default time.

    It must be a date with few gaps, because a row with no time is never scored.
    """
    if not column.is_date or column.numbers is None:
        return False
    return column.n_distinct >= _MIN_TIMES and bool(column.missing.mean() <= _MAX_UNDATED_SHARE)


def notes_on_time(times: Column, name: str, features: Collection[str], file: str) -> list[str]:
    """Return notes on what validating forward along the column `name` does to the rows."""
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
