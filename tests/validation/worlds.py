"""Generated tables with a known truth, for each kind of column and each way that rows depend."""

import numpy as np
import pandas as pd

COLUMNS = ("numbers", "categories", "coordinates", "sparse dates", "text")
DEPENDENCE = ("none", "groups", "time", "repeats")
_ROWS_PER_DAY, _ROWS_PER_GROUP, _N_REPEATS = 5, 4, 3


def _features(rng, kind, n_rows):
    """Some columns, and the signal of variance about 1 that they carry."""
    signal = rng.normal(size=n_rows)
    if kind == "numbers":
        return {"a": signal, "b": rng.lognormal(size=n_rows)}, signal
    if kind == "categories":
        level = rng.integers(0, 6, n_rows)
        grades = [f"grade {'ABCDEF'[each]}" for each in level]
        return {"grade": grades, "a": signal}, (level % 3 - 1 + signal / 2)
    if kind == "coordinates":
        lat, lon = rng.uniform(48, 52, n_rows), rng.uniform(2, 8, n_rows)
        return {"lat": lat, "lon": lon}, np.sin(1.5 * lat) + np.cos(lon)
    if kind == "sparse dates":
        days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), "D")
        called = days.where(rng.random(n_rows) < 0.1)
        return {"a": signal, "b": rng.normal(size=n_rows), "called": called}, signal
    mood = np.array(["awful", "poor", "fine", "good", "superb"])[
        (signal + 2.5).clip(0, 4).astype(int)
    ]
    filler = rng.integers(0, 60, (n_rows, 4))
    texts = [" ".join([word, word, *(f"w{n}" for n in rest)]) for word, rest in zip(mood, filler)]
    return {"note": texts, "b": rng.normal(size=n_rows)}, signal


def world(kind, dependence, seed, is_date_a_feature, n_training=600, n_new=1000):
    """(training rows, new rows, the flags that describe them).

    `amount` is a number that is never negative, `label` is a class, and `coin` is a class that
    nothing predicts. Dependent rows share their noise, which a leak would pass off as skill.
    """
    rng = np.random.default_rng(seed)
    size = {"groups": _ROWS_PER_GROUP, "repeats": _N_REPEATS}.get(dependence, 1)
    n_units = n_training // size + n_new
    columns, signal = _features(rng, kind, n_units)
    noise, coin = rng.normal(size=(2, n_units))
    if dependence == "time":
        day = np.arange(n_units) // _ROWS_PER_DAY
        day[n_training:] = day[n_training] + np.arange(n_new) // 40
        noise, coin = (noise.take(day) + noise / 2) / 1.1, coin.take(day)
        columns["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(day, "D")
    outcome = signal + 0.7 * noise
    units = pd.DataFrame(columns).assign(
        amount=np.maximum(outcome + 1.5, 0),
        label=np.where(outcome > 0, "high", "low"),
        coin=np.where(coin > 0, "heads", "tails"),
    )
    flags = ["--features", ",".join(columns)]
    if dependence == "time" and not is_date_a_feature:
        flags = ["--features", ",".join(name for name in columns if name != "day"), "--time", "day"]
    if dependence == "groups":
        units["patient"] = [f"P{each}" for each in range(n_units)]
        flags += ["--group", "patient"]
    training, new = units[:-n_new], units[-n_new:]
    if size > 1:
        training = training.iloc[rng.permutation(n_training) // size].copy()
    if dependence == "groups":
        for name in training.select_dtypes(float):
            training[name] *= 1 + rng.normal(size=n_training) / 5000
    return training, new, flags
