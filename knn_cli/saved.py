"""Using a model file from Python."""

import os
from typing import TYPE_CHECKING

import numpy as np

from knn_cli.files.cells import Cells
from knn_cli.model import storage
from knn_cli.model.predictor import Predictor
from knn_cli.settings import Reading, Search
from knn_cli.tasks.calibration import calibration_of
from knn_cli.tasks.matching import match_columns, with_model_gaps
from knn_cli.workers import threads

if TYPE_CHECKING:
    import pandas as pd


class SavedModel:
    """A model from `knn fit`, with all its preprocessing."""

    def __init__(self, path: str | os.PathLike[str], n_jobs: int | None = None) -> None:
        self._search = Search(jobs=n_jobs)
        with threads(n_jobs):
            self._model = storage.load_model(os.fspath(path))
        self._predictors: dict[tuple[bool, float | None], Predictor] = {}
        self.features = list(self._model.encoder.encodings)
        self.target = self._model.settings.target

    def predict(
        self, frame: "pd.DataFrame", *, proba: bool = False, interval: float | None = None
    ) -> "pd.DataFrame":
        """The columns that `knn predict` would add, under the frame's own index.

        Labels are text, as they were typed. What the command would note is in `.attrs["notes"]`.
        """
        from knn_cli.files import frames

        if interval is not None and not 0 < interval < 1:
            raise ValueError(f"interval must be between 0 and 1, not {interval!r}.")
        names, has_names = frames.names_of(frame)
        matching = match_columns(self._model, names, has_names, self.features, [])
        table, read_notes = frames.table_of(
            frame, names, matching.requests, with_model_gaps(Reading(), self._model)
        )
        table.check()
        with threads(self._search.jobs):
            if (proba, interval) not in self._predictors:
                self._predictors[proba, interval] = Predictor(
                    self._model, self._search, proba, interval, calibration_of
                )
            predictor = self._predictors[proba, interval]
            if not len(table):
                nothing = Cells(np.empty(0, int), ())
                return frames.frame_of(dict.fromkeys(predictor.columns, nothing), frame.index)
            columns, remarks = predictor.predict(matching.renamed(table))
        predictions = frames.frame_of(columns, frame.index)
        predictions.attrs["notes"] = matching.notes + read_notes + remarks.notes(table.source)
        return predictions


def load_model(path: str | os.PathLike[str], n_jobs: int | None = None) -> SavedModel:
    """Open a model file. Then `load_model(path).predict(frame)` predicts a data frame."""
    return SavedModel(path, n_jobs)
