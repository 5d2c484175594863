"""Parsing records into columns, which pandas does."""

import codecs
import io
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from knn_cli.files.reader import Parsed
from knn_cli.table.cells import Cells

# Cells this long, as vectors are, seldom recur, and are slow to compare.
_LONG_CELL = 1000


def parse_records(
    data: bytes,
    delimiter: str,
    numbers: Collection[int],
    texts: Collection[int],
    mark: str = ".",
    gaps: Sequence[str] = (),
) -> Parsed:
    """A column of `numbers` comes as text if it holds anything but plain numbers and `gaps`."""
    if not numbers and not texts:
        return {}
    gaps_by_place: Any = dict.fromkeys(numbers, gaps)
    frame: Any = pd.read_csv(
        # pandas drops a first byte order mark, and here that would be part of a cell.
        io.BytesIO(codecs.BOM_UTF8 + data if data.startswith(codecs.BOM_UTF8) else data),
        sep=delimiter,
        decimal=mark,
        header=None,
        usecols=[*numbers, *texts],
        dtype=dict.fromkeys(texts, object) or None,
        na_values=gaps_by_place,
        na_filter=bool(gaps),
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )
    columns: Parsed = {}
    for place, column in zip(
        frame.columns.tolist(), (each.to_numpy() for _, each in frame.items())
    ):
        if place in texts:
            is_long = len(column[0]) > _LONG_CELL
            codes, values = (np.arange(len(column)), column) if is_long else pd.factorize(column)
            columns[place] = Cells(codes.astype(np.int32), values.tolist())
        # pandas picks the type itself, since when told float it would read TRUE as 1.
        elif column.dtype.kind == "i" or (column.dtype.kind == "f" and not np.isinf(column).any()):
            columns[place] = column.astype(np.float64, copy=False)
    return columns | parse_records(data, delimiter, (), set(numbers).difference(columns))
