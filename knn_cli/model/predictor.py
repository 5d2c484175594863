"""Turning batches of queries into the columns that `knn predict` writes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Array, Bools, row_keys
from knn_cli.errors import UsageError
from knn_cli.features.notes import EncodingNotes
from knn_cli.model.model import Model
from knn_cli.model.reasons import reasons_for
from knn_cli.model.scan import model_near
from knn_cli.table.cells import Cells
from knn_cli.table.table import Table
from knn_cli.voting.answers import Detail
from knn_cli.voting.intervals import Calibration, Intervals, LabelSets

# How a note says what happened to the rows that have no usable feature.
NO_PREDICTION = "got an empty prediction"


class Predictor:
    def __init__(self, model: Model, proba: bool, reasons: bool = False, mark: str = ".") -> None:
        """`mark` is the decimal mark for the numbers within the reasons."""
        self.model, self.labels, self._proba = model, model.labels, proba
        self._reasons, self._mark = reasons, mark
        if proba and self.labels is None:
            raise UsageError("--proba is for classes, and this target is a number. Try --interval.")
        self._is_first_batch = True
        self._conformal: Intervals | LabelSets | None = None

    @property
    def columns(self) -> list[str]:
        """The names of the columns that `predict` returns, in order."""
        names = ["prediction"] if self.labels is None else ["prediction", "confidence"]
        if self._proba:
            names += [f"proba_{label}" for label in self.labels or ()]
        if self._conformal:
            names += ["lower", "upper"] if self.labels is None else ["prediction_set"]
        if self.model.schema.conditions:
            names.append("n_neighbors")
        return [*names, "reasons"] if self._reasons else names

    def add_interval(self, level: float, calibration: Sequence[Calibration]) -> None:
        """Make `predict` also return an interval for a number, or a set of labels for a class."""
        if self.labels is None:
            self._conformal = Intervals(calibration, level)
        else:
            self._conformal = LabelSets(self.model.voter, calibration, level)

    def predict(self, table: Table) -> tuple[dict[str, Array | Cells], EncodingNotes]:
        """Return the output columns by name, and the notes from encoding the table.

        A row with no usable feature, or no neighbour, is empty in every column but `n_neighbors`.
        """
        encoded = self.model.encode(table)
        detail: Detail = "confidence"
        if self._conformal:
            detail = "spread"
        elif self._proba or self._reasons:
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
        is_answered = encoded.usable & answers.is_answered
        encoded.notes.alone = int(np.count_nonzero(encoded.usable & ~is_answered))
        if not is_answered.all():
            columns = [_blanked(column, is_answered) for column in columns]
        if answers.n_neighbors is not None:
            columns.append(answers.n_neighbors * is_answered)
        if self._reasons:
            columns.append(reasons_for(self.model, table, answers, is_answered, self._mark))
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
