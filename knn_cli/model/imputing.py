"""Filling gaps, from a model that was fitted with its own gaps kept."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints
from knn_cli.dataset.dataset import Dataset
from knn_cli.features.categories import Categories
from knn_cli.features.encoder import Encoded
from knn_cli.files.values.numbers import marked
from knn_cli.learn.imputation import ColumnToFill, Imputer
from knn_cli.model.fit import fit
from knn_cli.model.model import Model
from knn_cli.options import DEFAULT_K, Search
from knn_cli.runtime import progress
from knn_cli.runtime.workers import run_all
from knn_cli.spec import Spec
from knn_cli.table.column import Column
from knn_cli.table.table import Table


def imputed_values(
    model: Model, names: Sequence[str], queries: Encoded, table: Table
) -> list[Floats]:
    """For each of these features, a value for each query's gap: a number, or a category's code.

    It is NaN where the cell is filled already, or has no donor.
    """
    stored = model.dataset.table
    columns = [_to_fill(stored[name], _categories(model, name), table[name]) for name in names]
    imputer = Imputer(model.geometry, model.encoded.rows, model.rule, model.search)

    def completed(each: tuple[ColumnToFill, Floats]) -> Floats:
        column, values = each
        if len(left := np.flatnonzero(column.is_gap & np.isnan(values))):
            values[left] = imputer.from_own_search(column, queries.rows.take(left))
        return values

    filled = imputer.from_one_search(columns, queries.rows)
    with progress.stage("Imputing", len(names)) as stage:
        return run_all(stage.counting(completed), zip(columns, filled))


def imputed_cells(
    model: Model, names: Sequence[str], queries: Encoded, table: Table, mark: str
) -> list[tuple[Ints, list[str]]]:
    """For each of these features: the rows whose gap could be filled, and the text for each.

    `table` is the queries' own, whose style the text follows, and `mark` is their file's.
    """
    encodings = {feature.name: feature.encoding for feature in model.encoder.features}

    def cells(name: str, values: Floats) -> tuple[Ints, list[str]]:
        values = values.take(rows := np.flatnonzero(~np.isnan(values)))
        if (categories := _categories(model, name)) is not None:
            return rows, [categories.values[int(value)] for value in values.tolist()]
        if model.dataset.table[name].is_whole:
            values = np.floor(values + 0.5 + TOLERANCE)
        own_mark = table[name].style.mark if marked(table[name].values) else None
        return rows, encodings[name].written(values, table[name], own_mark or mark)

    return list(map(cells, names, imputed_values(model, names, queries, table)))


def with_numbers_imputed(dataset: Dataset, search: Search) -> Dataset:
    """Fill each missing number from the nearest rows.

    The median would make a row that nothing real is like, and strange rows could hide beside it.
    """
    table, features = dataset.table, dataset.schema.features
    names = [n for n, each in features.items() if each.reads == "number" and table[n].missing.any()]
    if not names:
        return dataset
    spec = Spec("euclidean", "standard", k=min(DEFAULT_K, len(dataset)))
    model = fit(dataset, spec, replace(search, algorithm="auto"), keeps_gaps=True)
    filled = {
        name: replace(table[name], numbers=np.where(table[name].missing, new, table[name].floats))
        for name, new in zip(names, imputed_values(model, names, model.encoded, table))
    }
    return replace(dataset, table=replace(table, columns=table.columns | filled))


def _categories(model: Model, name: str) -> Categories | None:
    if model.schema.features[name].reads != "text":
        return None
    return Categories.of(model.dataset.table[name], model.schema.case_sensitive)


def _to_fill(stored: Column, categories: Categories | None, own: Column) -> ColumnToFill:
    if categories is None:
        return ColumnToFill(stored.floats, None, ~stored.missing, own.missing)
    return ColumnToFill(categories.codes(stored), len(categories), ~stored.missing, own.missing)
