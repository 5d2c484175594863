"""Numbers to text, one at a time or an array at once."""

from collections.abc import Callable

import numpy as np
import orjson

from knn_cli.arrays import CACHE_CELLS, Floats, slices

# Fourteen digits are far past the promised 1e-9, and hide the last bits' noise.
_DIGITS = 14
_FORM = f"%.{_DIGITS}g"
# Between these powers of ten, both that form and JSON write a number without an exponent.
_LOWEST, _HIGHEST = -4, 12
_SCALES = np.array([10 ** (_DIGITS - 1 - power) for power in range(_LOWEST, _HIGHEST + 1)], float)


def number_text(value: float, mark: str) -> str:
    return "" if value != value else (_FORM % (value + 0.0)).replace(".", mark)


def number_rows(
    columns: list[Floats], delimiter: str, mark: str, cell: Callable[[str], bytes]
) -> list[bytes]:
    """Each row's `cell(number_text(...))` of every column, with the delimiter between them.

    orjson prints an array several times faster than Python prints its numbers. It gives the
    shortest digits that read back the same, so rounded numbers come out as `number_text` has them.
    """
    needs_quotes = delimiter in f"{mark}-0123456789"
    rows: list[bytes] = []
    for part in slices(len(columns[0]), CACHE_CELLS // len(columns)):
        numbers = np.array([column[part] for column in columns], float).T.ravel()
        plain = np.full(len(numbers), np.nan) if needs_quotes else _rounded(numbers)
        text = _printed(plain, len(columns), delimiter, mark)
        if others := numbers[np.isnan(plain)].tolist():
            cells = {value: cell(number_text(value, mark)) for value in set(others)}
            text = text.replace(b"%", b"%%").replace(b"null", b"%b") % tuple(map(cells.get, others))
        rows += text.split(b"\n")
    return rows


def as_written(numbers: Floats) -> Floats:
    """The numbers that their `number_text` stands for."""
    rounded = _rounded(numbers)
    others = np.flatnonzero(np.isnan(rounded) & ~np.isnan(numbers))
    rounded[others] = [float(_FORM % value) for value in numbers.take(others).tolist()]
    return rounded


def _rounded(numbers: Floats) -> Floats:
    """To `_DIGITS` digits; NaN for a number that needs an exponent."""
    with np.errstate(all="ignore"):
        power = np.floor(np.log10(np.abs(numbers))).astype(np.intp)
        scale = _SCALES.take(power - _LOWEST, mode="clip")
        scaled = numbers * scale
        digits = np.rint(scaled)
        rounded: Floats = digits / scale + 0.0  # Both are exact, so this is the nearest float.
        # A product that came out at just a half may have been on either side of it.
        halves = np.flatnonzero(np.abs(scaled - digits) == 0.5)
    rounded[halves] = [float(_FORM % value) for value in numbers.take(halves).tolist()]
    size = np.abs(scaled)
    rounded[(size >= 10**_DIGITS) | ((size < 10 ** (_DIGITS - 1)) & (numbers != 0))] = np.nan
    return rounded


def _printed(numbers: Floats, width: int, delimiter: str, mark: str) -> bytes:
    """Lines of `width` numbers each. NaN is `null`."""
    json = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
    text = np.frombuffer(json, np.uint8, offset=1).copy()
    ends = np.append(np.flatnonzero(text == ord(",")), len(text) - 1)
    if mark != ".":
        text[text == ord(".")] = ord(mark)
    text[ends] = ord(delimiter)
    text[ends[width - 1 :: width]] = ord("\n")
    if len(whole := ends[numbers == np.rint(numbers)]):  # These end in ".0".
        kept = np.ones(len(text), bool)
        kept[whole - 1] = kept[whole - 2] = False
        text = text[kept]
    return text[:-1].tobytes()
