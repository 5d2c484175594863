"""Dates, as days since 1970 in UTC."""

import functools
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from knn_cli.arrays import Bools, Floats, Ints
from knn_cli.table import DateOrder

# Each cycle's length.
CYCLES = {"hour": 24.0, "weekday": 7.0, "month": 12.0, "dayofyear": 365.25}

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_WEEKDAYS = "mon tue wed thu fri sat sun".split()  # noqa: SIM905
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})[a-z]*)\.?"
_WEEKDAY = rf"(?:(?:{'|'.join(_WEEKDAYS)})[a-z]*\.?,? +)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_ZONE_NAME = r"Z|UTC|GMT|(?-i:MSK|[A-Z]{2,4}T|[A-Z]\w+(?:/[A-Z][\w-]+)+)"
# An offset decides; a name before or after it adds nothing.
_ZONE = (
    rf" ?(?P<zone_name>{_ZONE_NAME})? ?(?:(?P<zone>[-+]\d\d?):?(?P<zone_minutes>\d\d)?"
    rf"(?: ?[(\[]?(?:{_ZONE_NAME})[)\]]?| \([a-z ]+\))?)?"
)
_TIME = (
    r"(?:(?:[T:]|,? +(?:at )?|(?<=[日일]))(?P<hour>\d\d?)[:時时](?P<minute>\d\d)分?"
    rf"(?::?(?<=[:分])(?P<second>\d\d(?:\.\d+)?)秒?)? ?(?P<half>[ap]m)?{_ZONE}| ?(?:Z|UTC|GMT))?"
)
# Hours ahead of UTC. A time with any other abbreviation is taken as it is written.
_ZONE_HOURS = {
    "HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6,
    "CDT": -5, "EST": -5, "EDT": -4, "BST": 1, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3,
    "MSK": 3, "IST": 5.5, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}  # fmt: skip
# The form that programs write, which NumPy reads twenty times faster.
_ISO = r"[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|\+00:00)?)?"
_DIGITS_ALIKE = bytes.maketrans(b"23456789", b"11111111")
_LONGEST = 80


@functools.cache
def _forms() -> list[re.Pattern[str]]:
    forms = (
        r"(?P<year>\d{4})(?P<by>[-/.])(?P<month>\d\d?)(?P=by)(?P<day>\d\d?)",
        rf"(?P<one>\d\d?)(?P<by>[-/.])(?P<two>\d\d?)(?P=by){_YEAR}",
        rf"{_DAY}[-. ] ?{_MONTH}[-, ] ?{_YEAR}",
        rf"{_MONTH} +{_DAY},? {_YEAR}",
        rf"(?P<day>\d\d?)(?P<month>{'|'.join(_MONTHS)}){_YEAR}",  # Stata's and SAS's.
        r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]",
    )
    return [re.compile(_WEEKDAY + form + _TIME, re.IGNORECASE | re.ASCII) for form in forms]


def _clock_and_zone(cell: str, order: DateOrder) -> tuple[float, float]:
    """In seconds: the time as it is written, or NaN; and how far its zone is ahead of UTC."""
    starts_well = cell[:1].isdigit() or cell[:3].lower() in (*_MONTHS, *_WEEKDAYS)
    if not 6 <= len(cell) <= _LONGEST or not starts_well:
        return math.nan, 0
    match = next(filter(None, (form.fullmatch(cell) for form in _forms())), None)
    if match is None:
        return math.nan, 0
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
        clock = datetime(year, number, int(part["day"]), hour, int(part["minute"] or 0), tzinfo=UTC)
        return clock.timestamp() + float(part["second"] or 0), _zone_seconds(part, clock)
    except (ValueError, KeyError, OSError):  # No such day, or no such zone.
        return math.nan, 0


def _zone_seconds(part: dict[str, str], clock: datetime) -> float:
    if part["zone"]:
        seconds = abs(int(part["zone"])) * 3600 + int(part["zone_minutes"] or 0) * 60
        return -seconds if part["zone"].startswith("-") else seconds
    if "/" in part["zone_name"]:
        from zoneinfo import ZoneInfo

        return clock.timestamp() - clock.replace(tzinfo=ZoneInfo(part["zone_name"])).timestamp()
    return _ZONE_HOURS.get(part["zone_name"], 0) * 3600


def _day_number(cell: str, order: DateOrder) -> float:
    clock, zone = _clock_and_zone(cell, order)
    return (clock - zone) / 86400


def are_iso(cells: Sequence[str]) -> bool:
    """With all digits but 0 made alike, a column's cells have few forms to be matched."""
    forms = "\0".join(cells).encode(errors="replace").translate(_DIGITS_ALIKE).split(b"\0")
    return not cells or all(map(re.compile(_ISO.encode()).fullmatch, set(forms)))


def days_of(moments: NDArray[np.datetime64]) -> Floats:
    days: Floats = moments.astype("datetime64[us]").astype(float) / 1e6 / 86400
    return np.where(np.isnat(moments), np.nan, days)


def iso_days(characters: Ints) -> Floats | None:
    """The days of cells given as (n_cells, length) bytes, if all are ISO dates of one form."""
    first = characters[0].tobytes().decode(errors="replace")
    clock = first.removesuffix("Z").removesuffix("+00:00")
    is_digit = np.array(
        [letter.isdigit() for letter in clock] + [False] * (len(first) - len(clock))
    )
    if not are_iso([first]) or (characters[:, 0] == ord("0")).any():
        return None
    # Bytes wrap round, so those below the lowest that is allowed come out high.
    lowest = np.where(is_digit, np.uint8(ord("0")), characters[0])
    if (characters - lowest > np.uint8(9) * is_digit).any():
        return None
    clocks = np.ascontiguousarray(characters[:, : len(clock)]).view(f"S{len(clock)}").ravel()
    try:
        return days_of(clocks.astype("datetime64[us]"))
    except ValueError:  # No such day.
        return None


def is_date(cell: str) -> bool:
    return any(not math.isnan(_day_number(cell, order)) for order in ("day_first", "month_first"))


def with_open_order(cells: Iterable[str]) -> list[str]:
    """The cells that are written so that either the day or the month might come first."""
    return list(filter(re.compile(r"(?:[A-Za-z.,]+ +)?\d\d?[-/]\d").match, cells))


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
    if are_iso(cells):
        clocks = cells
        if "Z" in (text := "".join(cells)) or "+" in text:
            clocks = [cell.removesuffix("Z").removesuffix("+00:00") for cell in cells]
        with suppress(ValueError):  # No such day; which cell that is comes out below.
            return days_of(np.array(clocks, "datetime64[us]")), ambiguous
    days = np.array([_day_number(cell, order or "day_first") for cell in cells])
    if order or not with_open_order(cells):
        return days, ambiguous
    month_first = np.array([_day_number(cell, "month_first") for cell in cells])
    return np.where(np.isnan(days), month_first, days), np.abs(days - month_first) > 0


def zone_days(cells: Sequence[str], order: DateOrder) -> Floats:
    """How far each cell's clock is ahead of UTC."""
    days = np.zeros(len(cells))
    if not are_iso(cells):
        has_zone = re.compile(r"[:時时]\d\d.*[-+A-Z]").search
        for place in compress(range(len(cells)), map(has_zone, cells)):
            days[place] = _clock_and_zone(cells[place], order or "day_first")[1] / 86400
    return days


def place_in_cycle(days: Floats, cycle: str) -> Floats:
    """An hour counts from 0 and has its minutes. The others count from 1, as Monday does."""
    whole_days, seconds = np.divmod(np.rint(np.nan_to_num(days) * 86400).astype(np.int64), 86400)
    dates = whole_days.astype("datetime64[D]")
    if cycle == "hour":
        places = seconds / 3600
    elif cycle == "weekday":
        places = (whole_days + 3) % 7 + 1  # 1970 began on a Thursday.
    elif cycle == "month":
        places = dates.astype("datetime64[M]").astype(np.int64) % 12 + 1
    else:
        places = (dates - dates.astype("datetime64[Y]")).astype(np.int64) + 1
    return np.where(np.isnan(days), np.nan, places)


def date_text(days: float) -> str:
    """The ISO form of a number of days."""
    moment = np.datetime64(round(days * 86400), "s")
    return str(moment).removesuffix("T00:00:00")
