"""Turning --same, --within and --before into conditions on a file's columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.dataset.coordinates import coordinates_for_within
from knn_cli.errors import KnnError, UsageError, counted, listed, quoted
from knn_cli.features.conditions import Condition
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.options import Comparables
from knn_cli.table.column import Column, Style
from knn_cli.table.names import Names
from knn_cli.table.table import Table
from knn_cli.within import KILOMETRES, SECONDS, Within


def conditions_with_real_names[O: Comparables](options: O, names: Names) -> O:
    """Return the options with the real name of each column that a condition needs.

    If --within has a distance, --lat and --lon are filled in.
    """
    limits = [
        replace(limit, column=limit.column and names.find(limit.column, "--within"))
        for limit in options.limits
    ]
    columns = [limit.column for limit in limits]
    if twice := [name for name in columns if columns.count(name) > 1]:
        raise UsageError(
            f"--within gives {quoted(twice[0]) if twice[0] else 'the distance'} two limits."
        )
    if options.limits_distance:
        lat, lon = coordinates_for_within(names, options.lat, options.lon)
        options = replace(options, lat=lat, lon=lon)
    options = replace(
        options,
        same=names.find_all(options.same, "--same", [options.target]),
        within=tuple(map(str, limits)),
        before=options.before and names.find(options.before, "--before"),
    )
    if options.before in options.same:
        raise UsageError(
            f"No row can be both the --same and --before in {quoted(options.before)}. Drop one."
        )
    if options.target in (*options.same, *measured_columns(options)):
        raise UsageError(
            f"{quoted(options.target)} is the target, so it cannot choose the neighbours: it "
            "is unknown when you predict."
        )
    return options


def measured_columns(options: Comparables) -> list[str]:
    """Return the columns that the conditions need as numbers or dates."""
    place = [options.lat, options.lon] if options.limits_distance else []
    return list(filter(None, [*(limit.column for limit in options.limits), *place, options.before]))


def conditions_of(options: Comparables, table: Table) -> tuple[Condition, ...]:
    """Return the conditions on a table that has their columns. The options must have real names."""
    conditions = [Condition("same", name) for name in options.same]
    for limit in options.limits:
        if limit.column:
            column = _measure(table, limit.column, "--within")
            amount = limit.amount * _size_of_unit(limit, column)
            conditions.append(
                Condition("within", limit.column, amount, limit.typed_amount, column.is_date)
            )
        else:
            kilometres = limit.amount * KILOMETRES[limit.unit.lower()]
            lat, lon = str(options.lat), str(options.lon)
            for name in lat, lon:
                _measure(table, name, f"--within {limit}")
            conditions.append(Condition("latitude", lat, kilometres, limit.typed_amount))
            conditions.append(Condition("longitude", lon, kilometres, limit.typed_amount))
    if options.before is not None:
        is_date = _measure(table, options.before, "--before").is_date
        conditions.append(Condition("before", options.before, is_date=is_date))
    return tuple(conditions)


def _measure(table: Table, name: str, flag: str) -> Column:
    """Return a column, after checking that it holds numbers or dates."""
    column = table[name]
    if column.problem:
        raise KnnError(column.problem)
    if column.numbers is None:
        raise UsageError(
            f"{flag} needs numbers or dates, which {quoted(name)} in {table.source} does not hold. "
            "To ask for an equal value, use --same."
        )
    return column


def _size_of_unit(limit: Within, column: Column) -> float:
    """Return the typed unit's size in the column's numbers: days for a date, seconds for a time."""
    name = quoted(limit.column)
    if column.is_date or column.style.clock:
        if limit.unit.lower() in SECONDS:
            return SECONDS[limit.unit.lower()] / (SECONDS["d"] if column.is_date else 1)
        if limit.unit or limit.amount:
            raise UsageError(
                f"--within {limit}: {name} holds times, so give the amount in {listed(SECONDS)}, "
                f"as in {limit.column}=10min or {limit.column}=180d."
            )
    elif limit.unit not in ("", column.style.unit):
        raise UsageError(
            f"--within {limit}: {name} holds plain numbers, so give the amount in the column's "
            f"own unit, with no {quoted(limit.unit)}."
        )
    return 1.0


def notes_on_gaps(conditions: Sequence[Condition], training: Table) -> list[str]:
    """Return a note on the training rows that have a gap in a condition's column."""
    gaps = {each.column: training[each.stored_name].missing for each in conditions}
    gaps = {name: is_gap for name, is_gap in gaps.items() if is_gap.any()}
    if not gaps:
        return []
    n_rows = int(np.logical_or.reduce(list(gaps.values())).sum())
    lack = " or ".join(map(quoted, gaps))
    if n_rows == len(training):
        raise KnnError(f"{training.source}: every row lacks {lack}, so none can be a neighbour.")
    return [f"{training.source}: {counted(n_rows, 'row')} with no {lack} cannot be a neighbour."]


def stored_sources(conditions: Sequence[Condition]) -> dict[str, str]:
    """Map the name under which each condition's column is stored to its name in the file."""
    return {condition.stored_name: condition.column for condition in conditions}


def request_for(
    condition: Condition, training: Style, other: ColumnRequest | None
) -> ColumnRequest:
    """Say how to read a condition's column in a file of queries.

    `other` is any request for the same column, as when it is a feature too.
    """
    if condition.kind == "same":
        return replace(other, keep_text=True) if other else ColumnRequest("text", training=training)
    if other is not None and other.kind not in ("text", "flag"):
        return other
    return ColumnRequest("date" if condition.is_date else "number", other is not None, training)
