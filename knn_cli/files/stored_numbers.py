"""Numbers that a format stores as such, made to mean what they would in a CSV file."""

import json

import numpy as np

from knn_cli.arrays import CACHE_CELLS, Bools, Floats, slices
from knn_cli.files.cells import Cells

# Powers of ten up to 10²² are exact, so dividing by one gives the nearest float.
_POWERS = np.array([10**power for power in range(23)], float)


def as_float64(numbers: Floats) -> Floats:
    """A float32 becomes the short decimal that prints it: 0.1, not 0.10000000149."""
    if numbers.dtype != np.float32:
        return np.asarray(numbers, np.float64)
    narrow, wide = numbers.ravel(), np.empty(numbers.size)
    with np.errstate(all="ignore"):
        for part in slices(len(wide), CACHE_CELLS):
            wide[part] = _shortest(narrow[part])
    return wide.reshape(numbers.shape)


def plain_floats(numbers: Floats) -> Floats | None:
    """As float64; or None if one is infinite, or is a whole number that would lose digits."""
    floats = as_float64(numbers)
    is_bad = np.isinf(floats) if numbers.dtype.kind == "f" else np.abs(floats) >= 2**53
    return None if is_bad.any() else floats


def with_gaps(filled: Floats, is_filled: Bools) -> Floats:
    """Numbers or vectors put in their places, with NaN in the others."""
    if len(filled) == len(is_filled):
        return filled
    whole = np.full((len(is_filled), *filled.shape[1:]), np.nan)
    whole[is_filled] = filled
    return whole


def _shortest(narrow: Floats) -> Floats:
    """Rounded to the fewest digits, from six to nine, that give the same float32 back."""
    exact = narrow.astype(np.float64)
    decimals = 5 - np.floor(np.log10(np.abs(exact))).astype(np.intp)
    # Those that are very large or small are printed and read back.
    far = np.flatnonzero(((decimals < 0) | (decimals > len(_POWERS) - 4)) & (np.abs(exact) > 0))
    # Whatever fits with some digits fits with more, so the misses say how many more are needed.
    scale = _POWERS.take(decimals, mode="clip")
    for finer in scale, 10 * scale, 100 * scale:
        decimals += (np.rint(exact * finer) / finer).astype(np.float32) != narrow
    scale = _POWERS.take(decimals, mode="clip")
    shortest: Floats = np.rint(exact * scale) / scale
    shortest[far] = narrow[far].astype(str).astype(np.float64)
    return shortest


def number_cells(numbers: Floats) -> Cells:
    """Finite numbers in their shortest exact text, whole ones with no point. NaN is empty."""
    distinct, codes = np.unique(numbers, return_inverse=True)
    text = str((distinct + 0.0).tolist())[1:-1] + ", " if len(distinct) else ""
    return Cells(codes, text.replace(".0,", ",").replace("nan", "").split(", ")[:-1])


def json_text(value: object) -> str:
    """Write a list or a dict as JSON. A float32 keeps its own few digits."""

    def plain(item: object) -> object:
        if isinstance(item, np.ndarray | np.generic) and item.dtype.kind in "biufO":
            return (as_float64(np.asarray(item)) if item.dtype.kind == "f" else item).tolist()
        return str(item)

    return json.dumps(value, default=plain, ensure_ascii=False, separators=(",", ":"))


def stored_cells(column: Floats | Cells) -> Cells:
    return column if isinstance(column, Cells) else number_cells(column)
