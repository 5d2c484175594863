"""The forms in which a Python caller can give rows."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
lazy import pandas as pd

from knn_cli.errors import CallError
from knn_cli.files.read.input import Input
from knn_cli.table.names import FRAME_NAMES
lazy from knn_cli.files.frames.reader import FrameInput

type Path = str | os.PathLike[str]
type Column = str | int
type Columns = Column | Iterable[Column]
type Row = Mapping[Any, Any] | pd.Series[Any]
type Data = pd.DataFrame | Path | Row | Sequence[Row]


def as_path(path: object, keyword: str) -> str:
    if not isinstance(path, str | os.PathLike):
        raise CallError(f"{keyword} must be a path, not {type(path).__name__}.")
    return os.path.expanduser(os.fsdecode(path))


def as_input(data: object, keyword: str) -> Input:
    """Return the rows that were given for a keyword as a command takes them."""
    if isinstance(data, str | os.PathLike):
        return as_path(data, keyword)
    return FrameInput(_as_frame(data, keyword), FRAME_NAMES[keyword])


def _as_frame(data: object, keyword: str) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        # A result may read its rows later. pandas copies them if the caller changes any meanwhile.
        return data.copy(deep=False)
    if isinstance(data, Mapping):
        if len(data) > 1 and all(
            isinstance(v, list | np.ndarray | pd.Series) for v in data.values()
        ):
            raise CallError(
                f"{keyword} is a dict of lists, but a dict stands for one row. Pass "
                f"pandas.DataFrame({keyword}) if the lists are columns, or [{keyword}] if they are "
                "one row's vectors."
            )
        return pd.DataFrame([dict(data)])
    if isinstance(data, pd.Series):
        return pd.DataFrame([data]).infer_objects()
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping | pd.Series) for row in data):
        return pd.DataFrame(list(map(dict, data)))
    raise CallError(
        f"{keyword} must be a pandas DataFrame, a path, a dict or a list of dicts, not "
        f"{type(data).__name__}. For an array, use pandas.DataFrame(array), or KNNClassifier or "
        "KNNRegressor."
    )
