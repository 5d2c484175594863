"""Which parser turns a file's records into columns. Tests hold both to one result."""

from collections.abc import Callable, Collection, Sequence

from knn_cli.files.csv.decimals import MOST_DIGITS
from knn_cli.files.csv.numpy_parser import LONGEST_QUICK_TEXT, parse_with_numpy
from knn_cli.files.csv.pandas_parser import parse_with_pandas
from knn_cli.files.csv.records import Dialect, Records
from knn_cli.files.reader import Parsed

# Does the work of `Batch.columns`.
Parser = Callable[[Records, Dialect, Collection[int], Collection[int]], Parsed]

# NumPy's parser takes long cells one at a time. With this many, pandas repays its import.
_PANDAS_CELLS = 1_000_000
# pandas has a cost for each column of each batch, which past this many outweighs its speed.
_PANDAS_COLUMNS = 1000
_SAMPLED_ROWS = 8


def long_shares(first_cells: Sequence[Sequence[str]]) -> tuple[list[float], list[float]]:
    """Each column's share of cells that NumPy would take one at a time: as numbers, and as text."""
    samples = [cells[:_SAMPLED_ROWS] for cells in first_cells]
    numbers = [sum(len(c) > MOST_DIGITS + 2 or "e" in c for c in cells) for cells in samples]
    texts = [max(map(len, cells), default=0) > LONGEST_QUICK_TEXT for cells in samples]
    return [count / _SAMPLED_ROWS for count in numbers], list(map(float, texts))


def parser_for(
    n_rows: float,
    shares: tuple[list[float], list[float]],
    numbers: Collection[int],
    texts: Collection[int],
) -> Parser:
    """Given about how many rows the file has, its `long_shares`, and the columns wanted."""
    # A long number costs about twice what a long text does.
    n_long = 2 * sum(shares[0][p] for p in numbers) + sum(shares[1][p] for p in texts)
    is_slow = n_long * n_rows >= _PANDAS_CELLS and n_long >= (len(numbers) + len(texts)) / 4
    return parse_with_pandas if is_slow and len(shares[0]) <= _PANDAS_COLUMNS else parse_with_numpy
