"""The cycles that a date goes round: the day, the week and the year."""

import numpy as np

from knn_cli.arrays import Floats

# Each cycle's length.
CYCLES = {"hour": 24.0, "weekday": 7.0, "month": 12.0, "dayofyear": 365.25}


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
    return np.asarray(np.where(np.isnan(days), np.nan, places))
