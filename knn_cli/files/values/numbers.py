"""Reading numbers as people write them: either decimal mark, thousands, currency and per cent."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from knn_cli.arrays import Bools, Floats
from knn_cli.options import Reading
from knn_cli.plain_data import plain_data

_DEFAULT_GAPS = ("NA", "N/A", "NaN", "null", "?", "#N/A")
# Databases, spreadsheets and statistics programs write these for a missing number.
_NUMBER_GAP = re.compile(
    r"[-–—]+|[.…]+|\*+|:|\\n|none|nil|nat|[-+]?nan|<na>|n\.[ad]\.?|\.[a-z]|"
    r"#(null!|value!|num!|ref!|name\?)",
    re.IGNORECASE,
)

CURRENCY = r"(?:[A-Z]{0,3}[$¢£¤¥₠-₿฿])"
_WRITTEN_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−])?\s?(?P<before>{CURRENCY})?\s?(?P<late>[-+−(])?"
    rf"(?P<body>[0-9.,][0-9.,'’\s]*?(?:[eE][-+]?[0-9]+)?)\s?(?P<after>{CURRENCY}|%)?(?P<close>\))?"
)
_UNIT = re.compile("[%％$＄¢£¤¥₠-₿฿]")
_FROM_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN = {mark: re.compile(rf"[-+0-9eE{mark} \t\n]*") for mark in ".,"}
# For each decimal mark, the digits may be ungrouped, or grouped as 1,234,567 or India's 12,34,567.
_BODY = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?P<by>[{other}'’\s])(?:[0-9]{{3}}(?P=by))*[0-9]{{3}}"
        rf"|[1-9][0-9]?(?:[{other}][0-9]{{2}})+[{other}][0-9]{{3}})"
        rf"(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
_TO_PLAIN = {
    mark: str.maketrans({mark: "."} | dict.fromkeys(other + "'’ \xa0\u202f\u2009"))
    for mark, other in (".,", ",.")
}


@plain_data
class MissingTokens:
    """The cells that mean missing."""

    reading: Reading

    @cached_property
    def spellings(self) -> list[str]:
        given = [token.strip() for token in self.reading.na]
        return ["", *given, *(() if self.reading.no_default_na else _DEFAULT_GAPS)]

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(spelling.lower() for spelling in self.spellings)

    @cached_property
    def numbers(self) -> list[float]:
        """The numbers given to --na. They match by value, so -999 also stands for -999.0."""
        return [value for token in self.reading.na if not math.isnan(value := parse_number(token))]

    def is_gap(self, cell: str) -> bool:
        """Return whether the cell is a gap among numbers or dates, where a dash is one too."""
        cell = cell.strip()
        return cell.lower() in self.words or (
            not self.reading.no_default_na and _NUMBER_GAP.fullmatch(cell) is not None
        )

    def are_filled(self, cells: Iterable[str]) -> list[bool]:
        """Return which cells are not gaps. A number such as -999 counts as filled until read."""
        return [cell[-1:].isdigit() or not self.is_gap(cell) for cell in cells]

    def filled(self, cells: Collection[str]) -> list[str]:
        """Return the cells that `are_filled`, without their outer spaces."""
        return list(map(str.strip, compress(cells, self.are_filled(cells))))


def plain_numbers(cells: Sequence[str], mark: str) -> Floats | None:
    """Return the cells as numbers if each is a finite number with nothing around it, or None."""
    text = "\n".join(cells)
    if not _PLAIN[mark].fullmatch(text):
        return None
    try:
        numbers = np.array(cells if mark == "." else text.replace(",", ".").split("\n"), float)
    except ValueError:
        return None
    return numbers if len(numbers) == len(cells) and np.isfinite(numbers).all() else None


def _split_number(cell: str) -> tuple[str, float, str]:
    """Split "($1,200)" into ("1,200", -1, "$"). The first part is empty if there is no number."""
    plain = cell if cell.isascii() else cell.translate(_FROM_FULL_WIDTH)
    match = _WRITTEN_NUMBER.fullmatch(plain.strip())
    if not match or (match["sign"] and match["late"]) or (match["before"] and match["after"]):
        return "", 1, ""
    sign = match["sign"] or match["late"] or match["open"] or "+"
    if bool(match["close"]) != (sign == "("):
        return "", 1, ""
    return match["body"], 1 if sign == "+" else -1, match["before"] or match["after"] or ""


def _value(body: str, mark: str) -> float:
    try:
        value = float(body.translate(_TO_PLAIN[mark])) if _BODY[mark].fullmatch(body) else math.nan
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def parse_number(cell: str) -> float:
    """Return a cell's value with whichever decimal mark fits, trying a point first; or NaN."""
    body, sign, _ = _split_number(cell)
    if not body:
        return math.nan
    value = _value(body, ".")
    return sign * (_value(body, ",") if math.isnan(value) else value)


def unit_around(cell: str) -> tuple[str, str]:
    """Return the currency or per cent sign before a cell's number, and the one after it."""
    match = _WRITTEN_NUMBER.fullmatch(cell)
    return (match["before"] or "", match["after"] or "") if match else ("", "")


def is_number(cell: str) -> bool:
    return not math.isnan(parse_number(cell))


@plain_data
class ReadNumbers:
    """The result of reading some filled cells as numbers."""

    values: Floats  # NaN where a cell cannot be read with the given mark
    numeric: Bools  # Whether a cell is a number with either mark.
    ambiguous: Bools  # Whether its value depends on a mark that was not given.
    units: Sequence[str]  # Each cell's currency or per cent sign; empty if none has one.

    def misfits(self, unit: str) -> Bools:
        """Return which cells are unreadable, or have another sign than the column's `unit`."""
        is_bad = ~self.numeric | self.ambiguous | np.isnan(self.values)
        signs = np.array([sign[-1:] for sign in self.units] or "", str)  # US$ and $ are one sign.
        if unit == "%":
            return np.asarray(is_bad | ((signs != "%") & (self.values != 0)))
        is_other_currency = (signs != "") & (signs != unit[-1]) if unit else False
        return np.asarray(is_bad | (signs == "%") | is_other_currency)


def read_numbers(cells: Sequence[str], mark: str | None) -> ReadNumbers:
    """Read cells with the decimal `mark`; if that is None, each with the mark that fits it."""
    ambiguous = np.zeros(len(cells), bool)
    has_choice = mark is None and "." in "".join(cells)
    if not has_choice and (values := plain_numbers(cells, mark or ".")) is not None:
        return ReadNumbers(values, ~ambiguous, ambiguous, ())
    bodies, signs, units = zip(*map(_split_number, cells)) if cells else ((), (), ())
    values = np.array([_value(body, mark or ".") for body in bodies], float)
    unread = np.isnan(values)
    others = np.full(len(cells), np.nan)
    for place in np.flatnonzero(unread | (mark is None)).tolist():
        others[place] = _value(bodies[place], "." if mark == "," else ",")
    if mark is None:
        ambiguous = np.abs(values - others) > 0
        values[unread] = others[unread]
    numeric = ~(unread & np.isnan(others))
    return ReadNumbers(values * signs, numeric, ambiguous, units if any(units) else ())


def marked(cells: Iterable[str]) -> list[str]:
    """Return the cells that hold a point or a comma."""
    return [cell for cell in cells if "." in cell or "," in cell]


def proven_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that makes more of the cells valid numbers, if either does."""
    if not (cells := marked(cells)):
        return None
    for mark, other in ".,", ",.":
        if plain_numbers(cells, mark) is not None:  # One failure of the other mark then decides.
            return mark if any(math.isnan(_value(c.lstrip("+-"), other)) for c in cells) else None
    bodies = [_split_number(cell)[0] for cell in cells]
    lead = sum(math.isnan(_value(body, ",")) - math.isnan(_value(body, ".")) for body in bodies)
    return None if lead == 0 else "." if lead > 0 else ","


def usual_unit(cells: Sequence[str]) -> str:
    """Return the commonest currency or % sign. Most cells may omit a currency, but not a %."""
    if not _UNIT.search("".join(cells)):
        return ""
    parts = map(_split_number, cells)
    units = Counter(unit for body, _, unit in parts if body.strip("0.,") or unit)
    n_bare = units.pop("", 0)
    unit = max(sorted(units), key=units.__getitem__, default="")
    return "" if unit == "%" and n_bare > units[unit] else unit
