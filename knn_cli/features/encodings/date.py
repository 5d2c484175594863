"""Encodes a date as a number of days since 1970."""

from dataclasses import replace

from knn_cli.arrays import Floats, Ints
from knn_cli.features.encoding import ColumnFacts, cells_of
from knn_cli.features.encodings.number import Number
from knn_cli.files.values.dates import date_text
from knn_cli.table.cells import Cells
from knn_cli.table.column import Column


class Date(Number):
    name, priority, reads = "date", 2, "date"

    @classmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        return facts.is_named and facts.column.is_date and facts.kind != "category"

    def summary(self, column: Column) -> str:
        return "" if column.missing.all() else " to ".join(map(date_text, column.extremes))

    def cells(self, column: Column, rows: Ints) -> Floats | Cells:
        return cells_of(replace(column, is_date=True), rows)

    def written(self, numbers: Floats, column: Column, mark: str) -> list[str]:
        return list(map(date_text, numbers.tolist()))
