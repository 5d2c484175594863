"""Encodes a number. A gap takes the training median, and the column is scaled."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from knn_cli.features import scaling
from knn_cli.features.encoding import ColumnFacts, EncodedColumn, Encoding, Fitting
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Column
from knn_cli.table.table import Table
from knn_cli.wording import plain_number


@plain_data
class Number(Encoding):
    name, priority = "number", 1

    fill: float = 0.0  # The training median, which takes the place of a gap.
    center: float = 0.0
    spread: float = 1.0  # It is 0 for a constant column, which then adds nothing to a distance.
    # Rank scaling maps each of the `knots` to its entry in `ranks`, and interpolates between them.
    knots: Sequence[float] = ()
    ranks: Sequence[float] = ()

    @classmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        column = facts.column
        is_numbered_id = facts.kind == "id" and (column.numbers is not None or column.problem)
        return facts.kind == "number" or (facts.is_named and bool(is_numbered_id))

    @classmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self:
        ordered = table[name].sorted_numbers()
        if not len(ordered):  # A fold may hold none of a sparse column's values.
            return cls(spread=0.0)
        scaling.check_size(table, name)
        fill = scaling.quantile(ordered, 0.5)
        # The scale is measured on the column as it will be searched, with its gaps filled.
        if not fitting.keeps_gaps and (n_missing := len(table) - len(ordered)):
            ordered = np.insert(ordered, ordered.searchsorted(fill), np.full(n_missing, fill))
        center, spread = scaling.center_and_spread(ordered, fitting.scale)
        scaling.check_spread(table, name, spread)
        if fitting.scale != "rank":
            return cls(fill, center, spread)
        knots, ranks = scaling.rank_curve(ordered)
        return cls(fill, center, spread, knots.tolist(), ranks.tolist())

    def transform(self, table: Table, name: str, fitting: Fitting) -> EncodedColumn:
        scaling.check_size(table, name)
        numbers = table[name].floats if fitting.keeps_gaps else table[name].filled(self.fill)
        if self.knots:
            ranks = np.interp(numbers, self.knots, self.ranks)
            numbers = np.where(np.isnan(numbers), np.nan, ranks)
        return EncodedColumn([numbers])

    @property
    def scales(self) -> list[tuple[float, float]]:
        return [(self.center, self.spread)]

    def summary(self, column: Column) -> str:
        low, high = column.extremes
        unit = f" {column.style.unit}" if column.style.unit else ""
        lowest, highest, median = (plain_number(each, 6) for each in (low, high, self.fill))
        return f"{lowest} to {highest}{unit}, median {median}"
