"""Reading dates as days since 1970 in UTC."""

import functools
import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
lazy from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike

from knn_cli.arrays import Bools, Floats
from knn_cli.table.column import DateOrder, Style

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_WEEKDAYS = "mon tue wed thu fri sat sun".split()  # noqa: SIM905
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})[a-z]*)\.?"
_WEEKDAY = rf"(?:(?:{'|'.join(_WEEKDAYS)})[a-z]*\.?,? +)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_ZONE_NAME = r"Z|UTC|GMT|(?-i:MSK|[A-Z]{2,4}T|[A-Z]\w+(?:/[A-Z][\w-]+)+)"
# If a time has an offset such as +02:00, any name of a zone before or after it is ignored.
_ZONE = (
    rf" ?(?P<zone_name>{_ZONE_NAME})? ?(?:(?P<zone>[-+]\d\d?):?(?P<zone_minutes>\d\d)?"
    rf"(?: ?[(\[]?(?:{_ZONE_NAME})[)\]]?| \([a-z ]+\))?)?"
)
_TIME = (
    r"(?:(?:[T:]|,? +(?:at )?|(?<=[日일]))(?P<hour>\d\d?)[:時时](?P<minute>\d\d)分?"
    rf"(?::?(?<=[:分])(?P<second>\d\d(?:\.\d+)?)秒?)? ?(?P<half>[ap]m)?{_ZONE}| ?(?:Z|UTC|GMT))?"
)
# How many hours each zone is ahead of UTC. Any other abbreviation is read as UTC.
_ZONE_HOURS = {
    "HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6,
    "CDT": -5, "EST": -5, "EDT": -4, "BST": 1, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3,
    "MSK": 3, "IST": 5.5, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}  # fmt: skip
# NumPy reads this ISO 8601 form twenty times faster than the patterns of `_forms` do.
_ISO = r"[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|\+00:00)?)?"
_DIGITS_ALIKE = bytes.maketrans(b"23456789", b"11111111")
_MAX_LENGTH = 80
# A spreadsheet stores a date as a count of days, and this is its count for 1 January 1970.
DAYS_AT_1970 = 25_569
# Each short form (20241231, 2024-12, 12/2024, Dec-24, 2024 Dec), and how to write it in full.
_SHORT_FORMS = {
    r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)": r"\1-\2-\3",
    r"([12]\d{3})[-/M](0[1-9]|1[0-2])": r"\1-\2-01",
    r"(0?[1-9]|1[0-2])[-/]((?:19|20)\d\d)": r"\2-\1-01",
    rf"{_MONTH}(?:[-'’]| '|[ ,]*(?=\d{{4}}))(\d\d|\d{{4}})": r"1 \1 \2",
    rf"([12]\d{{3}})[- ]{_MONTH}": r"1 \2 \1",
}


@functools.cache
def _forms() -> list[re.Pattern[str]]:
    forms = (
        r"(?P<year>\d{4})(?P<by>[-/.])(?P<month>\d\d?)(?P=by)(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)(?P<between>[-/.])(?P<month>\d\d?)(?P=between){_YEAR}",  # Or month first.
        rf"{_DAY}[-. ] ?{_MONTH}[-, ] ?{_YEAR}",
        rf"{_MONTH} +{_DAY},? {_YEAR}",
        rf"(?P<day>\d\d?)(?P<month>{'|'.join(_MONTHS)}){_YEAR}",  # As Stata and SAS write.
        r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]",
    )
    return [re.compile(_WEEKDAY + form + _TIME, re.IGNORECASE | re.ASCII) for form in forms]


def _match(cell: str) -> re.Match[str] | None:
    starts_well = cell[:1].isdigit() or cell[:3].lower() in (*_MONTHS, *_WEEKDAYS)
    if not 6 <= len(cell) <= _MAX_LENGTH or not starts_well:
        return None
    return next(filter(None, (form.fullmatch(cell) for form in _forms())), None)


def _clock_and_zone(cell: str, order: DateOrder, first_year: int = 1969) -> tuple[float, float]:
    """Return the local time since 1970 (NaN if invalid) and its offset from UTC, in seconds."""
    if (match := _match(cell)) is None:
        return math.nan, 0
    part = match.groupdict("")
    if order != "day_first" and part.get("between") in ("-", "/"):  # Nobody writes month.day.year.
        part["day"], part["month"] = part["month"], part["day"]
    month = part["month"].lower()
    year = int(part["year"])
    if len(part["year"]) == 2:
        year = first_year + (year - first_year) % 100
    hour = int(part["hour"] or 0)
    if part["half"]:
        hour = hour % 12 + 12 * (part["half"].lower() == "pm")
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        clock = datetime(year, number, int(part["day"]), hour, int(part["minute"] or 0), tzinfo=UTC)
        return clock.timestamp() + float(part["second"] or 0), _zone_seconds(part, clock)
    except ValueError, KeyError, OSError:  # No such day, or no such zone.
        return math.nan, 0


def _zone_seconds(part: dict[str, str], clock: datetime) -> float:
    if part["zone"]:
        seconds = abs(int(part["zone"])) * 3600 + int(part["zone_minutes"] or 0) * 60
        return -seconds if part["zone"].startswith("-") else seconds
    if "/" in part["zone_name"]:
        return clock.timestamp() - clock.replace(tzinfo=ZoneInfo(part["zone_name"])).timestamp()
    return _ZONE_HOURS.get(part["zone_name"], 0) * 3600


def _is_day(cell: str, order: DateOrder) -> bool:
    return not math.isnan(_clock_and_zone(cell, order)[0])


def is_date(cell: str) -> bool:
    return _is_day(cell, "day_first") or _is_day(cell, "month_first")


def iso_days(cells: Sequence[str]) -> Floats | None:
    """Return the cells as days if each is empty or an ISO date, and otherwise None."""
    text = "\0".join(cells)
    # Turning the digits 2 to 9 into 1 leaves only a few distinct strings to match.
    forms = set(text.encode(errors="replace").translate(_DIGITS_ALIKE).split(b"\0")) - {b""}
    if not all(map(re.compile(_ISO.encode()).fullmatch, forms)):
        return None
    if "Z" in text or "+" in text:
        cells = [cell.removesuffix("Z").removesuffix("+00:00") for cell in cells]
    try:
        return seconds_since_1970(cells) / 86400
    except ValueError:  # No such day.
        return None


def seconds_since_1970(moments: ArrayLike) -> Floats:
    """Convert ISO strings or NumPy datetimes to seconds. A gap gives NaN."""
    microseconds = np.asarray(moments, "datetime64[us]")
    return np.asarray(np.where(np.isnat(microseconds), np.nan, microseconds.astype(float) / 1e6))


def spelled_out(cell: str) -> str:
    """Write a month (as its first day) or a date such as 20241231 in full. Leave other cells."""
    for form, whole in _SHORT_FORMS.items():
        if match := re.fullmatch(form, cell, re.IGNORECASE | re.ASCII):
            return match.expand(whole)
    return cell


def are_short_dates(cells: Sequence[str]) -> bool:
    """Return whether every cell is a month, or a date such as 20241231."""
    if not cells or not all(spelled_out(c) != c and is_date(spelled_out(c)) for c in cells):
        return False
    ends = [int(cell[-2:]) for cell in cells if re.search(r"\D\d\d$", cell)]
    are_seasons = all(cell[2:4] == f"{end - 1:02}" for cell, end in zip(cells, ends))  # 2010-11
    are_days = 28 <= max(ends, default=0) <= 31 and len(set(ends)) > 12  # Jan-01 to Jan-31
    return not ends or not (are_seasons or are_days)


def first_year_of(cells: Sequence[str]) -> int:
    """Return the start of the 100 years that keep the cells' two-digit years closest together."""
    matches = (_match(cell) for cell in cells if not re.search(r"(?<![-+])\d{4}|-\d{4}$", cell))
    if not (years := sorted({int(match["year"]) % 100 for match in matches if match})):
        return Style().first_year
    steps = np.diff(years, append=years[0] + 100)
    middle = years[steps.argmax()] - (100 - int(steps.max())) // 2
    # Years around 40 could be of either century, and later ones are likelier to be past.
    return 1940 + (middle - 1940) % 100 - 50


def swappable(cells: Iterable[str]) -> list[str]:
    """Return the cells such as 3/4/2024, whose form lets the day or the month come first."""
    return list(filter(re.compile(r"(?:[A-Za-z.,]+ +)?\d\d?[-/]\d").match, cells))


def proven_order(cells: Iterable[str]) -> DateOrder:
    """Return the order of day and month that makes more of the cells valid, if either does."""
    lead = sum(_is_day(c, "day_first") - _is_day(c, "month_first") for c in swappable(cells))
    return "" if lead == 0 else "day_first" if lead > 0 else "month_first"


def read_dates(cells: Sequence[str], style: Style) -> tuple[Floats, Floats, Bools]:
    """Return each cell's days since 1970 (or NaN), its offset from UTC in days, and whether it is
    ambiguous, as 3/4/2024 is if the style gives no order of day and month."""
    ambiguous = np.zeros(len(cells), bool)
    if (days := iso_days(cells)) is not None:
        return days, np.zeros(len(cells)), ambiguous

    def read(order: DateOrder) -> Floats:
        return np.array([_clock_and_zone(cell, order, style.first_year) for cell in cells]).T

    times = read(style.date_order or "day_first")
    if not style.date_order and swappable(cells):
        other = read("month_first")
        times, ambiguous = np.where(np.isnan(times[0]), other, times), np.abs(times - other)[0] > 0
    return (times[0] - times[1]) / 86400, times[1] / 86400, ambiguous


def date_text(days: float) -> str:
    """Return the ISO form of a number of days since 1970."""
    moment = np.datetime64(round(days * 86400), "s")
    return str(moment).removesuffix("T00:00:00")
