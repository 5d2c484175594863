"""A category: as if one 0/1 column a value. Missing is a value too."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from knn_cli.features.categories import ABSENT, Categories
from knn_cli.features.encoding import ColumnFacts, EncodedColumn, Encoding, Fitting
from knn_cli.features.notes import EncodingNotes
from knn_cli.plain_data import plain_data
from knn_cli.search.points import UNSEEN
from knn_cli.table.column import Column
from knn_cli.table.table import Table


@plain_data
class Category(Encoding):
    name, reads = "category", "text"

    values: Sequence[str] = ()
    has_gaps: bool = False  # Whether it was missing in training.

    def __post_init__(self) -> None:
        self._categories: dict[bool, Categories] = {}

    @classmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        return facts.kind == "category" or facts.is_named

    @classmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self:
        column = table[name]
        return cls(Categories.of(column, fitting.case_sensitive).values, bool(column.missing.any()))

    def transform(
        self, table: Table, name: str, fitting: Fitting, notes: EncodingNotes
    ) -> EncodedColumn:
        # Kept from batch to batch, since it builds look-up tables.
        categories = self._categories.setdefault(
            fitting.case_sensitive, Categories(self.values, fitting.case_sensitive)
        )
        codes = categories.codes(table[name])
        codes[codes == ABSENT] = len(categories) if self.has_gaps else UNSEEN
        notes.unseen[name] = int(np.count_nonzero(codes == UNSEEN))
        if respelled := categories.respelled(table[name]):
            notes.respelled[name] = respelled[0]
        return EncodedColumn(codes=codes)

    @property
    def n_values(self) -> int:
        return len(self.values) + self.has_gaps

    def summary(self, column: Column) -> Sequence[str]:
        return self.values
