"""Data frames in and out, for Python callers. A frame's cells mean what they would in a file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from knn_cli.arrays import Floats
from knn_cli.errors import KnnError
from knn_cli.files.cells import Cells
from knn_cli.files.columns import ColumnRequest, Interpreter
from knn_cli.files.numbers import MissingTokens
from knn_cli.files.styles import FileMarks, marks_proven_by, only_mark
from knn_cli.settings import Reading
from knn_cli.table import FRAME, Column, Names, Style, Table


def names_of(frame: Any) -> tuple[Names, bool]:
    """The columns' names, and whether they are more than pandas' own 0, 1, 2."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"Expected a pandas DataFrame, not {type(frame).__name__}.")
    if frame.columns.equals(pd.RangeIndex(frame.shape[1])):
        return Names(FRAME, [str(place + 1) for place in range(frame.shape[1])]), False
    names = [str(name).strip() for name in frame.columns]
    if len(set(names)) < len(names):
        raise KnnError(f"The columns of {FRAME} must have distinct names.")
    return Names(FRAME, names), True


def table_of(
    frame: Any, names: Names, requests: Mapping[str, ColumnRequest], reading: Reading
) -> tuple[Table, list[str]]:
    """The wanted columns, read against a model, and any notes."""
    missing_tokens, lines = MissingTokens(reading), np.arange(1, len(frame) + 1)
    numbers: dict[str, Floats] = {}
    texts: dict[str, Cells] = {}
    marks: set[str] = set()
    for name, request in requests.items():
        series = frame.iloc[:, names.position[name]]
        takes_numbers = (
            request.kind in ("number", "flag") and (request.training or Style()).unit != "%"
        )
        if takes_numbers and series.dtype.kind in "iuf":
            floats = series.to_numpy(np.float64, na_value=np.nan)
            if not np.isinf(floats).any():
                numbers[name] = floats
                continue
        codes, values = pd.factorize(series)
        texts[name] = Cells(codes, [*map(str, values), ""])
        if request.kind == "number" and not all(isinstance(value, str) for value in values):
            marks.add(".")  # As `str` writes a number.
    filled = {
        name: missing_tokens.filled(texts[name].values) if name in texts else []
        for name in requests
    }
    marks |= marks_proven_by(filled.values())
    interpreter = Interpreter(
        FRAME, missing_tokens, FileMarks(None, only_mark(marks), True), filled
    )
    columns: dict[str, Column] = {}
    for name, request in requests.items():
        interpreter.settle(name, request)
        if name in numbers:
            columns[name] = interpreter.of_numbers(name, numbers[name])
        else:
            columns[name] = interpreter.of_cells(name, texts[name], request, lines)
    return Table(FRAME, columns, lines), interpreter.notes


def frame_of(columns: Mapping[str, Floats | Cells], index: Any) -> pd.DataFrame:
    def values(column: Floats | Cells) -> Any:
        if not isinstance(column, Cells):
            return column
        return np.array([*column.values, None], object).take(column.codes)

    return pd.DataFrame({name: values(column) for name, column in columns.items()}, index=index)
