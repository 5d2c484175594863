"""Filling gaps, from a model that was fitted with its own gaps kept."""

from collections.abc import Sequence

import numpy as np

from knn_cli import progress
from knn_cli.arrays import TOLERANCE, Floats, Ints
from knn_cli.features.categories import Categories
from knn_cli.features.encoder import Encoded
from knn_cli.files.numbers import marked
from knn_cli.learn.imputation import ColumnToFill, Imputer
from knn_cli.model.model import Model
from knn_cli.table import Column, Table
from knn_cli.workers import run_all


def imputed_cells(
    model: Model, names: Sequence[str], queries: Encoded, table: Table, mark: str
) -> list[tuple[Ints, list[str]]]:
    """For each of these features: the rows whose gap could be filled, and the text for each.

    `table` is the queries' own, whose style the text follows, and `mark` is their file's.
    """
    stored, encodings = model.dataset.table, {f.name: f.encoding for f in model.encoder.features}
    categories = {
        name: Categories.of(stored[name], model.schema.case_sensitive)
        for name in names
        if encodings[name].reads == "text"
    }
    columns = [_to_fill(stored[name], categories.get(name), table[name]) for name in names]
    imputer = Imputer(model.geometry, model.encoded.rows, model.rule, model.search)

    def cells(each: tuple[str, ColumnToFill, Floats]) -> tuple[Ints, list[str]]:
        name, column, values = each
        if len(left := np.flatnonzero(column.is_gap & np.isnan(values))):
            values[left] = imputer.from_own_search(column, queries.rows.take(left))
        values = values.take(rows := np.flatnonzero(~np.isnan(values)))
        if name in categories:
            return rows, [categories[name].values[int(value)] for value in values.tolist()]
        if stored[name].is_whole:
            values = np.floor(values + 0.5 + TOLERANCE)
        own_mark = table[name].style.mark if marked(table[name].values) else None
        return rows, encodings[name].written(values, table[name], own_mark or mark)

    filled = imputer.from_one_search(columns, queries.rows)
    with progress.stage("Imputing", len(names)) as stage:
        return run_all(stage.counting(cells), zip(names, columns, filled))


def _to_fill(stored: Column, categories: Categories | None, own: Column) -> ColumnToFill:
    if categories is None:
        return ColumnToFill(stored.floats, None, ~stored.missing, own.missing)
    return ColumnToFill(categories.codes(stored), len(categories), ~stored.missing, own.missing)
