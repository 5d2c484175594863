"""Yes or no, as 1 or 0, for a metric that compares sets."""

import math
import re
from typing import Self

import numpy as np

from knn_cli.features.encoding import ColumnFacts, EncodedColumn, Encoding, Fitting
from knn_cli.features.notes import EncodingNotes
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
        is_numeric = facts.kind != "category" and (column.numbers is not None or column.problem)
        return bool(is_numeric) or _NEITHER not in map(_flag_in, column.used_values)

    @classmethod
    def stored(cls, table: Table, name: str) -> Column:
        column = table[name]
        flags = column.numbers
        if flags is None:
            flags = np.array([*map(_flag_in, column.values), math.nan]).take(column.text_codes)
        if (other := (flags != 0) & (flags != 1) & ~column.missing).any():
            raise table.error_at(
                int(other.argmax()),
                name,
                "is neither 0 nor 1, and jaccard takes only 0/1, yes/no or true/false columns and "
                "categories. Use --categorical or --ignore for it, or --metric hamming or gower.",
            )
        return Column(name, flags)

    @classmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self:
        flags = table[name].floats
        return cls(float((flags == 1).sum() > (flags == 0).sum()))

    def transform(
        self, table: Table, name: str, fitting: Fitting, notes: EncodingNotes
    ) -> EncodedColumn:
        return EncodedColumn([self.stored(table, name).filled(self.fill)])

    @property
    def scales(self) -> list[tuple[float, float]]:
        return [(0.0, 1.0)]


def _flag_in(cell: str) -> int:
    cell = re.sub(r"(?<=\d)[.,]0*$", "", folded(cell))
    return 1 if cell in _YES else 0 if cell in _NO else _NEITHER
