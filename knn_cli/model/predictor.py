"""Turning batches of queries into the columns that `knn predict` writes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Array, Bools, row_keys
from knn_cli.errors import UsageError
from knn_cli.features.notes import EncodingNotes
from knn_cli.model.model import Model
from knn_cli.model.scan import model_near
from knn_cli.table.cells import Cells
from knn_cli.table.table import Table
from knn_cli.voting.answers import Detail
from knn_cli.voting.intervals import Calibration, Intervals, LabelSets

# How a note says what happened to the rows that have no usable feature.
NO_PREDICTION = "got an empty prediction"


class Predictor:
    def __init__(self, model: Model, proba: bool) -> None:
        self.model, self.labels, self._proba = model, model.labels, proba
        if proba and self.labels is None:
            raise UsageError("--proba is for classes, and this target is a number. Try --interval.")
        self._is_first_batch = True
        self._conformal: Intervals | LabelSets | None = None
        # The names of the columns that `predict` returns, in order.
        self.columns = ["prediction"] if self.labels is None else ["prediction", "confidence"]
        if proba:
            self.columns += [f"proba_{label}" for label in self.labels or ()]

    def add_interval(self, level: float, calibration: Sequence[Calibration]) -> None:
        """Make `predict` also return an interval for a number, or a set of labels for a class."""
        if self.labels is None:
            self._conformal = Intervals(calibration, level)
            self.columns += ["lower", "upper"]
        else:
            self._conformal = LabelSets(self.model.voter, calibration, level)
            self.columns.append("prediction_set")

    def predict(self, table: Table) -> tuple[dict[str, Array | Cells], EncodingNotes]:
        """Return the output columns by name, and the notes from encoding the table.

        A row with no usable feature is empty in every column.
        """
        encoded = self.model.encode(table)
        detail: Detail = "confidence"
        if self._conformal:
            detail = "spread"
        elif self._proba:
            detail = "shares"
        model = model_near(self.model, encoded) if self._is_first_batch else self.model
        self._is_first_batch = False
        (answers,) = model.answer(encoded, [self.model.rule], detail)
        columns: list[Array | Cells] = [answers.value]
        if self.labels is not None:
            assert answers.confidence is not None
            columns = [self.model.label_cells(answers.value), answers.confidence]
        if self._proba:
            assert answers.tally is not None and self.labels is not None
            columns += list(
                answers.tally.dense(len(table), len(self.labels), self.model.smoothing).T
            )
        if isinstance(self._conformal, Intervals):
            lower, upper = self._conformal.bounds(answers)
            columns += [np.maximum(lower, 0) if self.model.never_negative else lower, upper]
        elif self._conformal:
            columns.append(self._label_set_cells(self._conformal.members(encoded.rows, answers)))
        if encoded.notes.unusable:
            columns = [_blanked(column, encoded.usable) for column in columns]
        return dict(zip(self.columns, columns)), encoded.notes

    def _label_set_cells(self, members: Bools) -> Cells:
        """Return each query's labels joined as "a|b". `members` is (n_queries, n_classes)."""
        _, first, codes = np.unique(row_keys(members), return_index=True, return_inverse=True)
        labels = np.array(self.labels, object)
        return Cells(codes, ["|".join(labels[members[row]]) for row in first.tolist()])


def _blanked(column: Array | Cells, usable: Bools) -> Array | Cells:
    """Return the column with a gap in each row that is not usable."""
    if isinstance(column, Cells):
        return replace(column, codes=np.where(usable, column.codes, -1))
    return np.where(usable, column, np.nan)
