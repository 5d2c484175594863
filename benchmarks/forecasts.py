"""Forecast error of `--thorough` over that of skrub's boosted trees, and its intervals' coverage.

python -m benchmarks.forecasts [--only TEXT] [--write]

Each table's last rows are predicted from the earlier ones. The real tables need $KNN_DATA, and
the others are generated from $KNN_BENCH_SEED.
"""

import argparse
import os
import warnings

import numpy as np
import pandas as pd

import knn_cli
from benchmarks.data import UnavailableError, real
from benchmarks.report import line, publish

HEADINGS = ["Table", "Training rows", "Test rows", "RMSE over skrub's", "90% intervals cover"]
SEED = int(os.environ.get("KNN_BENCH_SEED", "0"))


def drifting(rng, n_rows, memory):
    """Noise of variance 1 that changes slowly, as the weather does."""
    noise = pd.Series(rng.normal(size=n_rows)).ewm(alpha=1 / memory, adjust=False).mean()
    return noise.to_numpy() * np.sqrt(2 * memory - 1) * np.minimum(np.arange(n_rows) / memory, 1)


def hourly_demand(n_months, n_ahead, growth):
    """Rentals that follow the hour, the weekend and the weather, and grow by a factor a year."""
    rng = np.random.default_rng([SEED, n_months])
    when = pd.date_range("2021-01-01", periods=(n_months + n_ahead) * 730, freq="h")
    n_rows, hour, is_weekend = len(when), when.hour.to_numpy(), when.weekday >= 5
    years = np.arange(n_rows) / 8766
    temperature = 14 - 11 * np.cos(2 * np.pi * years) - 3 * np.cos((hour - 3) * np.pi / 12)
    temperature += 4 * drifting(rng, n_rows, 60)
    rain = np.maximum(drifting(rng, n_rows, 8) - 1.2, 0)

    def peak(middle, width):
        return np.exp(-0.5 * ((hour - middle) / width) ** 2)

    commuting = 0.9 * peak(8, 1) + peak(17.5, 1.5) + 0.35 * peak(13, 4)
    rate = 400 * (0.02 + np.where(is_weekend, 0.8 * peak(14, 3.5), commuting)) * growth**years
    rate *= np.exp(-(((temperature - 25) / 20) ** 2) - rain + 0.1 * drifting(rng, n_rows, 48))
    columns = {"when": when, "temperature": temperature.round(1), "rain": rain.round(1)}
    columns["wind"] = np.abs(drifting(rng, n_rows, 12)).round(1)
    frame = pd.DataFrame(columns | {"label": rng.poisson(rate * rng.gamma(25, 1 / 25, n_rows))})
    return frame[: n_months * 730], frame[n_months * 730 :]


def shop_sales(n_days, n_ahead, n_shops, growth):
    """Daily sales of some shops, with a season, a week, prices and promotions."""
    rng = np.random.default_rng([SEED, n_days])
    day, shop = np.divmod(np.arange((n_days + n_ahead) * n_shops), n_shops)
    price, is_promoted = rng.uniform(4, 6, len(day)).round(2), rng.random(len(day)) < 0.15
    rate = rng.lognormal(4, 0.4, n_shops)[shop] * rng.uniform(0.7, 1.3, 7)[day % 7]
    rate *= growth ** (day / 365) * (1 + 0.25 * np.sin(day / 58.1)) * (5 / price) ** 1.5
    rate *= (1 + 0.4 * is_promoted) * np.exp(0.05 * drifting(rng, n_days + n_ahead, 10))[day]
    columns = {"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"), "price": price}
    columns |= {"shop": [f"shop {each}" for each in shop], "promoted": is_promoted}
    frame = pd.DataFrame(columns | {"label": rng.poisson(rate)})
    return frame[: n_days * n_shops], frame[n_days * n_shops :]


def seoul_bikes(start, end):
    frame = pd.read_csv(real("seoul-bike.csv"), encoding="cp1252")
    frame = frame.rename(columns={"Rented_Bike_Count": "label"})
    frame["Date"] = pd.to_datetime(frame["Date"], dayfirst=True)
    return frame[: start * 730], frame[start * 730 : end * 730]


def melbourne_houses():
    frame = pd.read_csv(real("melbourne.csv")).rename(columns={"Price": "label"})
    frame["Date"] = pd.to_datetime(frame["Date"], dayfirst=True)
    frame = frame.drop(columns="Address").sample(6000, random_state=0).sort_values("Date")
    return frame[:4800], frame[4800:]


TABLES = {
    "hourly demand that grows, 14 months": lambda: hourly_demand(14, 4, 1.7),
    "hourly demand that grows, 6 months": lambda: hourly_demand(6, 2, 1.6),
    "hourly demand that grows, 26 months": lambda: hourly_demand(26, 4, 1.4),
    "steady hourly demand, 15 months": lambda: hourly_demand(15, 4, 1.0),
    "one shop, 600 days": lambda: shop_sales(600, 100, 1, 1.15),
    "one shop, 1,200 days": lambda: shop_sales(1200, 120, 1, 1.2),
    "10 shops, 450 days": lambda: shop_sales(450, 90, 10, 1.3),
    "10 shops in decline, 900 days": lambda: shop_sales(900, 90, 10, 0.8),
    "Seoul bikes, 5 months": lambda: seoul_bikes(5, 6),
    "Seoul bikes, 7 months": lambda: seoul_bikes(7, 9),
    "Seoul bikes, 9 months": lambda: seoul_bikes(9, 11),
    "Seoul bikes, 11 months": lambda: seoul_bikes(11, 12),
    "Melbourne houses": melbourne_houses,
}


def by_skrub(train, test):
    import skrub

    pipeline = skrub.tabular_pipeline("regression")
    pipeline.set_params(
        tablevectorizer__datetime=skrub.DatetimeEncoder(add_weekday=True),
        histgradientboostingregressor__random_state=0,
    )
    pipeline.fit(train.drop(columns="label"), train["label"])
    return pipeline.predict(test.drop(columns="label"))


def measure(train, test):
    """The ratio of the errors, and the share of test rows inside their interval."""
    model = knn_cli.fit(train, target="label", task="regress", thorough=True)
    answers, truth = model.predict(test, interval=0.9), test["label"]
    errors = [np.mean((truth - each) ** 2) for each in (answers.prediction, by_skrub(train, test))]
    return np.sqrt(errors[0] / errors[1]), truth.between(answers.lower, answers.upper).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="part of a table's name")
    parser.add_argument("--write", action="store_true", help="write the table to the docs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for name in (name for name in TABLES if options.only in name):
        try:
            train, test = TABLES[name]()
        except UnavailableError as missing:
            print(f"{name} is skipped: set KNN_DATA to a folder with {missing}.")
            continue
        ratio, covered = measure(train, test)
        rows.append([name, f"{len(train):,}", f"{len(test):,}", f"{ratio:.2f}", f"{covered:.0%}"])
        print(line(rows[-1]), flush=True)
    if options.write and len(rows) == len(TABLES):
        publish("forecasts", HEADINGS, rows)


if __name__ == "__main__":
    main()
