"""Writing numbers as text, one at a time or an array at once."""

from collections.abc import Callable

import numpy as np

from knn_cli.arrays import Floats, spaced

# Fourteen digits are far more than the promised accuracy of 1e-9, and hide rounding noise.
_FORM = "%.14g"
# This many numbers are looked at to see whether a column repeats its values.
_SAMPLE_SIZE = 512


def number_text(value: float, mark: str) -> str:
    return "" if value != value else (_FORM % (value + 0.0)).replace(".", mark)


def encoded_numbers(
    numbers: Floats, delimiter: str, mark: str, encode: Callable[[str], bytes]
) -> list[bytes]:
    """Return `encode(number_text(...))` for each number. `encode` adds any quotes that it needs."""
    sample = numbers.take(spaced(len(numbers), _SAMPLE_SIZE))
    places = None
    if len(set(sample.tolist())) < 0.9 * len(sample):  # Each repeated value is printed only once.
        numbers, places = np.unique(numbers, return_inverse=True)
    if delimiter in f"{mark}+-0123456789einf":
        cells = [encode(number_text(number, mark)) for number in numbers.tolist()]
    else:
        text = _printed(numbers).replace(b".", mark.encode()).replace(b"nan", encode(""))
        cells = text.split(b"\n")[:-1]
    return cells if places is None else list(np.array(cells, object).take(places).tolist())


def as_written(numbers: Floats) -> Floats:
    """Round numbers to the digits that their text would have."""
    return np.array(_printed(numbers).split(), float)


def _printed(numbers: Floats) -> bytes:
    """Print one number on each line. One format call is twice as quick as a call for each."""
    return f"{_FORM}\n".encode() * len(numbers) % tuple((numbers + 0).tolist())
