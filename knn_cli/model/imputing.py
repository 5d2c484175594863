"""Filling gaps with the values of nearby rows. The model must be fitted with `keeps_gaps`."""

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
    """Return an array for each named feature, with the value that fills each query's gap.

    A value is a number or a category's code. It is NaN where the query has no gap, or no donor.
    `table` holds the queries before encoding.
    """
    training = model.dataset.table
    columns = [_to_fill(training[name], _categories(model, name), table[name]) for name in names]
    imputer = Imputer(model.geometry, model.encoded.rows, model.rule, model.search)

    def fill_remaining(column_and_values: tuple[ColumnToFill, Floats]) -> Floats:
        column, values = column_and_values
        if len(unfilled := np.flatnonzero(column.is_gap & np.isnan(values))):
            values[unfilled] = imputer.from_own_search(column, queries.rows.take(unfilled))
        return values

    # One search serves all the columns. A column with gaps left over then gets a search of its own.
    filled = imputer.from_one_search(columns, queries.rows)
    with progress.stage("Imputing", len(names)) as stage:
        return run_all(stage.counting(fill_remaining), zip(columns, filled))


def imputed_cells(
    model: Model, names: Sequence[str], queries: Encoded, table: Table, mark: str
) -> list[tuple[Ints, list[str]]]:
    """Return, for each named feature, the rows whose gap could be filled and the text for each.

    The text follows the style of its column in `table`, which holds the queries. `mark` is the
    decimal mark of the queries' file, and is used for a column that shows none of its own.
    """
    encodings = {feature.name: feature.encoding for feature in model.encoder.features}

    def cells(name: str, values: Floats) -> tuple[Ints, list[str]]:
        rows = np.flatnonzero(~np.isnan(values))
        values = values.take(rows)
        if (categories := _categories(model, name)) is not None:
            return rows, [categories.values[int(value)] for value in values.tolist()]
        if model.dataset.table[name].is_whole:
            values = np.floor(values + 0.5 + TOLERANCE)
        column_mark = table[name].style.mark if marked(table[name].values) else None
        return rows, encodings[name].written(values, table[name], column_mark or mark)

    return list(map(cells, names, imputed_values(model, names, queries, table)))


def with_numbers_imputed(dataset: Dataset, search: Search) -> Dataset:
    """Return the dataset with each missing number filled from the nearest rows.

    Filling with the median could make a row that is unlike any real one, and an outlier near that
    row would then seem to have a close neighbour.
    """
    table = dataset.table
    names = [
        name
        for name, encoding in dataset.schema.features.items()
        if encoding.reads == "number" and table[name].missing.any()
    ]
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


def _to_fill(training: Column, categories: Categories | None, queries: Column) -> ColumnToFill:
    return ColumnToFill(
        values=training.floats if categories is None else categories.codes(training),
        n_classes=None if categories is None else len(categories),
        is_donor=~training.missing,
        is_gap=queries.missing,
    )
