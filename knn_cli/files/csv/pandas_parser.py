"""Records to columns by pandas, which is the quicker for long numbers and for much text."""

import io
import sys
from collections.abc import Collection
from typing import Any

import numpy as np

from knn_cli.files.cells import Cells
from knn_cli.files.csv.numpy_parser import parse_with_numpy
from knn_cli.files.csv.records import Dialect, Records
from knn_cli.files.reader import Parsed

# Cells this long, as vectors are, seldom recur, and are slow to compare.
_LONG_CELL = 1000


def _pandas() -> Any:
    """pandas loads pyarrow if it finds it, which costs a fifth more time and is of no use here."""
    hides_pyarrow = "pandas" not in sys.modules and "pyarrow" not in sys.modules
    if hides_pyarrow:
        sys.modules["pyarrow"] = None  # type: ignore[assignment]
    try:
        import pandas
    finally:
        if hides_pyarrow:
            sys.modules.pop("pyarrow", None)
    return pandas


def parse_with_pandas(
    records: Records, dialect: Dialect, numbers: Collection[int], texts: Collection[int]
) -> Parsed:
    pd, data = _pandas(), records.data
    if not (numbers or texts) or data.startswith(b"\xef\xbb\xbf"):  # pandas would drop that mark.
        return parse_with_numpy(records, dialect, numbers, texts)
    with_gaps = dialect.with_gaps.intersection(numbers)
    frame = pd.read_csv(
        io.BytesIO(data),
        sep=dialect.delimiter,
        decimal=dialect.mark,
        header=None,
        usecols=[*numbers, *texts],
        dtype=dict.fromkeys(texts, object) or None,
        na_values=dict.fromkeys(with_gaps, dialect.missing_tokens.spellings),
        na_filter=bool(with_gaps),
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )
    columns: Parsed = {}
    for place in texts:
        cells = frame.pop(place).to_numpy()
        is_long = len(cells[0]) > _LONG_CELL
        codes, values = (np.arange(len(cells)), cells) if is_long else pd.factorize(cells)
        columns[place] = Cells(codes.astype(np.int32), values.tolist())
    # pandas picks the type itself, since when told float it would read TRUE as 1.
    kinds = dict(zip(frame.columns.tolist(), frame.dtypes.tolist()))
    parsed = [place for place in numbers if kinds[place].kind in "if"]
    matrix = (frame if len(parsed) == len(kinds) else frame[parsed]).to_numpy(np.float64).T
    order = sorted(parsed) if len(parsed) == len(kinds) else parsed
    infinite = np.isinf(matrix).any(axis=1)
    columns |= {place: row for place, row, bad in zip(order, matrix, infinite) if not bad}
    if failed := {place for place in numbers if place not in columns}:
        dialect.with_gaps.update(failed)
        columns |= parse_with_pandas(records, dialect, failed - with_gaps, failed & with_gaps)
    return columns
