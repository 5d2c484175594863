"""The features between which `match` measures a distance."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Bools
from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.schema import Schema, TrainingColumns
from knn_cli.errors import KnnError
from knn_cli.features.encoder import usable_rows
from knn_cli.features.encodings import all_encodings
from knn_cli.matching.comparison import Comparison
from knn_cli.matching.ways import as_text, plain_text, recoded
from knn_cli.spec import OWN_SCALE, Spec
from knn_cli.table.cells import Cells
from knn_cli.table.column import Column
from knn_cli.table.table import Table

# The name of the column that holds a row's texts, joined. No file has a column of this name, since
# names lose their outer spaces.
TEXT = " text"


class Features:
    """Turns the compared columns of either file into a model's features."""

    def __init__(self, comparison: Comparison, second_table: Table) -> None:
        self._ways = comparison.ways
        # Beside other text a category joins that text, so that the distance stays 1 − cos.
        categories = comparison.named("category") if comparison.named("spelling") else []
        wanted = {*comparison.named("spelling", "digits"), *categories}
        self._texts = [name for name in self._ways if name in wanted]
        # The amounts go first, so that amount i is column i of the encoded numbers.
        self.amounts = comparison.named("number", "date")
        self._others = [n for n in self._ways if n not in wanted and n not in self.amounts]
        # A gap is filled with the median, so its row could pass for one that really holds the
        # median. An extra feature that marks the gaps keeps the two apart.
        self.marked = [name for name in self.amounts if second_table[name].missing.any()]
        metric = "euclidean" if self.amounts or self._others else "cosine"
        self.spec = Spec("haversine" if comparison.pairing.is_on_map else metric, OWN_SCALE)

    def dataset(self, second_table: Table) -> Dataset:
        """Return the second file's rows that have something to be compared by."""
        encodings = all_encodings()
        features = {name: encodings[self._ways[name]] for name in [*self.amounts, *self._others]}
        if self._texts:
            features[TEXT] = encodings["trigrams"]
        table = self.of(second_table)
        table = table.take(np.flatnonzero(usable_rows(table, features)))
        if not len(table):
            raise KnnError(f"{table.source}: no row has anything to be compared by.")
        features |= {f" no {name}": encodings["category"] for name in self.marked}
        schema = Schema(
            features,
            target=None,
            task=None,
            id=None,
            case_sensitive=False,
            training_columns=TrainingColumns(),
        )
        return Dataset.of(schema.stored(table), schema)

    def of(self, table: Table) -> Table:
        """Return the features of a table whose columns are named as in the second file."""
        columns = {name: table[name] for name in [*self.amounts, *self._others]}
        if self._texts:
            columns[TEXT] = self._joined_text(table)
        for name in self.marked:
            is_gap = table[name].missing.astype(np.int32)
            columns[f" no {name}"] = Column(f" no {name}", codes=is_gap, values=("0", "1"))
        return replace(table, columns=columns)

    def has_anything(self, features: Table) -> Bools:
        """Return a mask of the rows with a filled cell. The marks of gaps do not count."""
        names = [*self.amounts, *self._others, *([TEXT] if self._texts else [])]
        return np.asarray(~np.logical_and.reduce([features[name].missing for name in names]))

    def _joined_text(self, table: Table) -> Column:
        columns = (
            plain_text(table[name], "digits") if self._ways[name] == "digits" else table[name]
            for name in self._texts
        )
        texts = (Cells(c.text_codes, c.values).each(str) for c in map(as_text, columns))
        rows = Column(TEXT, codes=np.arange(len(table)))
        return recoded(rows, [" ".join(row).strip() for row in zip(*texts)])
