"""Durations and times of day, such as 1:30:00 and 9:15 PM, as numbers of seconds."""

import math
import re
from collections.abc import Sequence

# A *clock* says which of these a cell of two parts, such as 17:07, means.
HOURS_FIRST, MINUTES_FIRST = "h:mm", "m:ss"

_CLOCK = re.compile(
    r"(?P<sign>-?)(?:(?P<days>\d+) days?,? \+?)?(?P<first>\d{1,6})(?::(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?|(?= ?[ap])) ?(?:(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE | re.ASCII,
)


def is_duration(cell: str) -> bool:
    return ":" in cell and _CLOCK.fullmatch(cell) is not None


def clock_of(cells: Sequence[str]) -> str:
    """Return h:mm, or m:ss if the cells look like race times, as 3:05.2, 59:10 and 0:17:07 do."""
    matches = list(filter(None, map(_CLOCK.fullmatch, cells)))
    short = [match for match in matches if not match["third"]]
    is_race = any(match["fraction"] or 23 < int(match["first"]) < 60 for match in short)
    is_brief = not short and all(int(match["first"]) < 3 for match in matches)
    return MINUTES_FIRST if is_race or is_brief else HOURS_FIRST


def parse_seconds(cell: str, clock: str) -> float:
    """Return the seconds in a duration or a time of day, or NaN if the cell is neither."""
    if (match := _CLOCK.fullmatch(cell)) is None:
        return math.nan
    parts = [int(match["first"]), int(match["second"] or 0), int(match["third"] or 0)]
    if match["half"]:
        parts[0] = parts[0] % 12 + 12 * (match["half"].lower() == "p")
    elif clock == MINUTES_FIRST and not match["third"]:
        parts = [0, *parts[:2]]
    whole = parts[0] * 3600 + parts[1] * 60 + parts[2]
    seconds, sign = float(f"{whole}.{(match['fraction'] or '.0')[1:]}"), -1 if match["sign"] else 1
    # Python and pandas write −10 minutes as "-1 days +23:50:00".
    return sign * int(match["days"]) * 86400 + seconds if match["days"] else sign * seconds


def duration_text(seconds: float, hour_digits: int = 1) -> str:
    if math.isnan(seconds):
        return ""
    minutes, microseconds = divmod(round(abs(seconds) * 1e6), 60_000_000)
    rest = f"{microseconds / 1e6:09.6f}".rstrip("0").rstrip(".")
    return f"{'-' if seconds < 0 else ''}{minutes // 60:0{hour_digits}}:{minutes % 60:02}:{rest}"
