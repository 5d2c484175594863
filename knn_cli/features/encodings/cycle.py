"""Encodes a date's hour, weekday, month or day of the year as a point on a circle."""

import math
from typing import Self

import numpy as np

from knn_cli.features import scaling
from knn_cli.features.cycles import CYCLES
from knn_cli.features.encoding import ColumnFacts, EncodedColumn, Encoding, Fitting
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Column
from knn_cli.table.table import Table


@plain_data
class Cycle(Encoding):
    name, priority, reads = "cycle", 2, "date"
    is_block, fills_with_median = True, False

    period: float = 1.0
    spread: float = 1.0

    @classmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        # hamming asks only whether two values are equal, so under it a cycle is a category.
        return facts.kind == "cycle" and facts.metric != "hamming"

    @classmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self:
        # The spread is that of a sine over the whole circle (its range or its standard deviation),
        # and not that of the training rows. Otherwise, in a file that covers only one week, a day
        # would count for as much as a season.
        sine_spread = 2.0 if fitting.scale == "minmax" else math.sqrt(0.5)
        spread = scaling.block_spread([sine_spread, sine_spread], fitting.scale, fitting.norm)
        return cls(CYCLES[name.rpartition(".")[2]], spread)

    def transform(self, table: Table, name: str, fitting: Fitting) -> EncodedColumn:
        """Return each angle's sine and cosine. A filled gap lies at the centre of the circle."""
        angles = table[name].floats * (2 * np.pi / self.period)
        numbers = [np.sin(angles), np.cos(angles)]
        return EncodedColumn(numbers if fitting.keeps_gaps else list(map(np.nan_to_num, numbers)))

    @property
    def scales(self) -> list[tuple[float, float]]:
        return [(0.0, self.spread)] * 2

    def fits_column(self, column: Column) -> bool:
        return self.period in CYCLES.values()

    def summary(self, column: Column) -> str:
        low, high = column.extremes
        return f"{low:.4g} to {high:.4g}, on a circle of {self.period:g}"
