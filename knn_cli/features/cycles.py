"""The cyclic parts of a date: its hour, weekday, month and day of the year."""

import numpy as np

from knn_cli.arrays import Array, Floats

# The period of each cycle, in that cycle's own unit.
CYCLES = {"hour": 24.0, "weekday": 7.0, "month": 12.0, "dayofyear": 365.25}


def place_in_cycle(days: Floats, cycle: str) -> Floats:
    """Return each date's position in a cycle. The dates are given in days since 1970.

    Hours count from 0 and have a fraction, so 06:30 is 6.5. The other cycles count from 1, which is
    Monday, January or the first day of the year.
    """
    whole_days, seconds = np.divmod(np.rint(np.nan_to_num(days) * 86400).astype(np.int64), 86400)
    dates = whole_days.astype("datetime64[D]")
    places: Array
    if cycle == "hour":
        places = seconds / 3600
    elif cycle == "weekday":
        places = (whole_days + 3) % 7 + 1  # 1970 began on a Thursday.
    elif cycle == "month":
        places = dates.astype("datetime64[M]").astype(np.int64) % 12 + 1
    else:
        places = (dates - dates.astype("datetime64[Y]")).astype(np.int64) + 1
    return np.asarray(np.where(np.isnan(days), np.nan, places))
