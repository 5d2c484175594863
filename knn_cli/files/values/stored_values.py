"""Making `Stored` values from arrays and Python objects, and printing each type as text."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from knn_cli.arrays import CACHE_CELLS, Array, Bools, Floats, Ints, slices
from knn_cli.files.values.dates import read_dates, seconds_since_1970
from knn_cli.files.values.durations import HOURS_FIRST, duration_text, parse_seconds
from knn_cli.files.values.numbers import parse_number
from knn_cli.table.cells import Cells
from knn_cli.table.column import Style
from knn_cli.table.stored import (
    CLOCK_TYPES,
    DATE_TYPES,
    NUMBER_TYPES,
    CellType,
    Stored,
    is_of_type,
    main_type,
)

# Powers of ten up to 10²² are exact, so dividing by one gives the nearest float.
_POWERS = np.array([10**power for power in range(23)], float)


def as_float64(numbers: Array) -> Floats:
    """Widen to float64, so that a float32 that prints as 0.1 gives 0.1, not 0.10000000149."""
    if numbers.dtype != np.float32:
        return np.asarray(numbers, np.float64)
    narrow, wide = numbers.ravel(), np.empty(numbers.size)
    with np.errstate(all="ignore"):
        for part in slices(len(wide), CACHE_CELLS):
            wide[part] = _shortest(narrow[part])
    return wide.reshape(numbers.shape)


def _shortest(narrow: Floats) -> Floats:
    """Round to the fewest significant digits, from six to nine, that give the same float32."""
    exact = narrow.astype(np.float64)
    decimals = 5 - np.floor(np.log10(np.abs(exact))).astype(np.intp)
    # Numbers too large or too small for an exact power of ten are printed and read back instead.
    far = np.flatnonzero(((decimals < 0) | (decimals > len(_POWERS) - 4)) & (np.abs(exact) > 0))
    # A number that survives rounding also survives with more digits, so each failure adds a digit.
    scale = _POWERS.take(decimals, mode="clip")
    for finer in scale, 10 * scale, 100 * scale:
        decimals += (np.rint(exact * finer) / finer).astype(np.float32) != narrow
    scale = _POWERS.take(decimals, mode="clip")
    shortest: Floats = np.rint(exact * scale) / scale
    shortest[far] = narrow[far].astype(str).astype(np.float64)
    return shortest


def one_per_row(values: Stored) -> Cells:
    """Return a column whose rows hold these values, in order."""
    return Cells(np.arange(len(values), dtype=np.int32), values)


def of_numbers(array: Array, is_gap: Bools | None = None) -> Stored:
    """Store numbers. An infinity, or a whole number that a float would round, counts as text."""
    numbers, is_whole = as_float64(array), array.dtype.kind in "iu"
    is_text = np.abs(numbers) >= 2**53 if is_whole else np.isinf(numbers)
    if is_gap is not None:
        is_text &= ~is_gap
        numbers = np.where(is_gap, np.nan, numbers)
    if is_text.any():
        numbers = np.where(is_text, np.nan, numbers)

    def print_at(places: Ints) -> list[str]:
        shown = array.take(places) if is_whole else as_float64(array.take(places)) + 0.0
        texts = np.array([str(number).removesuffix(".0") for number in shown.tolist()], object)
        texts[np.isnan(numbers.take(places)) & ~is_text.take(places)] = ""
        return list(texts.tolist())

    return Stored("whole" if is_whole else "number", numbers, print_at, is_text)


def ranks_with_gaps(ranks: Array) -> Array | Cells:
    """Return a column of whole numbers for output, with a gap in place of each 0."""
    # An array of integers cannot hold a gap, but cells of stored values can.
    return ranks if ranks.all() else one_per_row(of_numbers(ranks, ranks == 0))


def of_vectors(filled: Array, is_gap: Bools) -> Stored | None:
    """Store vectors, or return None unless all are finite. `filled` has no rows for the gaps."""
    if not np.isfinite(matrix := as_float64(filled)).all():
        return None
    if is_gap.any():
        matrix = np.insert(matrix, np.flatnonzero(is_gap) - np.arange(is_gap.sum()), np.nan, axis=0)

    def print_at(places: Ints) -> list[str]:
        return ["" if np.isnan(row[0]) else _json_text(row) for row in matrix.take(places, axis=0)]

    return Stored("vector", matrix, print_at, np.zeros(len(matrix), bool))


def of_seconds(kind: CellType, seconds: Floats, zones: Floats | None = None) -> Stored:
    """Store dates, times or durations. Datetimes all at midnight are dates, as in pandas."""
    if kind == "datetime" and zones is None and not np.nan_to_num(seconds % 86400).any():
        kind = "date"

    def print_at(places: Ints) -> list[str]:
        taken, ahead = seconds.take(places), None if zones is None else zones.take(places)
        if kind in CLOCK_TYPES:
            return [duration_text(value, 2 if kind == "time" else 1) for value in taken.tolist()]
        texts = _date_texts(taken, kind == "date", ahead)
        return ["" if is_gap else text for text, is_gap in zip(texts, np.isnan(taken).tolist())]

    return Stored(kind, seconds, print_at, np.zeros(len(seconds), bool), zones)


def of_periods(array: Any) -> Cells:
    """Store pandas periods, such as months, as the dates on which they start."""
    codes, distinct = array.factorize(use_na_sentinel=False)
    texts = ["" if is_gap else str(period) for period, is_gap in zip(distinct, distinct.isna())]
    dates = of_seconds("datetime", seconds_since_1970(distinct.to_timestamp()))
    return Cells(codes, replace(dates, print_at=Stored.of_texts(texts).print_at))


def of_written(texts: Sequence[str], kind: CellType) -> Stored:
    """Store cells that knn has written as text, in a column of the type `kind`."""
    if kind in NUMBER_TYPES:
        numbers = np.array([parse_number(text.replace(",", ".")) for text in texts])
    elif kind in DATE_TYPES:
        kind = "datetime" if ":" in "".join(texts) else kind
        numbers = np.rint(read_dates(texts, Style())[0] * 86400)
    elif kind in CLOCK_TYPES:
        numbers = np.array([parse_seconds(text, HOURS_FIRST) for text in texts])
    elif kind == "boolean":
        numbers = np.array([text.lower() in ("true", "1") for text in texts], float)
    else:
        return Stored.of_texts(texts, "category" if kind == "category" else "text")
    return Stored.of_texts(texts, kind, numbers)


def _date_texts(seconds: Floats, is_day: bool, zones: Floats | None) -> list[str]:
    whole, part = np.divmod(np.nan_to_num(seconds if zones is None else seconds + zones), 1)
    moments = whole.astype("datetime64[s]") + np.rint(part * 1e6).astype("timedelta64[us]")
    iso = np.datetime_as_string(moments, "D" if is_day else "us").tolist()
    texts = [text.replace("T", " ").removesuffix(".000000") for text in iso]
    for place, zone in enumerate(() if zones is None else zones.tolist()):
        sign = "-" if zone < 0 else "+"
        texts[place] += sign + duration_text(abs(zone), 2)[:5] if zone else "Z"
    return texts


def of_objects(objects: Sequence[Any], booleans: Sequence[str] = ("False", "True")) -> Cells:
    """Store Python values, where None is a gap, under their commonest type other than text."""
    classes = set(map(type, objects)) - {type(None)}
    if classes and classes <= {float, int}:
        array = np.array(objects, float)
        is_whole = not np.nan_to_num(array % 1).any() if np.isfinite(array).any() else False
        if not (np.abs(array) >= 2**53).any():
            return one_per_row(replace(of_numbers(array), type="whole" if is_whole else "number"))
    if classes <= {str}:
        distinct = Cells.of(objects)
        strings = [text or "" for text in distinct.values]
        return Cells(distinct.codes, Stored.of_texts(strings, "text" if classes else "empty"))
    keys: list[Any] = [described(value, booleans) for value in objects]
    cells = Cells.of(keys)
    kinds, numbers, texts, zones = zip(*cells.values)
    kind = main_type([name for name, _ in Counter(kinds).most_common()])
    fits = np.array([is_of_type(name, kind) for name in kinds])
    if kind == "datetime":  # A date among datetimes stands for its midnight.
        texts = tuple(f"{t} 00:00:00" if name == "date" else t for name, t in zip(kinds, texts))
    stored = Stored.of_texts(texts, kind, np.where(fits, np.array(numbers, float), np.nan))
    return Cells(cells.codes, replace(stored, zones=np.array(zones) if any(zones) else None))


def described(value: Any, booleans: Sequence[str]) -> tuple[CellType, float | None, str, float]:
    """Return a value's type, its number, its text, and its time zone's offset in seconds."""
    match value:
        case str():
            return "text", None, value, 0
        case None:
            return "empty", None, "", 0
        case bool() | np.bool_():
            return "boolean", float(value), booleans[int(value)], 0
        case Decimal() if value.is_finite():
            return "number", float(value), f"{value:f}", 0
        case Real() if abs(float(value)) < 2**53:
            text = str(value).removesuffix(".0")
            return "number" if value % 1 else "whole", float(value), text, 0
        case datetime():
            seconds = value.replace(tzinfo=value.tzinfo or UTC).timestamp()
            ahead = (value.utcoffset() or timedelta()).total_seconds()
            return "datetime", seconds, str(value), ahead
        case date():
            return "date", (value - date(1970, 1, 1)).total_seconds(), str(value), 0
        case time():
            seconds = (datetime.combine(date.min, value, None) - datetime.min).total_seconds()
            return "time", seconds, duration_text(seconds, 2), 0
        case timedelta():
            return "duration", value.total_seconds(), duration_text(value.total_seconds()), 0
        case list() | tuple() | dict() | np.ndarray():
            return "text", None, _json_text(value), 0
        case bytes():
            return "text", None, value.decode(errors="replace"), 0
    return "text", None, str(getattr(value, "value", value)), 0  # A sheet's #DIV/0! has a value.


def _json_text(value: object) -> str:
    def plain(item: object) -> object:
        if isinstance(item, np.ndarray | np.generic) and item.dtype.kind in "biufOU":
            return (as_float64(np.asarray(item)) if item.dtype.kind == "f" else item).tolist()
        return str(item)

    return json.dumps(value, default=plain, ensure_ascii=False, separators=(",", ":"))
