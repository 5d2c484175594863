"""Numbers as people write them: either decimal mark, thousands, currency and per cent."""

import math
import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from knn_cli.arrays import Bools, Floats
from knn_cli.frozen import frozen
from knn_cli.settings import Reading

_DEFAULT_GAPS = ("NA", "N/A", "NaN", "null", "?", "#N/A")
_NUMBER_GAP = re.compile(r"[-.–—]|\*+")

_CURRENCY = r"(?:[A-Z]{0,3}[$¢£¤¥₠-₿฿])"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−])?\s?(?P<before>{_CURRENCY})?\s?(?P<late>[-+−(])?"
    rf"(?P<body>[0-9.,][0-9.,'’\s]*?(?:[eE][-+]?[0-9]+)?)\s?(?P<after>{_CURRENCY}|%)?(?P<close>\))?"
)
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # From full-width digits.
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


@frozen
class Gaps:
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


def _undressed(cell: str) -> tuple[str, float, str]:
    """(digits and marks, sign, unit), with no digits if the cell is not shaped like a number."""
    match = _DRESSED.fullmatch((cell if cell.isascii() else cell.translate(_NARROW)).strip())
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
    body, sign, _ = _undressed(cell)
    value = _value(body, ".")
    return sign * (_value(body, ",") if math.isnan(value) else value)


def unit_around(cell: str) -> tuple[str, str]:
    """The currency or per cent sign before a cell's number, and that after it."""
    match = _DRESSED.fullmatch(cell)
    return (match["before"] or "", match["after"] or "") if match else ("", "")


def is_number(cell: str) -> bool:
    return not math.isnan(number_in(cell))


@frozen
class Numbers:
    """The reading of a column's distinct, filled cells."""

    values: Floats  # NaN where a cell cannot be read
    numeric: Bools  # Whether a cell is a number, even if in another style than the rest.
    mark: str | None = None  # The decimal mark, if these cells show it.
    ambiguous: int | None = None  # A cell that either mark could read, where nothing settles it.


def read_numbers(cells: Sequence[str], mark: str | None, usual: str | None) -> Numbers:
    """Read cells with the decimal `mark`, or else with the one that fits them.

    Where both fit, the file's `usual` mark decides. With none, a point is what programs write.
    """
    if (mark or usual) == "." and (values := plain_numbers(cells, ".")) is not None:
        return Numbers(values, np.ones(len(cells), bool), "." if (values % 1).any() else None)
    bodies, signs, units = zip(*map(_undressed, cells)) if cells else ((), (), ())
    by = {m: np.array([_value(b, m) if b else math.nan for b in bodies]) * signs for m in ".,"}
    failures = {m: np.isnan(values).sum() for m, values in by.items()}
    numeric = ~(np.isnan(by["."]) & np.isnan(by[","]))
    differ = np.flatnonzero(numeric & (by["."] != by[","]))
    ambiguous = None
    if mark is None and failures["."] != failures[","]:
        mark = min(failures, key=lambda m: failures[m])
    elif mark is None and len(differ):
        mark = "," if usual == "," else "."
        either = differ[~np.isnan(by["."][differ] + by[","][differ])]
        commas = [place for place in either if "," in bodies[place]]
        # 950 beside 1.200: one would have decimals and the other none.
        hundreds = usual is None and any(len(b) == 3 and b.isdigit() for b in bodies)
        if usual != "," and (commas or (hundreds and len(either))):
            ambiguous = int(commas[0] if commas else either[0])
    values = by[mark or "."]
    values[_odd_units(units, values)] = np.nan
    return Numbers(values, numeric, mark if len(differ) else None, ambiguous)


def proven_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark, if the cells are numbers with one mark and not with the other."""
    if not cells or not is_number(cells[0]):
        return None
    bodies = [_undressed(cell)[0] for cell in set(cells)]
    fits = [m for m in ".," if all(body and not math.isnan(_value(body, m)) for body in bodies)]
    return fits[0] if len(fits) == 1 else None


def _odd_units(units: Sequence[str], values: Floats) -> Bools:
    """Cells whose unit is not the column's. A currency sign may be left off, but not a %."""
    if not any(units):
        return np.zeros(len(units), bool)
    each = np.array(units)
    unit = max(sorted(set(units) - {""}), key=units.count)
    odd: Bools = (each != unit) & (each != "")
    if unit == "%":
        bare = (each == "") & (np.abs(values) > 0)
        odd |= bare if bare.sum() <= (each == unit).sum() else each == unit
    return odd
