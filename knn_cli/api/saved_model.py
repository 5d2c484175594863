"""A fitted model for use from Python: predicting data frames, saving and loading."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
lazy import pandas as pd

from knn_cli.arrays import Array
from knn_cli.dataset.queries.file import Queries, with_training_gaps
from knn_cli.errors import counted
from knn_cli.files.source import Source
from knn_cli.files.write.output import outputs
from knn_cli.model.file import storage
from knn_cli.model.model import Model
from knn_cli.model.predictor import NO_PREDICTION, Predictor
from knn_cli.options import Reading, Search
from knn_cli.runtime.workers import threads
from knn_cli.table.cells import Cells
from knn_cli.validation.calibration import calibration_of
from knn_cli.wording import merged
lazy from knn_cli.files.read.frame import Frame


class SavedModel:
    """A fitted model, as `fit` and `load_model` return. It does all its own preprocessing."""

    def __init__(self, model: Model, notes: Sequence[str] = ()) -> None:
        self._model = model
        self.notes = merged(notes)  # The notes that `knn fit` would print.
        self._predictors: dict[tuple[bool, float | None, bool], Predictor] = {}
        self.features = list(self._model.schema.features)
        self.target = self._model.schema.target

    def __repr__(self) -> str:
        spec = self._model.spec
        return (
            f"<knn model of {self.target!r} from {counted(len(self.features), 'feature')} and "
            f"{counted(len(self._model), 'row')}: k={spec.k}, "
            f"{'kriging' if spec.kriging else spec.metric}>"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, which then holds the training rows.

        If writing fails, no partial file is left behind.
        """
        with outputs(os.fspath(path), inputs=()) as (output,):
            storage.save_model(self._model, output)
            output.finish(durable=True)

    def predict(
        self,
        frame: pd.DataFrame,
        *,
        proba: bool = False,
        interval: float | None = None,
        reasons: bool = False,
    ) -> pd.DataFrame:
        """Return the columns that `knn predict` would add, as a frame with the same index.

        `proba=True` adds each class's probability. `interval=0.9` adds a prediction interval, or
        a set of labels, that should hold the true value for 90% of rows. `reasons=True` adds
        the features that moved each prediction most.

        Labels are returned as text, spelled as in the training data. The notes that the command
        would print are in the result's `.attrs["notes"]`.
        """
        if interval is not None and not 0 < interval < 1:
            raise ValueError(f"interval must be between 0 and 1, not {interval!r}.")
        source = Source(Frame(frame), with_training_gaps(Reading(), self._model.schema))
        queries = Queries(self._model.dataset, source)
        with threads(self._model.search.jobs):
            table, _ = queries.read()
            predictor = self._predictor(proba, interval, reasons)
            if not len(table):
                empty = Cells(np.empty(0, int), ())
                return _frame_of(dict.fromkeys(predictor.columns, empty), frame.index)
            columns, notes = predictor.predict(table)
        predictions = _frame_of(columns, frame.index)
        predictions.attrs["notes"] = merged(queries.notes + notes.about(source.name, NO_PREDICTION))
        return predictions

    def _predictor(self, proba: bool, level: float | None, reasons: bool) -> Predictor:
        """Return a cached predictor, so that an interval is calibrated only once."""
        if (proba, level, reasons) not in self._predictors:
            predictor = Predictor(self._model, proba, reasons)
            if level is not None:
                predictor.add_interval(level, calibration_of(self._model))
            self._predictors[proba, level, reasons] = predictor
        return self._predictors[proba, level, reasons]


def load_model(path: str | os.PathLike[str], n_jobs: int | None = None) -> SavedModel:
    """Read a model file, as in `load_model(path).predict(frame)`. `n_jobs` limits the threads."""
    with threads(n_jobs):
        return SavedModel(storage.load_model(os.fspath(path), Search(jobs=n_jobs)))


def _frame_of(columns: Mapping[str, Array | Cells], index: pd.Index) -> pd.DataFrame:
    def values(column: Array | Cells) -> Array:
        if not isinstance(column, Cells):
            return column
        # A gap has the code −1, which picks the None at the end.
        return np.asarray(np.array([*column.values, None], object).take(column.codes))

    return pd.DataFrame({name: values(column) for name, column in columns.items()}, index=index)
