"""Numbers as people write them: either decimal mark, thousands, currency and per cent."""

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
# What databases, spreadsheets and statistics programs write for a missing number.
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
# Groups of three after a first digit that is not 0, or India's groups of two before the last.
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
        """Codes such as -999, which also stand for -999.0."""
        return [value for token in self.reading.na if not math.isnan(value := number_in(token))]

    def among_numbers(self, cell: str) -> bool:
        cell = cell.strip()
        return cell.lower() in self.words or (
            not self.reading.no_default_na and _NUMBER_GAP.fullmatch(cell) is not None
        )

    def are_filled(self, cells: Iterable[str]) -> list[bool]:
        """Among numbers. A code such as -999 counts as filled until it has been read."""
        return [cell[-1:].isdigit() or not self.among_numbers(cell) for cell in cells]

    def filled(self, cells: Collection[str]) -> list[str]:
        """Those cells, without their outer spaces."""
        return list(map(str.strip, compress(cells, self.are_filled(cells))))


def plain_numbers(cells: Sequence[str], mark: str) -> Floats | None:
    """The cells as numbers, if each is a finite number with nothing around it."""
    text = "\n".join(cells)
    if not _PLAIN[mark].fullmatch(text):
        return None
    try:
        numbers = np.array(cells if mark == "." else text.replace(",", ".").split("\n"), float)
    except ValueError:
        return None
    return numbers if len(numbers) == len(cells) and np.isfinite(numbers).all() else None


def _split_number(cell: str) -> tuple[str, float, str]:
    """(digits and marks, sign, unit), with no digits if the cell is not shaped like a number."""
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


def number_in(cell: str) -> float:
    """One cell's value with whichever decimal mark fits, a point first; NaN if it has none."""
    body, sign, _ = _split_number(cell)
    if not body:
        return math.nan
    value = _value(body, ".")
    return sign * (_value(body, ",") if math.isnan(value) else value)


def unit_around(cell: str) -> tuple[str, str]:
    """The currency or per cent sign before a cell's number, and that after it."""
    match = _WRITTEN_NUMBER.fullmatch(cell)
    return (match["before"] or "", match["after"] or "") if match else ("", "")


def is_number(cell: str) -> bool:
    return not math.isnan(number_in(cell))


@plain_data
class ReadNumbers:
    """Some filled cells as numbers."""

    values: Floats  # NaN where a cell cannot be read with the given mark
    numeric: Bools  # Whether a cell is a number with either mark.
    ambiguous: Bools  # Whether its value depends on a mark that was not given.
    units: Sequence[str]  # Each cell's currency or per cent sign; empty if none has one.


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
    """The cells that hold a point or a comma."""
    return [cell for cell in cells if "." in cell or "," in cell]


def proven_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark with which more of the cells are numbers, if there is one."""
    cells = marked(cells)
    for mark, other in ".,", ",.":
        if plain_numbers(cells, mark) is not None:  # Then one cell that the other fails is enough.
            return mark if any(math.isnan(_value(c.lstrip("+-"), other)) for c in cells) else None
    bodies = [_split_number(cell)[0] for cell in cells]
    lead = sum(math.isnan(_value(body, ",")) - math.isnan(_value(body, ".")) for body in bodies)
    return None if lead == 0 else "." if lead > 0 else ","


def usual_unit(cells: Sequence[str]) -> str:
    """The commonest unit. A currency sign may be left off most cells, but a % may not."""
    if not _UNIT.search("".join(cells)):
        return ""
    parts = map(_split_number, cells)
    units = Counter(unit for body, _, unit in parts if body.strip("0.,") or unit)
    n_bare = units.pop("", 0)
    unit = max(sorted(units), key=units.__getitem__, default="")
    return "" if unit == "%" and n_bare > units[unit] else unit
