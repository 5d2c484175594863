"""A batch's records to columns of cells: by pandas for large files, and without it for small ones.

Importing pandas takes longer than reading a few megabytes, so small files do without.
"""

import io
import sys
from collections.abc import Callable, Collection
from dataclasses import field
from itertools import chain, compress
from typing import Any

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.files.cells import Cells, numbering
from knn_cli.files.numbers import MissingTokens, plain_numbers
from knn_cli.files.records import Batch, split_cells
from knn_cli.plain_data import plain_data

# From these sizes on, pandas repays its import: against NumPy's reader, and against `csv`.
_PANDAS_BYTES, _PANDAS_ROWS = 24 << 20, 400_000
_CSV_BYTES = 5 << 19
# Even once it is imported, it has a cost for each call and for each column.
_LEAST_PANDAS_BYTES, _PANDAS_COLUMNS = 192 << 10, 1000


@plain_data
class Dialect:
    delimiter: str
    mark: str  # The decimal mark.
    width: int
    missing_tokens: MissingTokens
    # The columns of numbers in which gaps have been met. Looking for them in all is slow.
    with_gaps: set[int] = field(default_factory=set)


# Gives the columns at some positions as numbers, and others as text. A column asked for as numbers
# comes back as text if any of its cells is more than a plain number or a gap.
Parser = Callable[[Batch, Dialect, Collection[int], Collection[int]], dict[int, Floats | Cells]]


def parser_for(n_bytes: int, n_rows: float, width: int) -> Parser:
    """The quickest for a file of this size, counting the time that pandas takes to import."""
    if width > _PANDAS_COLUMNS or n_bytes < _LEAST_PANDAS_BYTES:
        return parse_plainly
    if n_bytes >= _PANDAS_BYTES or n_rows >= _PANDAS_ROWS or "pandas" in sys.modules:
        return parse_with_pandas
    return parse_plainly if n_bytes < _CSV_BYTES else _parse_either_way


def _parse_either_way(
    batch: Batch, dialect: Dialect, numbers: Collection[int], texts: Collection[int]
) -> dict[int, Floats | Cells]:
    loaded = _loaded(batch, dialect, numbers, texts)
    return loaded or parse_with_pandas(batch, dialect, numbers, texts)


def parse_plainly(
    batch: Batch, dialect: Dialect, numbers: Collection[int], texts: Collection[int]
) -> dict[int, Floats | Cells]:
    if (columns := _loaded(batch, dialect, numbers, texts)) is not None:
        return columns
    flat = list(
        chain.from_iterable(split_cells(map(bytes.decode, batch.records), dialect.delimiter))
    )
    columns = {place: Cells.of(flat[place :: dialect.width]) for place in texts}
    for place in numbers:
        cells = flat[place :: dialect.width]
        plain = _numbers_and_gaps(cells, dialect)
        columns[place] = Cells.of(cells) if plain is None else plain
    return columns


def _loaded(
    batch: Batch,
    dialect: Dialect,
    numbers: Collection[int],
    texts: Collection[int],
) -> dict[int, Floats | Cells] | None:
    """By NumPy's reader, which is three times quicker than `csv` but knows neither gaps nor spaces
    before a quote. None if it meets either."""
    has_quotes = b'"' in batch.data
    if (
        not (numbers or texts)
        or not len(batch)
        or dialect.mark != "."
        or (has_quotes and not batch.quotes_open_cells and b' "' in batch.data)
    ):
        return None
    codes = {place: numbering() for place in texts}
    try:
        matrix = np.loadtxt(
            io.BytesIO(batch.data),
            comments=None,
            delimiter=dialect.delimiter,
            converters={place: each.__getitem__ for place, each in codes.items()},
            usecols=[*numbers, *texts],
            ndmin=2,
            encoding="utf-8",
            quotechar='"',
        )
    except ValueError:
        return None
    if len(matrix) != len(batch) or not np.isfinite(matrix).all():
        return None
    columns: dict[int, Floats | Cells] = dict(zip(numbers, matrix[:, : len(numbers)].T.copy()))
    for place, column in zip(texts, matrix[:, len(numbers) :].T):
        values = [value.lstrip(" ") for value in codes[place]]
        if has_quotes and values != list(codes[place]):  # Such spaces count inside quotes.
            return None
        columns[place] = Cells(column.astype(np.int32), values)
    return columns


def _numbers_and_gaps(cells: list[str], dialect: Dialect) -> Floats | None:
    filled = ~np.fromiter(
        map(set(dialect.missing_tokens.spellings).__contains__, cells), bool, len(cells)
    )
    plain = plain_numbers(
        cells if filled.all() else list(compress(cells, filled.tolist())), dialect.mark
    )
    if plain is None:
        return None
    numbers = np.full(len(cells), np.nan)
    numbers[filled] = plain
    return numbers


def parse_with_pandas(
    batch: Batch, dialect: Dialect, numbers: Collection[int], texts: Collection[int]
) -> dict[int, Floats | Cells]:
    import pandas as pd

    if not len(batch) or not (numbers or texts) or batch.data.startswith(b"\xef\xbb\xbf"):
        return parse_plainly(batch, dialect, numbers, texts)
    with_gaps = dialect.with_gaps.intersection(numbers)
    read_csv: Any = pd.read_csv  # Its stubs do not know that columns may be numbered.
    frame = read_csv(
        io.BytesIO(batch.data),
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
    columns: dict[int, Floats | Cells] = {}
    for place in texts:
        codes, values = pd.factorize(frame[place].to_numpy())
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
        columns |= parse_with_pandas(batch, dialect, failed - with_gaps, failed & with_gaps)
    return columns
