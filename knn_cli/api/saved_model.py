"""A fitted model for use from Python."""

from __future__ import annotations  # Otherwise, reading a signature would load pandas.

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
lazy import pandas as pd

from knn_cli.api.documenting import documented
from knn_cli.api.inputs import Data, Path, as_path
from knn_cli.api.keywords import Keywords
from knn_cli.api.results import Evaluation
from knn_cli.api.session import PythonSession
from knn_cli.dataset.queries.columns import query_columns
from knn_cli.errors import KnnError, counted, listed, quoted
from knn_cli.files.values.numbers import MissingTokens
from knn_cli.files.write.output import outputs
from knn_cli.model.file import storage
from knn_cli.model.model import Model
from knn_cli.options import CONDITIONS, Reading, Search
from knn_cli.runtime.workers import threads
from knn_cli.wording import merged
lazy from knn_cli.files.frames.arrays import array_of

# A model keeps its own settings, so its methods take only the options that need no new fit.
_READING = (*(field.name for field in fields(Reading)), "data", "jobs")
_ASKING = (*_READING, *CONDITIONS, "lat", "lon", "cutoff", "cluster")
_PREDICT = Keywords(
    "predict", only=(*_ASKING, "proba", "interval", "reasons", "top", "keep", "as_")
)
_EXPLAIN = Keywords("predict", only=(*_ASKING, "top", "show"))
_EVALUATE = Keywords("evaluate", only=(*_ASKING, "min_score", "max_error", "plot", "predictions"))
_ADD = Keywords("add", only=_READING)


class SavedModel:
    """A fitted model, as `fit` and `load_model` return. It does all its own preprocessing.

    It holds its training rows. No method changes it, so threads may share one.

    Attributes
    ----------
    target : str
        The column that it predicts.
    features : list of str
        The columns by which it compares rows.
    notes : list of str
        What `knn fit` would say about the training rows, such as which columns it left out.

    Examples
    --------
    >>> iris = pd.read_csv("sample_data/iris.csv")
    >>> model = knn_cli.fit(iris, target="species", k=7)
    >>> model
    <knn model of 'species' from 4 features and 150 rows: k=7, euclidean>
    """

    def __init__(
        self,
        model: Model,
        notes: Sequence[str] = (),
        jobs: int | None = None,
        index: pd.Index | None = None,
    ) -> None:
        # `jobs` is the default for every method, and `index` is that of the training frame.
        self._model, self._jobs, self._index = model, jobs, index
        self._n_calls = 0
        self.notes = merged(notes)
        self.features = list(model.schema.features)
        self.target = model.schema.target

    def __repr__(self) -> str:
        spec = self._model.spec
        return (
            f"<knn model of {self.target!r} from {counted(len(self.features), 'feature')} and "
            f"{counted(len(self._model), 'row')}: k={spec.k}, "
            f"{'kriging' if spec.kriging else spec.metric}>"
        )

    @documented(_PREDICT)
    def predict(self, data: Data, **options: Any) -> pd.DataFrame:
        """Predict a class or a number for each row, as `knn predict` does.

        Parameters
        ----------
        data : DataFrame, path, dict or list of dicts
            The rows to predict. A dict is one row, in which None is a missing value.

        Returns
        -------
        DataFrame
            The columns that the command adds, such as `prediction` and `confidence`, with the
            index of `data`. Labels have the type of the training column. The command's notes are
            in `.attrs["notes"]`.

        Raises
        ------
        KnnError
            If `data` lacks a feature, or a cell or a keyword is wrong.

        Examples
        --------
        >>> titanic = pd.read_csv("sample_data/titanic.csv")
        >>> model = knn_cli.fit(titanic, target="survived", features=["sex", "age", "pclass"])
        >>> model.predict({"sex": "female", "age": 30, "pclass": 1})
           prediction  confidence
        0           1         1.0
        """
        if isinstance(data, list) and not data:  # An empty list does not say what its columns are.
            data = pd.DataFrame(columns=query_columns(self._model.schema))
        session = PythonSession(wants_input=False)
        frame = self._run(_PREDICT, {"data": data, **options}, session).frame()
        if not len(frame) and (labels := self._labels()) is not None:
            frame[options.get("as_") or "prediction"] = labels[:0]
        return frame

    @documented(_EXPLAIN)
    def explain(self, data: Data, **options: Any) -> pd.DataFrame:
        """List the training rows that vote on each prediction, as `knn predict --explain` does.

        Parameters
        ----------
        data : DataFrame, path, dict or list of dicts
            The rows whose predictions are to be explained.

        Returns
        -------
        DataFrame
            A row for each voter, under its query's index. The columns are `query`, `prediction`,
            `rank`, `neighbor`, `distance`, `label` and `share`, and then the voter's features. Rows
            are named by their id, or else by their index label. A model file does not keep the
            index, so a loaded model gives `neighbor_row`, which counts the rows from 1.

        Raises
        ------
        KnnError
            If `data` lacks a feature, or a cell or a keyword is wrong.

        Examples
        --------
        >>> iris = pd.read_csv("sample_data/iris.csv")
        >>> model = knn_cli.fit(iris.drop(index=70), target="species", k=3)
        >>> model.explain(iris.loc[[70]])[["neighbor", "label", "share"]]
            neighbor      label     share
        70       138  virginica  0.333333
        70       149  virginica  0.333333
        70       127  virginica  0.333333
        """
        return self._listing(self._run(_EXPLAIN, {"data": data, **options}, explain=True))

    @documented(_EVALUATE)
    def evaluate(self, data: Data, **options: Any) -> Evaluation:
        """Score the model on labelled rows, beside a baseline, as `knn evaluate --model` does.

        Parameters
        ----------
        data : DataFrame or path
            Rows that have the features and the target, and that the model was not fitted on.

        Returns
        -------
        Evaluation
            The scores. It prints as the command's report.

        Raises
        ------
        KnnError
            If `data` lacks a column, a cell or a keyword is wrong, or a score misses `min_score`
            or `max_error`.

        Examples
        --------
        >>> iris = pd.read_csv("sample_data/iris.csv")
        >>> train, test = knn_cli.split(iris, target="species")
        >>> knn_cli.fit(train, target="species").evaluate(test).rows
        38
        """
        return Evaluation(self._run(_EVALUATE, {"data": data, **options}))

    @documented(_ADD)
    def add(self, data: Data, **options: Any) -> SavedModel:
        """Return a new model that also holds these labelled rows, as `knn add` makes.

        The target and the features stay the same. Everything else, such as the scaling, is learned
        again from the old and new rows together.

        Parameters
        ----------
        data : DataFrame, path, dict or list of dicts
            Rows that have the features and the target.

        Returns
        -------
        SavedModel
            The larger model. This one is not changed.

        Raises
        ------
        KnnError
            If `data` lacks a column, or a cell or a keyword is wrong.

        Examples
        --------
        >>> iris = pd.read_csv("sample_data/iris.csv")
        >>> knn_cli.fit(iris[::2], target="species").add(iris[1::2])
        <knn model of 'species' from 4 features and 150 rows: k=5, euclidean>
        """
        session = self._run(_ADD, {"data": data, **options})
        index = None
        if self._index is not None and isinstance(data, pd.DataFrame):
            index = self._index.append(data.index)
        larger = SavedModel(session.result, session.notes, self._jobs, index)
        self._check_labels_keep_their_type(larger)
        return larger

    def save(self, path: Path) -> None:
        """Write the model to a file, for `load_model` or for a command's --model.

        The file holds the training rows, so share it only as you would share them.

        Parameters
        ----------
        path : path
            The file to write. It appears whole or not at all.

        Raises
        ------
        KnnError
            If the file cannot be written.

        Examples
        --------
        >>> iris = pd.read_csv("sample_data/iris.csv")
        >>> knn_cli.fit(iris, target="species").save("iris.knn")
        """
        with outputs(as_path(path, "path"), inputs=()) as (output,):
            storage.save_model(self._model, output)
            output.finish(durable=True)

    def _run(
        self,
        keywords: Keywords,
        given: Mapping[str, Any],
        session: PythonSession | None = None,
        **fixed: Any,
    ) -> PythonSession:
        with threads(self._jobs):
            # A large model answers its first few queries by a scan of its rows. One that is asked
            # again is likely to be asked often, so it gets an index.
            if self._n_calls == 1:
                self._model.prepare_to_serve()
            self._n_calls += 1
            return keywords.run(given, session, model=self._model, **fixed)

    def _listing(self, session: PythonSession) -> pd.DataFrame:
        """Return a list of this model's rows, which are named by their labels if it has them."""
        schema = self._model.schema
        frame = session.listing(self._index, schema.training_columns.is_frame)
        # A model holds every number as a float, whatever its type was in the training frame.
        for name, column in self._model.dataset.table.columns.items():
            name = "label" if name == schema.target and "label" in frame else name
            was_whole = column.style.frame_type and column.style.frame_type.holds == "integer"
            if was_whole and column.is_whole and name in frame and frame[name].dtype == float:
                frame[name] = frame[name].astype("Int64" if frame[name].hasnans else "int64")
        return frame

    def _labels(self) -> Any:
        """Return the class labels as `predict` gives them, or None if the target is a number."""
        if self._model.labels is None:
            return None
        codes = np.arange(len(self._model.labels))
        return array_of(self._model.label_cells(codes), MissingTokens(Reading()))

    def _check_labels_keep_their_type(self, larger: SavedModel) -> None:
        """Refuse a label such as 1 among True and False, which would turn them all into text."""
        if (old := self._labels()) is None:
            return
        new = larger._labels()
        old_type, new_type = (getattr(each, "categories", each).dtype for each in (old, new))
        if old_type != new_type:
            known = self._model.labels or ()
            added = [label for label in larger._model.labels or () if label not in known]
            raise KnnError(
                f"The new rows have labels of another type than the model's: {listed(added)}, "
                f"beside {listed(known)}. Convert {quoted(str(self.target))} to {old_type}."
            )


def load_model(path: Path, *, jobs: int | None = None) -> SavedModel:
    """Read a model file, which `SavedModel.save` or `knn fit` wrote.

    Parameters
    ----------
    path : path
        The model file.
    jobs : int, optional
        How many threads the model uses. Default: all usable cores.

    Returns
    -------
    SavedModel
        The model.

    Raises
    ------
    KnnError
        If the file cannot be read, is not a model, or is damaged.

    Examples
    --------
    >>> iris = pd.read_csv("sample_data/iris.csv")
    >>> knn_cli.fit(iris, target="species").save("iris.knn")
    >>> knn_cli.load_model("iris.knn").predict(iris[:2]).prediction.tolist()
    ['setosa', 'setosa']
    """
    jobs = _ADD.parsed({"jobs": jobs}).get("jobs")
    with threads(jobs):
        return SavedModel(storage.load_model(as_path(path, "path"), Search()), jobs=jobs)
