"""Records to columns. pandas is the parser, and NumPy's stands in for it on small files."""

import io
import re
import sys
from collections.abc import Callable, Collection
from dataclasses import field
from itertools import compress
from typing import Any

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.files.cells import Cells, numbering
from knn_cli.files.csv.records import Records
from knn_cli.files.numbers import MissingTokens, plain_numbers
from knn_cli.files.reader import Parsed
from knn_cli.plain_data import plain_data

# From this size on, a file repays the time that pandas takes to import. NumPy is nearly as quick
# as pandas on a file with no quotes and no decimal commas, so that must be larger.
_PANDAS_BYTES, _PLAIN_PANDAS_BYTES = 3 << 20, 12 << 20
# pandas has a cost for each column of each batch, which past this many outweighs its speed.
_PANDAS_COLUMNS = 1000
# Cells this long, as vectors are, seldom recur, and are slow to compare.
_LONG_CELL = 1000


@plain_data
class Dialect:
    delimiter: str
    mark: str  # The decimal mark.
    missing_tokens: MissingTokens
    # The columns of numbers in which gaps have been met. Looking for them in all is slow.
    with_gaps: set[int] = field(default_factory=set)


# Does the work of `Batch.columns`.
Parser = Callable[[Records, Dialect, Collection[int], Collection[int]], Parsed]


def parser_for(n_bytes: int, n_columns: int, is_plain: bool) -> Parser:
    least_bytes = _PLAIN_PANDAS_BYTES if is_plain else _PANDAS_BYTES
    is_large = n_bytes >= least_bytes and n_columns <= _PANDAS_COLUMNS
    return parse_with_pandas if is_large else parse_with_numpy


def parse_with_numpy(
    records: Records, dialect: Dialect, numbers: Collection[int], texts: Collection[int]
) -> Parsed:
    if not numbers and not texts:
        return {}
    data = _without_indents(records.data, dialect.delimiter)
    # NumPy knows neither gaps nor decimal commas, so such numbers go by way of their text.
    with_gaps = dialect.with_gaps.intersection(numbers) if dialect.mark == "." else set(numbers)
    if not with_gaps and (columns := _as_floats(data, dialect.delimiter, numbers, texts)):
        return columns
    places = [*numbers, *texts]
    cells = dict(zip(places, _loaded(data, dialect.delimiter, places, object).T.tolist()))
    columns = {place: Cells.of(cells[place]) for place in texts}
    for place in numbers:
        plain = _numbers_and_gaps(cells[place], dialect)
        columns[place] = Cells.of(cells[place]) if plain is None else plain
        if plain is None or np.isnan(plain).any():
            dialect.with_gaps.add(place)
    return columns


def _without_indents(data: bytes, delimiter: str) -> bytes:
    """Without the spaces at the start of a cell, which pandas and `csv` skip by themselves."""
    separator = delimiter.encode()
    if b" " not in data or not (data[:1] == b" " or separator + b" " in data or b"\n " in data):
        return data
    if b'"' not in data:
        while separator + b" " in data or b"\n " in data:
            data = data.replace(separator + b" ", separator).replace(b"\n ", b"\n")
        return data.lstrip(b" ")
    # A quoted cell is matched whole, so that nothing inside it is taken for the start of a cell.
    start = rb"(\A|\n|" + re.escape(separator) + rb') *("[^"]*+(?:""[^"]*+)*+")?'
    return re.sub(start, rb"\1\2", data)


def _as_floats(
    data: bytes, delimiter: str, numbers: Collection[int], texts: Collection[int]
) -> Parsed | None:
    """Each text is given a number as it is met. None if a cell of `numbers` is not finite."""
    codes = {place: numbering() for place in texts}
    converters = {place: each.__getitem__ for place, each in codes.items()}
    try:
        matrix = _loaded(data, delimiter, [*numbers, *texts], float, converters)
    except ValueError:
        return None
    if not np.isfinite(matrix).all():
        return None
    columns: Parsed = dict(zip(numbers, matrix[:, : len(numbers)].T.copy()))
    for place, column in zip(texts, matrix[:, len(numbers) :].T):
        columns[place] = Cells(column.astype(np.int32), list(codes[place]))
    return columns


def _loaded(
    data: bytes, delimiter: str, places: list[int], dtype: type, converters: Any = None
) -> Floats:
    return np.loadtxt(
        io.BytesIO(data),
        dtype,
        comments=None,
        delimiter=delimiter,
        converters=converters,
        usecols=places,
        ndmin=2,
        encoding="utf-8",
        quotechar='"',
    )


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
        cells = frame[place].to_numpy()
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
