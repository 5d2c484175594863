"""Dates, as days since 1970."""

import functools
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from knn_cli.arrays import Bools, Floats
from knn_cli.table import DateOrder

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})[a-z]*)\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT|(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
# The form that programs write, which NumPy reads twenty times faster.
_ISO = r"[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?"


@functools.cache
def _forms() -> list[re.Pattern[str]]:
    forms = (
        r"(?P<year>\d{4})(?P<by>[-/.])(?P<month>\d\d?)(?P=by)(?P<day>\d\d?)",
        rf"(?P<one>\d\d?)(?P<by>[-/.])(?P<two>\d\d?)(?P=by){_YEAR}",
        rf"(?P<day>\d\d?)[-. ] ?{_MONTH}[-, ] ?{_YEAR}",
        rf"{_MONTH} (?P<day>\d\d?),? {_YEAR}",
    )
    return [re.compile(form + _TIME, re.IGNORECASE | re.ASCII) for form in forms]


def _day_number(cell: str, order: DateOrder) -> float:
    if not 6 <= len(cell) <= 40 or not (cell[0].isdigit() or cell[:3].lower() in _MONTHS):
        return math.nan
    match = next(filter(None, (form.fullmatch(cell) for form in _forms())), None)
    if match is None:
        return math.nan
    part = match.groupdict("")
    if "one" in part:
        day_first = order == "day_first" or part["by"] == "."  # Nobody writes month.day.year.
        part["day"], part["month"] = (part["one"], part["two"])[:: 1 if day_first else -1]
    month = part["month"].lower()
    year = int(part["year"])
    if len(part["year"]) == 2:
        year += 2000 if year < 69 else 1900
    hour = int(part["hour"] or 0)
    if part["half"]:
        hour = hour % 12 + 12 * (part["half"].lower() == "pm")
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        moment = datetime(
            year, number, int(part["day"]), hour, int(part["minute"] or 0), tzinfo=UTC
        )
    except ValueError:
        return math.nan
    zone = abs(int(part["zone"] or 0)) * 3600 + int(part["zone_minutes"] or 0) * 60
    seconds = float(part["second"] or 0) + (zone if part["zone"].startswith("-") else -zone)
    return (moment.timestamp() + seconds) / 86400


def is_date(cell: str) -> bool:
    return any(not math.isnan(_day_number(cell, order)) for order in ("day_first", "month_first"))


def with_open_order(cells: Iterable[str]) -> list[str]:
    """The cells that are written so that either the day or the month might come first."""
    return list(filter(re.compile(r"\d\d?[-/]\d").match, cells))


def proven_order(cells: Iterable[str]) -> DateOrder:
    """The order of day and month in which more of the cells are dates, if there is one."""
    lead = sum(
        math.isnan(_day_number(cell, "month_first")) - math.isnan(_day_number(cell, "day_first"))
        for cell in with_open_order(cells)
    )
    return "" if lead == 0 else "day_first" if lead > 0 else "month_first"


def read_dates(cells: Sequence[str], order: DateOrder) -> tuple[Floats, Bools]:
    """Each cell's days or NaN, and whether they depend on an `order` that was not given."""
    ambiguous = np.zeros(len(cells), bool)
    if all(map(re.compile(_ISO, re.ASCII).fullmatch, cells)):
        with suppress(ValueError):  # No such day; which cell that is comes out below.
            return np.array(cells, "datetime64[s]").astype(float) / 86400, ambiguous
    days = np.array([_day_number(cell, order or "day_first") for cell in cells])
    if order or not with_open_order(cells):
        return days, ambiguous
    month_first = np.array([_day_number(cell, "month_first") for cell in cells])
    return np.where(np.isnan(days), month_first, days), np.abs(days - month_first) > 0


def date_text(days: float) -> str:
    """The ISO form of a number of days."""
    moment = np.datetime64(round(days * 86400), "s")
    return str(moment).removesuffix("T00:00:00")
