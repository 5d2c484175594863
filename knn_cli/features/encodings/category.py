"""Encodes a category as codes, which the search treats as one-hot columns.

If the training rows had gaps, a gap counts as one more value.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from knn_cli.features.categories import ABSENT, Categories
from knn_cli.features.encoding import ColumnFacts, EncodedColumn, Encoding, Fitting
from knn_cli.plain_data import plain_data
from knn_cli.search.points import UNSEEN
from knn_cli.table.column import Column
from knn_cli.table.table import Table


@plain_data
class Category(Encoding):
    name, reads = "category", "text"

    values: Sequence[str] = ()
    has_gaps: bool = False  # Whether any training row had a gap in this column.

    @classmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        return facts.kind == "category" or facts.is_named

    @classmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self:
        column = table[name]
        return cls(Categories.of(column, fitting.case_sensitive).values, bool(column.missing.any()))

    def transform(self, table: Table, name: str, fitting: Fitting) -> EncodedColumn:
        categories = self._categories_by_case_sensitivity[fitting.case_sensitive]
        codes = categories.codes(table[name])
        codes[codes == ABSENT] = len(categories) if self.has_gaps else UNSEEN
        respelled = categories.respelled(table[name])
        return EncodedColumn(
            codes=codes,
            n_unseen=int(np.count_nonzero(codes == UNSEEN)),
            respelled=respelled[0] if respelled else None,
        )

    @cached_property
    def _categories_by_case_sensitivity(self) -> dict[bool, Categories]:
        """Keep the `Categories` between batches, since each builds look-up tables on first use."""
        return {sensitive: Categories(self.values, sensitive) for sensitive in (False, True)}

    @property
    def n_values(self) -> int:
        return len(self.values) + self.has_gaps

    def summary(self, column: Column) -> Sequence[str]:
        return self.values
