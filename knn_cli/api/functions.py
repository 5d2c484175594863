"""The commands as Python functions. Each runs the same code as its command, on frames or paths."""

from __future__ import annotations  # Otherwise, reading a signature would load pandas.

from typing import Any

lazy import pandas as pd

from knn_cli.api.documenting import documented
from knn_cli.api.inputs import Column, Data, Path, as_path
from knn_cli.api.keywords import Keywords
from knn_cli.api.results import Evaluation
from knn_cli.api.saved_model import SavedModel, load_model
from knn_cli.api.tuning import Tuning
lazy from knn_cli.calls.config import read_config

_SPLIT = Keywords("split", without=("train", "test"))
_TUNE_K, _FIT, _EVALUATE = Keywords("tune-k"), Keywords("fit"), Keywords("evaluate")
_NEIGHBORS, _MATCH = Keywords("neighbors"), Keywords("match")
_IMPUTE, _OUTLIERS = Keywords("impute"), Keywords("outliers")


@documented(_SPLIT)
def split(
    data: Data, target: Column | None = None, **options: Any
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Divide rows into a training set and a test set, as `knn split` does.

    Parameters
    ----------
    data : DataFrame or path
        The rows to divide.
    target : str or int, optional
        The column to predict. If it is a class, both sets get the same share of each class.

    Returns
    -------
    train, test : DataFrame
        The two sets, with the index, types and order of `data`. The command's notes are in
        `.attrs["notes"]`.

    Raises
    ------
    KnnError
        If the rows, a file or a keyword is wrong. The message says how to put it right.

    Examples
    --------
    >>> iris = pd.read_csv("sample_data/iris.csv")
    >>> train, test = knn_cli.split(iris, target="species", test_size=0.2)
    >>> len(train), len(test)
    (120, 30)
    """
    session = _SPLIT.run({"data": data, "target": target, **options})
    train, test = map(session.frame, session.other_sinks)
    return train, test


@documented(_TUNE_K)
def tune_k(data: Data, target: Column | None = None, **options: Any) -> Tuning:
    """Find the best k, and with `thorough` the best model, as `knn tune-k` does.

    Each k is scored on rows that are held out of training. If you list several metrics, weights or
    scales, every combination is tried.

    Parameters
    ----------
    data : DataFrame or path
        The training rows.
    target : str or int
        The column to predict.

    Returns
    -------
    Tuning
        The trials, the `best` of them, and its `model`. It prints as the command's report.

    Raises
    ------
    KnnError
        If the rows, a file or a keyword is wrong. The message says how to put it right.

    Examples
    --------
    >>> iris = pd.read_csv("sample_data/iris.csv")
    >>> tuning = knn_cli.tune_k(iris, target="species", weights=["uniform", "distance"])
    >>> tuning.best["k"], tuning.best["weights"]
    (17, 'uniform')
    >>> tuning.model.predict(iris[:1]).prediction.tolist()
    ['setosa']
    """
    session = _TUNE_K.run({"data": data, "target": target, **options})
    model = SavedModel(
        session.result.model, session.notes, options.get("jobs"), session.index_of("data")
    )
    return Tuning(session, model)


@documented(_FIT)
def fit(data: Data, target: Column | None = None, **options: Any) -> SavedModel:
    """Fit a model that predicts one column from the others, as `knn fit` does.

    Numbers are scaled, categories are encoded, gaps are allowed, and columns such as identifiers
    are left out. The model's `notes` say what was done.

    Parameters
    ----------
    data : DataFrame or path
        The training rows.
    target : str or int
        The column to predict.

    Returns
    -------
    SavedModel
        The model, which has `predict`, `explain`, `evaluate`, `add` and `save`.

    Raises
    ------
    KnnError
        If the rows, a file or a keyword is wrong. The message says how to put it right.

    Examples
    --------
    >>> titanic = pd.read_csv("sample_data/titanic.csv")
    >>> model = knn_cli.fit(titanic, target="survived", k=11, features=["sex", "age", "pclass"])
    >>> model.predict(titanic[:3]).prediction.tolist()
    [1, 1, 1]
    """
    session = _FIT.run({"data": data, "target": target, **options})
    return SavedModel(session.result, session.notes, options.get("jobs"), session.index_of("data"))


@documented(_EVALUATE)
def evaluate(
    data: Data,
    target: Column | None = None,
    *,
    model: SavedModel | Path | None = None,
    **options: Any,
) -> Evaluation:
    """Score a model on labelled rows, beside a baseline, as `knn evaluate` does.

    With neither `model` nor `train`, it cross-validates `data`.

    Parameters
    ----------
    data : DataFrame or path
        The labelled rows to score.
    target : str or int, optional
        The column to predict. A `model` knows its own.
    model : SavedModel or path, optional
        Score this model, instead of fitting one.

    Returns
    -------
    Evaluation
        The `scores`, and each row's held-out prediction. It prints as the command's report.

    Raises
    ------
    KnnError
        If the rows, a file or a keyword is wrong, or a score misses `min_score` or `max_error`.

    Examples
    --------
    >>> titanic = pd.read_csv("sample_data/titanic.csv")
    >>> result = knn_cli.evaluate(titanic, target="survived", k=11, folds=5)
    >>> round(result.scores["accuracy"], 2), round(result.baseline["accuracy"], 2)
    (0.79, 0.62)
    """
    given = {"data": data, "target": target, **options}
    if isinstance(model, SavedModel):
        return Evaluation(model._run(_EVALUATE, given))
    return Evaluation(_EVALUATE.run(given | {"model": model}))


@documented(_NEIGHBORS)
def neighbors(
    data: Data | None = None,
    train: Data | None = None,
    *,
    model: SavedModel | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """List each row's nearest training rows, as `knn neighbors` does. It needs no target.

    Given only one table, it lists the nearest other rows to each of that table's own.

    Parameters
    ----------
    data : DataFrame, path, dict or list of dicts, optional
        The queries, which are the rows whose neighbours are wanted.
    train : DataFrame or path, optional
        The rows to look among.
    model : SavedModel or path, optional
        Look among this model's training rows, by its distance.

    Returns
    -------
    DataFrame
        A row for each neighbour, under its query's index. The columns are `query`, `rank`,
        `neighbor` and `distance`, and those of `show`. Rows are named by their id, or else by their
        index label. A file has no index, so its rows are counted from 1.

    Raises
    ------
    KnnError
        If the rows, a file or a keyword is wrong. The message says how to put it right.

    Examples
    --------
    >>> iris = pd.read_csv("sample_data/iris.csv")
    >>> knn_cli.neighbors(iris, ignore="species", k=2, show="species").loc[0].round(2)
       query  rank  neighbor  distance species
    0      0     1        17      0.13  setosa
    0      0     2        27      0.13  setosa
    """
    config = options.get("config")
    configured = {} if config is None else read_config(as_path(config, "config"))
    if train is None and model is None and configured.keys().isdisjoint(["train", "model"]):
        data, train = None, data
    given = {"data": data, "train": train, **options}
    if model is None:
        session = _NEIGHBORS.run(given)
        index = session.index_of("train")
        return session.listing(index, is_frame=index is not None)
    model = model if isinstance(model, SavedModel) else load_model(model)
    return model._listing(model._run(_NEIGHBORS, given))


@documented(_MATCH)
def match(data: Data, other: Data | None = None, **options: Any) -> pd.DataFrame:
    """Find each row's partner in another table, or the duplicates in one, as `knn match` does.

    Where names or other text are compared, knn decides which rows are the same thing. Places,
    numbers and categories alone get their nearest row.

    Parameters
    ----------
    data : DataFrame or path
        The rows to match.
    other : DataFrame or path, optional
        The rows to look among. Without it, knn finds the duplicates in `data`.

    Returns
    -------
    DataFrame
        The rows of `data`, with its index and types. Two tables add `match_<name>` for each column
        of `other`, `distance`, and for text a `score`. These are missing where nothing matches. One
        table adds `group`, which is the id or index label of the group's first row, and
        `group_size`. The command's notes are in `.attrs["notes"]`.

    Raises
    ------
    KnnError
        If the rows, a file or a keyword is wrong. The message says how to put it right.

    Examples
    --------
    >>> people = pd.DataFrame({"name": ["Ann", "Bo"], "age": [31, 58]})
    >>> controls = pd.DataFrame({"name": ["Cy", "Di", "Ed"], "age": [60, 45, 30]})
    >>> knn_cli.match(people, controls, on="age").match_name.tolist()
    ['Ed', 'Cy']
    """
    if isinstance(other, pd.DataFrame):
        # A named index says which row was matched, so it is shown like any other column.
        levels = [name for name in other.index.names if name is not None and name not in other]
        other = other.reset_index(levels) if levels else other
    session = _MATCH.run({"data": data, "other": other, **options})
    index = session.index_of("data")
    # Labels that recur would give two groups one name, so such groups keep their row numbers.
    return session.frame(labels={"group": index if index is not None and index.is_unique else None})


@documented(_IMPUTE)
def impute(data: Data, **options: Any) -> pd.DataFrame:
    """Fill missing cells from the nearest rows that have the value, as `knn impute` does.

    A missing number gets its neighbours' mean, and a missing category their vote.

    Parameters
    ----------
    data : DataFrame, path, dict or list of dicts
        The rows with gaps. They are not changed.

    Returns
    -------
    DataFrame
        A filled copy of `data`, with its index and types. The command's notes, which give each
        column's error, are in `.attrs["notes"]`.

    Raises
    ------
    KnnError
        If the rows, a file or a keyword is wrong. The message says how to put it right.

    Examples
    --------
    >>> titanic = pd.read_csv("sample_data/titanic.csv")
    >>> filled = knn_cli.impute(titanic, ignore="survived", columns="age")
    >>> int(titanic.age.isna().sum()), int(filled.age.isna().sum())
    (263, 0)
    """
    return _IMPUTE.run({"data": data, **options}).frame()


@documented(_OUTLIERS)
def outliers(data: Data, **options: Any) -> pd.DataFrame:
    """Score how strange each row is, and name the column most to blame, as `knn outliers` does.

    Parameters
    ----------
    data : DataFrame, path, dict or list of dicts
        The rows to score.

    Returns
    -------
    DataFrame
        The rows of `data`, with its index and types, and `outlier_score`, `outlier_rank` and
        `outlier_reason`. With `train`, it also has `p_value`. If only some rows are kept, the
        strangest come first. The command's notes are in `.attrs["notes"]`.

    Raises
    ------
    KnnError
        If the rows, a file or a keyword is wrong, or more rows are kept than `max_outliers`.

    Examples
    --------
    >>> iris = pd.read_csv("sample_data/iris.csv")
    >>> slipped = iris.copy()
    >>> slipped.loc[7, "petal_width"] = 20
    >>> knn_cli.outliers(slipped, top=1).outlier_reason.to_dict()
    {7: 'petal_width'}
    """
    return _OUTLIERS.run({"data": data, **options}).frame()
