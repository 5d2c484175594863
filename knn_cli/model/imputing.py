"""Filling gaps with the values of nearby rows. The model must be fitted with `keeps_gaps`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints
from knn_cli.dataset.dataset import Dataset
from knn_cli.features.categories import Categories
from knn_cli.features.encoder import Encoded
from knn_cli.files.values.numbers import marked
from knn_cli.learn.imputing.adjusted import AdjustedColumn
from knn_cli.learn.imputing.donors import ColumnToFill, Imputer
from knn_cli.learn.imputing.trend import Covariance
from knn_cli.learn.sampling import content_order, draws_for
from knn_cli.model.fit import fit
from knn_cli.model.model import Model
from knn_cli.options import DEFAULT_K, Search
from knn_cli.plain_data import plain_data
from knn_cli.runtime import progress
from knn_cli.runtime.workers import run_all, serial_blas
from knn_cli.search.points import Points
from knn_cli.spec import Spec
from knn_cli.table.column import Column
from knn_cli.table.table import Table

# The error is measured on up to this many known cells of a column. The textbook method needs them
# only for its report, so it takes them only in the first few columns.
_KNOWN_CELLS, MAX_REPORTED = 300, 30


@plain_data
class Method:
    thorough: bool = False
    draws: bool = False  # Whether a gap takes the value of one donor, drawn at random.


@plain_data
class Errors:
    """The errors on some known cells: RMSE for a number, and the share wrong for a category."""

    own: float
    baseline: float  # That of filling with the mean or the mode.
    is_category: bool


@plain_data
class Fills:
    """What fills the gaps of one feature."""

    values: Floats  # A number or a code for each query. It is NaN if there is no gap, or no donor.
    errors: Errors | None = None


def textbook_fills(
    model: Model, names: Sequence[str], queries: Encoded, table: Table
) -> list[Floats]:
    """Return each named feature's `Fills.values`. `table` holds the queries before encoding."""
    columns, imputer = [_to_fill(model, name, table) for name in names], _imputer(model)

    def fill_remaining(column_and_values: tuple[ColumnToFill, Floats]) -> Floats:
        column, values = column_and_values
        if len(unfilled := np.flatnonzero(column.is_gap & np.isnan(values))):
            values[unfilled] = imputer.from_own_search(column, queries.rows.take(unfilled))
        return values

    # One search serves all the columns. A column with gaps left over then gets a search of its own.
    filled = imputer.from_one_search(columns, queries.rows)
    with progress.stage("Imputing", len(names)) as stage:
        return run_all(stage.counting(fill_remaining), zip(columns, filled))


class Filler:
    """Fills some queries' gaps by any method, and measures that method on known cells.

    Unless the method is the textbook's, the model's rows must be in a seeded order that depends
    only on their contents, because that order breaks ties.
    """

    def __init__(
        self, model: Model, names: Sequence[str], queries: Encoded, table: Table, method: Method
    ) -> None:
        self._names = names
        self._model, self._queries, self._table, self._method = model, queries, table, method
        self._shuffled = model.dataset.shuffled(model.spec.seed)
        if method.draws:
            contents = [column.content() for column in table.columns.values()]
            self._query_order = content_order(contents)

    def fills(self) -> list[Fills]:
        """Return the fills of each named feature."""
        model, names = self._model, self._names
        fill: Callable[[str], Fills] = self._from_donors
        with serial_blas():
            if self._method.thorough and names:
                fill = partial(self._adjusted, Covariance(model.geometry, model.encoded.rows))
            elif not self._method.draws:
                values = textbook_fills(model, names, self._queries, self._table)
                return list(map(Fills, values, run_all(self._errors_of_donors, names)))
            with progress.stage("Imputing", len(names)) as stage:
                return run_all(stage.counting(fill), names)

    def _from_donors(self, name: str) -> Fills:
        column = _to_fill(self._model, name, self._table)
        values = self._in_gaps(
            name,
            column,
            lambda rows, draws: _imputer(self._model).from_own_search(column, rows, None, draws),
        )
        return Fills(values, self._errors_of_donors(name))

    def _errors_of_donors(self, name: str) -> Errors | None:
        if name not in self._names[:MAX_REPORTED]:
            return None
        model, column = self._model, _to_fill(self._model, name, self._table)
        known = self._known_rows(column)
        queries = model.encoder.encode(model.dataset.table.take(known).with_gaps_in(name)).rows
        draws = self._draws(np.arange(len(known)), name)
        estimates = _imputer(model).from_own_search(column, queries, known, draws)
        return self._errors(name, column, known, estimates)

    def _adjusted(self, covariance: Covariance, name: str) -> Fills:
        model, column = self._model, _to_fill(self._model, name, self._table)
        known = self._known_rows(column)
        adjusted = AdjustedColumn(covariance, model.geometry, model.search, column, known)
        estimates = adjusted.known_estimates(self._draws(np.arange(len(known)), name))
        errors = self._errors(name, column, known, estimates)
        may_use_baseline = not (self._method.draws or model.schema.conditions)
        if errors and errors.own >= errors.baseline and may_use_baseline:
            values = np.where(column.is_gap, _baseline(column), np.nan)
            return Fills(values, replace(errors, own=errors.baseline))
        return Fills(self._in_gaps(name, column, adjusted.estimates), errors)

    def _in_gaps(
        self, name: str, column: ColumnToFill, estimate: Callable[[Points, Floats | None], Floats]
    ) -> Floats:
        values, gaps = np.full(len(self._table), np.nan), np.flatnonzero(column.is_gap)
        draws = self._draws(self._query_order, name) if self._method.draws else None
        values[gaps] = estimate(
            self._queries.rows.take(gaps), None if draws is None else draws[gaps]
        )
        return values

    def _draws(self, order: Ints, name: str) -> Floats | None:
        return draws_for(order, self._model.spec.seed, name) if self._method.draws else None

    def _known_rows(self, column: ColumnToFill) -> Ints:
        return self._shuffled[column.is_donor.take(self._shuffled)][:_KNOWN_CELLS]

    def _errors(
        self, name: str, column: ColumnToFill, known: Ints, estimates: Floats
    ) -> Errors | None:
        if not (is_filled := ~np.isnan(estimates)).any():
            return None
        truth, is_category = column.values[known[is_filled]], column.n_classes is not None

        def error_of(filled: Floats) -> float:
            if is_category:
                return float((filled != truth).mean())
            return math.sqrt(np.square(as_written(self._model, name, filled) - truth).mean())

        return Errors(
            error_of(estimates[is_filled]), error_of(np.array(_baseline(column))), is_category
        )


def _baseline(column: ColumnToFill) -> float:
    """Return the donors' mean, or their commonest code."""
    values = column.values[column.is_donor]
    if column.n_classes is None:
        return float(np.sort(values).mean())
    return float(np.bincount(values).argmax())


def as_written(model: Model, name: str, numbers: Floats) -> Floats:
    """Round fills for a column of whole numbers, with halves going up."""
    return np.floor(numbers + 0.5 + TOLERANCE) if model.dataset.table[name].is_whole else numbers


def filled_cells(
    model: Model, name: str, values: Floats, column: Column, mark: str
) -> tuple[Ints, list[str]]:
    """Return the rows whose gap could be filled, and the text for each.

    The text follows the style of the queries' `column`. `mark` is the decimal mark of their file,
    and is used if the column shows none of its own.
    """
    rows = np.flatnonzero(~np.isnan(values))
    values = values.take(rows)
    if (categories := _categories(model, name)) is not None:
        return rows, [categories.values[int(value)] for value in values.tolist()]
    encoding = next(feature.encoding for feature in model.encoder.features if feature.name == name)
    column_mark = column.style.mark if marked(column.values) else None
    return rows, encoding.written(as_written(model, name, values), column, column_mark or mark)


def _imputer(model: Model) -> Imputer:
    return Imputer(model.geometry, model.encoded.rows, model.rule, model.search)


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
        for name, new in zip(names, textbook_fills(model, names, model.encoded, table))
    }
    return replace(dataset, table=replace(table, columns=table.columns | filled))


def _categories(model: Model, name: str) -> Categories | None:
    if model.schema.features[name].reads != "text":
        return None
    return Categories.of(model.dataset.table[name], model.schema.case_sensitive)


def _to_fill(model: Model, name: str, queries: Table) -> ColumnToFill:
    training, categories = model.dataset.table[name], _categories(model, name)
    return ColumnToFill(
        feature=[feature.name for feature in model.encoder.in_search_order].index(name),
        values=training.floats if categories is None else categories.codes(training),
        n_classes=None if categories is None else len(categories),
        is_donor=~training.missing,
        is_gap=queries[name].missing,
    )
