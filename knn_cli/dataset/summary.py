"""What `inspect` shows of a table: each column in brief, and some rows to plot."""

from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Array, Floats, spaced
from knn_cli.dataset.dataset import Target, rows_with_target
from knn_cli.dataset.schema import Schema
from knn_cli.dataset.training.roles import Roles
from knn_cli.errors import KnnError
from knn_cli.features.categories import Categories
from knn_cli.features.kinds import Kind, kind_of
from knn_cli.options import Options
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Column
from knn_cli.table.table import Table

_N_COMMONEST = 3
_MAX_PLOTTED_COLUMNS = 6
_MAX_DOTS = 3000


@plain_data
class ColumnSummary:
    name: str
    kind: Kind
    missing: int
    distinct: int
    used: bool
    reason: str | None  # Why it is not used.
    range: tuple[float, float] | None
    commonest: dict[str, int]  # The commonest values, each with its number of rows.
    unit: str | None
    length: int | None  # How many numbers a cell holds, if the column is a vector.
    problem: str | None  # A message that names the first unreadable cell, and the remedy.


@plain_data
class Scatter:
    columns: dict[str, Floats]
    target_name: str | None
    target: Array | None  # Each row's amount, or its label's position in `labels`.
    labels: Sequence[str] | None
    notes: list[str]


def rows_by_label(column: Column, case_sensitive: bool) -> dict[str, int]:
    labels = Categories.of(column, case_sensitive)
    codes = labels.codes(column)
    return dict(zip(labels.values, np.bincount(codes[codes >= 0]).tolist()))


def summary_of(column: Column, roles: Roles, unnamed: bool, options: Options) -> ColumnSummary:
    kind = roles.kinds.get(column.name) or kind_of(column, unnamed, options.case_sensitive)
    if column.name == options.id:
        kind = "id"
    extremes, counts, n_distinct = None, {}, column.n_distinct
    if kind == "category" and column.codes is not None:
        counts = rows_by_label(column, options.case_sensitive)
        n_distinct = len(counts)
    elif column.numbers is not None and kind in ("number", "cycle", "id"):
        extremes = column.extremes
    elif kind not in ("empty", "vector") and column.codes is not None:
        places = np.argsort(-column.counts, kind="stable")[:_N_COMMONEST].tolist()
        counts = {column.values[place]: int(column.counts[place]) for place in places}
    is_used = column.name in roles.features
    return ColumnSummary(
        name=column.name,
        kind=kind,
        missing=int(column.missing.sum()),
        distinct=n_distinct,
        used=is_used,
        reason=None if is_used else roles.left_out.get(column.name, kind),
        range=extremes,
        commonest=dict(sorted(counts.items(), key=lambda pair: -pair[1])[:_N_COMMONEST]),
        unit=column.style.unit or None,
        length=column.style.length or None,
        problem=column.problem,
    )


def scatter_of(table: Table, names: Sequence[str], options: Options | Schema) -> Scatter:
    """Return the data for a scatter plot of the numeric columns among `names`."""
    numeric = [name for name in names if table[name].numbers is not None]
    if not numeric:
        raise KnnError(f"{table.source} has no numeric feature to plot.")
    table, notes = rows_with_target(table, options.target)
    if len(numeric) > _MAX_PLOTTED_COLUMNS:
        notes.append(
            f"The plot shows the first {_MAX_PLOTTED_COLUMNS} numbers; --features picks others."
        )
    if len(table) > _MAX_DOTS:
        notes.append(f"The plot shows {_MAX_DOTS:,} of the {len(table):,} rows.")
    rows = spaced(len(table), _MAX_DOTS)
    columns = {name: table[name].floats.take(rows) for name in numeric[:_MAX_PLOTTED_COLUMNS]}
    if options.target is None:
        return Scatter(columns, None, None, None, notes)
    target = Target.of(table, options.target, options.task, options.case_sensitive)
    labels = None if target.labels is None else target.labels.values
    return Scatter(columns, options.target, target.values.take(rows), labels, notes)
