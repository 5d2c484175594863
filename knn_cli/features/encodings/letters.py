"""Encodes strings of equal length, such as DNA, for hamming to compare letter by letter."""

from typing import Self

import numpy as np

from knn_cli.features.encoding import ColumnFacts, EncodedColumn, Encoding, Fitting
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Column
from knn_cli.table.table import Table


@plain_data
class Letters(Encoding):
    name, priority, reads = "letters", 5, "text"

    length: int = 1

    @classmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        column = facts.column
        if facts.metric != "hamming" or not facts.is_alone or column.codes is None:
            return False
        lengths = set(map(len, column.used_values))
        return len(lengths) == 1 and min(lengths) > 1

    @classmethod
    def needs_text(cls, metric: str, n_columns: int) -> bool:
        # Cells such as 0110 may be strings rather than numbers. Among a few columns, they may
        # turn out to be the only feature once others, such as an id, are left out.
        return metric == "hamming" and n_columns <= 3

    @classmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self:
        column = table[name]
        return cls(max(len(column.text_of(int(column.missing.argmin()))), 1))

    def transform(self, table: Table, name: str, fitting: Fitting) -> EncodedColumn:
        """Return a column of Unicode code points for each position. A gap is all zeros."""
        column = table[name]
        has_wrong_length = np.array(
            [len(value) != self.length for value in column.values] + [False]
        )
        if (wrong := has_wrong_length.take(column.text_codes)).any():
            complaint = (
                f"is not {self.length} characters long, as hamming needs every string to be."
            )
            raise table.error_at(int(wrong.argmax()), name, complaint)
        strings = np.array([*column.values, ""], f"U{self.length}")
        letters = strings.view(np.uint32).reshape(-1, self.length).take(column.text_codes, axis=0)
        return EncodedColumn(list(letters.T))

    @property
    def scales(self) -> list[tuple[float, float]]:
        return [(0.0, 1.0)] * self.length

    def fits_column(self, column: Column) -> bool:
        return self.length == len(column.values[0])
