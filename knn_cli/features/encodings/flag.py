"""Encodes yes or no as 1 or 0, for a metric that compares sets, such as jaccard."""

import math
import re
from typing import Self

import numpy as np

from knn_cli.features.encoding import ColumnFacts, EncodedColumn, Encoding, Fitting
from knn_cli.plain_data import plain_data
from knn_cli.search.metrics import metric_named
from knn_cli.table.column import Column
from knn_cli.table.names import folded
from knn_cli.table.table import Table

_YES = frozenset(["1", "yes", "y", "true", "t"])
_NO = frozenset(["0", "no", "n", "false", "f"])
_NEITHER = 2


@plain_data
class YesOrNo(Encoding):
    name, priority, reads = "flag", 4, "flag"

    fill: float = 0.0  # The commoner answer, which takes the place of a gap.

    @classmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        is_used = facts.is_named or facts.kind in ("number", "category")
        if not is_used or metric_named(facts.metric).reads != "sets":
            return False
        column = facts.column
        # Any column of numbers is accepted, so that `stored` can refuse a cell that is not 0 or 1.
        is_numeric = facts.kind != "category" and (column.numbers is not None or column.problem)
        return bool(is_numeric) or _NEITHER not in map(_parse_flag, column.used_values)

    @classmethod
    def stored(cls, table: Table, name: str) -> Column:
        column = table[name]
        flags = column.numbers
        if flags is None:
            flags = np.array([*map(_parse_flag, column.values), math.nan]).take(column.text_codes)
        if (is_invalid := (flags != 0) & (flags != 1) & ~column.missing).any():
            raise table.error_at(
                int(is_invalid.argmax()),
                name,
                "is neither 0 nor 1, and jaccard takes only 0/1, yes/no or true/false columns and "
                "categories. Use --categorical or --ignore for it, or --metric hamming or gower.",
            )
        return Column(name, flags)

    @classmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self:
        flags = table[name].floats
        return cls(float((flags == 1).sum() > (flags == 0).sum()))

    def transform(self, table: Table, name: str, fitting: Fitting) -> EncodedColumn:
        return EncodedColumn([self.stored(table, name).filled(self.fill)])

    @property
    def scales(self) -> list[tuple[float, float]]:
        return [(0.0, 1.0)]


def _parse_flag(cell: str) -> int:
    """Return 1 for a way of writing yes, 0 for a way of writing no, or else _NEITHER."""
    cell = re.sub(r"(?<=\d)[.,]0*$", "", folded(cell))  # 1.0 and 1,00 become 1.
    if cell in _YES:
        return 1
    return 0 if cell in _NO else _NEITHER
