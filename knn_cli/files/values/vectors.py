"""Reading cells that hold a list of numbers, as JSON, Python, NumPy and PostgreSQL write one."""

import io
import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
lazy import pandas as pd

from knn_cli.arrays import Bools, Floats
from knn_cli.files.values.numbers import MissingTokens
from knn_cli.table.cells import Cells
from knn_cli.table.stored import Stored

# NumPy prints this in place of the middle of a long array.
ELLIPSIS = "..."
# A column is vectors when this share of its cells has one length, or all of them but one.
_USUAL_SHARE = 0.9
# About this many cells are sampled to find that length.
_SAMPLE_SIZE = 30


def parse_vector(cell: str) -> list[float]:
    """Return the numbers in a list, with NaN for an ellipsis or a null; or [] for other cells."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return []
    inside = cell.strip("[]{} ")
    if "np." in inside:
        inside = re.sub(r"np\.\w+\(|\)", "", inside)
    items = inside.split(",") if "," in inside else inside.split()
    try:
        return [math.nan if n.strip() in (ELLIPSIS, "null", "None") else float(n) for n in items]
    except ValueError:
        return []


def usual_length(cells: Sequence[str]) -> int:
    """Return how many numbers a column's filled cells hold each, or 0 if they are not vectors."""
    cells = [cell for cell in cells[:: len(cells) // _SAMPLE_SIZE + 1] if cell != "[]"]
    if not any(cell[:1] in "[{" for cell in cells):
        return 0
    ((length, count),) = Counter(len(parse_vector(cell)) for cell in cells).most_common(1)
    is_usual = count >= _USUAL_SHARE * len(cells) or 2 <= count == len(cells) - 1
    return length if length > 1 and is_usual else 0


def quick_vectors(cells: Cells, length: int, gaps: MissingTokens) -> Floats | Cells:
    """Return vectors, so that a batch's text need not be kept; or the cells, if one is bad."""
    if isinstance(cells.values, Stored) and cells.values.numbers.shape[1:] == (length,):
        return cells.values.numbers
    read, unread = read_with_gaps(cells.values, length, gaps)
    return cells if unread.any() else read.take(cells.codes, axis=0)


def read_with_gaps(cells: Sequence[str], length: int, gaps: MissingTokens) -> tuple[Floats, Bools]:
    """Return a row for each cell plus a last row of NaN, and a mask of the unreadable cells."""
    vectors = np.full((len(cells) + 1, length), np.nan)
    form = "[]", length - 1
    plain = [
        row for row, cell in enumerate(cells) if (cell[:1] + cell[-1:], cell.count(",")) == form
    ]
    if plain:
        with suppress(ValueError):  # The loop below finds which cell is no list of numbers.
            vectors[plain] = _numbers_between_commas(cells, plain).reshape(-1, length)
    unread = np.zeros(len(cells), bool)
    for row in np.flatnonzero(~np.isfinite(vectors[:-1]).all(axis=1)).tolist():
        numbers = parse_vector(cell := cells[row].strip())
        is_complete = len(numbers) == length and np.isfinite(numbers).all()
        vectors[row] = numbers if is_complete else np.nan
        unread[row] = not (is_complete or cell == "[]" or gaps.is_gap(cell))
    return vectors, unread


def _numbers_between_commas(cells: Sequence[str], rows: list[int]) -> Floats:
    """Read the lists as one long column, which pandas does three times as fast as `float`."""
    text = io.BytesIO(",".join(cells[row][1:-1] for row in rows).encode())
    frame = pd.read_csv(
        text, header=None, lineterminator=",", sep=";", na_filter=False, low_memory=False
    )
    if frame.shape[1] > 1 or frame[0].dtype.kind not in "if":
        raise ValueError("not all numbers")
    return frame[0].to_numpy(float)
