"""Scoring a model on a separate file of test rows."""

from collections.abc import Sequence

import numpy as np

from knn_cli.dataset.dataset import Dataset, Target, rows_with_target, without_rows
from knn_cli.dataset.groups import group_keys
from knn_cli.dataset.queries.file import open_queries
from knn_cli.errors import KnnError, counted, listed, quoted
from knn_cli.features.categories import Categories
from knn_cli.features.encoder import usable_rows
from knn_cli.files.read.input import Input
from knn_cli.files.write.sink import RowsAsTyped
from knn_cli.model.model import Model
from knn_cli.options import Reading, Search
from knn_cli.plain_data import plain_data
from knn_cli.search.points import UNSEEN
from knn_cli.spec import Spec
from knn_cli.validation.schemes import Outcome, Scheme, baseline_of
from knn_cli.voting.answers import Detail


@plain_data
class TestRows:
    dataset: Dataset  # A label has the same code here as in the training rows.
    labels: list[str] | None  # The training labels, and then any that only this file has.
    notes: list[str]
    as_typed: RowsAsTyped | None  # The rows as they are in the file, if `keep_rows` asked for them.


def read_test_rows(
    training: Dataset, path: Input, reading: Reading, keep_rows: bool = False
) -> TestRows:
    """Read a test file, leaving out the rows that have no target or no usable feature."""
    schema, known = training.schema, training.target.labels
    target = str(schema.target)
    with open_queries(
        training, path, reading, required=[target], optional=[schema.group]
    ) as queries:
        (table, batches), notes = queries.read(), queries.notes
    as_typed = RowsAsTyped(queries.source, batches) if keep_rows else None
    table, target_notes = rows_with_target(table, target)
    is_unusable = ~usable_rows(table, schema.features)
    table, feature_notes = without_rows(table, is_unusable, "no usable feature")
    notes += target_notes + feature_notes
    groups = None
    if schema.group in table.columns and table[str(schema.group)].codes is not None:
        groups = group_keys(table[str(schema.group)], schema.case_sensitive)
    if schema.group not in (*schema.features, schema.id):
        table = table.only(name for name in table.columns if name != schema.group)
    if known is None:
        dataset = Dataset.of(table, schema, groups)
        return TestRows(dataset=dataset, labels=None, notes=notes, as_typed=as_typed)
    truth, column = known.codes(table[target]), table[target]
    unseen = np.flatnonzero(truth == UNSEEN)
    new = Categories.of(column.take(unseen), known.case_sensitive)
    if len(unseen) == len(truth):
        raise KnnError(
            f"None of the labels in {table.source}, column {quoted(column.name)}, occurs in "
            f"training: it has {listed(new.values, 6)}, and training has {listed(known.values, 6)}."
        )
    if len(unseen):
        truth[unseen] = len(known) + new.codes(column.take(unseen))
        notes.append(
            f"{table.source}: {counted(len(unseen), 'row')} with a label unseen in training "
            f"({listed(new.values, 6)}) can only be wrong."
        )
    dataset = Dataset(table, schema, Target(truth, None), groups)
    labels = [*known.values, *new.values]
    return TestRows(dataset=dataset, labels=labels, notes=notes, as_typed=as_typed)


class HeldOutFile(Scheme):
    """Trains on all the training rows, and scores the rows of a test file."""

    method = "held-out file"
    is_cross_validation = False

    def __init__(self, dataset: Dataset, seed: int, search: Search, test: TestRows) -> None:
        super().__init__(dataset, seed, search)
        self._test, self.labels = test, test.labels
        self._test_order = test.dataset.shuffled(seed)
        self._encoding_notes: list[str] = []

    @classmethod
    def for_model(cls, model: Model, test: TestRows) -> HeldOutFile:
        """Return a scheme that scores a model that is already fitted."""
        scheme = cls(model.dataset, model.spec.seed, model.search, test)
        scheme._model = model
        return scheme

    @property
    def max_k(self) -> int:
        return len(self.dataset)

    @property
    def notes(self) -> list[str]:
        return self._test.notes + self._encoding_notes

    def held_out(self, specs: Sequence[Spec], detail: Detail, enough: int | None = None) -> Outcome:
        model, test = self.model(specs[0]), self._test.dataset
        encoded = model.encode(test.table)
        if not encoded.usable.any():
            raise KnnError(f"{test.table.source}: no row has a word that training had.")
        rows = self._test_order[encoded.usable.take(self._test_order)][:enough]
        truth = test.target.values.take(rows)
        self._encoding_notes = encoded.notes.about(test.table.source, "could not be scored")
        answers = model.answer(encoded.take(rows), list(map(model.rule_of, specs)), detail, truth)
        return Outcome(
            rows=rows,
            truth=truth,
            answers=answers,
            baseline=baseline_of(self.dataset.target, len(truth)),
            groups=None if test.held_together is None else test.held_together.take(rows),
        ).answered(self.dataset)
