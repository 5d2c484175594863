"""Writes the files in this folder, which the guides use. Nothing in them is real.

python sample_data/generated/make.py
"""

from pathlib import Path

import numpy as np
import pandas as pd

FIRST_NAMES = (
    "Ada Ben Cleo Dev Elif Finn Gita Hugo Ines Jon Kemi Liam Mara Noor Omar Pia Ravi Sara Tom Zoë"
)
LAST_NAMES = (
    "Abbott Barros Chen Dalton Eze Fischer Grant Haddad Ito Jensen Kowalski Lund Moreau Novak "
    "Okafor Price Quinn Rossi Silva Turner"
)
STREETS = "Elm Oak Ash Mill Bay Park Hill Lake Church Station Orchard Harbour"
TRADES = "Timber Plastics Freight Electrical Packaging Fasteners"


def addresses(rng, count):
    numbers, streets = rng.integers(1, 200, count), rng.choice(STREETS.split(), count)
    kinds = rng.choice(["Road", "Street", "Avenue"], count)
    return [f"{number} {street} {kind}" for number, street, kind in zip(numbers, streets, kinds)]


def abbreviated(text):
    short = {"Road": "Rd", "Street": "St", "Avenue": "Ave", "Limited": "Ltd", "Company": "Co."}
    return " ".join(short.get(word, word) for word in text.split())


def mistyped(rng, text):
    place = rng.integers(1, len(text) - 1)
    return text[:place] + text[place + 1 :]


def houses(rng):
    """Prices depend on the size, the type, the place and the date."""
    count = 1206
    north, east = rng.uniform(-1, 1, (2, count))
    is_flat, day = rng.random(count) < 0.4, np.sort(rng.integers(0, 730, count))
    day[-6:] = 735
    rooms = np.where(is_flat, rng.integers(1, 4, count), rng.integers(2, 6, count))
    area = (rooms * 24 + 15) * rng.lognormal(0, 0.12, count)
    rate = 5200 * np.exp(0.3 * north + 0.15 * np.sin(3 * east) + day / 8000 - 0.15 * is_flat)
    table = pd.DataFrame(
        {
            "address": addresses(rng, count),
            "type": np.where(is_flat, "flat", "house"),
            "rooms": rooms,
            "area": area.round().astype(int),
            "lat": (-37.8 + 0.018 * north).round(4),
            "lon": (145 + 0.023 * east).round(4),
            "date": np.datetime64("2024-01-01") + day.astype("timedelta64[D]"),
            "price": (area * rate * rng.lognormal(0, 0.05, count)).round(-3).astype(int),
        }
    )
    return {"house_sales": table[:-6], "houses_to_value": table[-6:].drop(columns="price")}


def customers(rng):
    """New customers with monthly contracts, high bills and many complaints leave most often."""
    count = 1800
    table = pd.DataFrame(
        {
            "customer_id": [f"C{number}" for number in rng.permutation(count) + 1000],
            "contract": rng.choice(["monthly", "yearly"], count, p=[0.6, 0.4]),
            "months": rng.integers(1, 72, count),
            "bill": rng.normal(60, 18, count).clip(15).round(2),
            "complaints": rng.poisson(0.8, count),
        }
    )
    risk = 2 * (table.contract == "monthly") - table.months / 20 + table.bill / 25
    has_left = risk + 0.9 * table.complaints + rng.logistic(size=count) > 4.2
    past = table.assign(left=np.where(has_left, "yes", "no"))[:1500]
    return {"past_customers": past, "current_customers": table[1500:]}


def rides(rng):
    """Hourly bicycle hires, with rush hours on weekdays and fewer rides in the rain."""
    when = pd.date_range("2025-03-03", periods=24 * 57, freq="h")
    hour, is_weekend = when.hour.to_numpy(), when.day_of_week >= 5

    def peak(at, width):
        return np.exp(-(((hour - at) / width) ** 2))

    usual = np.where(is_weekend, 150 * peak(14, 4), 220 * peak(8, 1.5) + 260 * peak(17.5, 2)) + 15
    is_raining = (rng.random(len(when) // 6) < 0.2).repeat(6)
    table = pd.DataFrame(
        {
            "when": when.strftime("%Y-%m-%d %H:%M"),
            "weather": np.where(is_raining, "rain", "dry"),
            "rides": rng.poisson(usual * np.where(is_raining, 0.45, 1)),
        }
    )
    return {"rides": table[:-24], "tomorrow": table[-24:].drop(columns="rides")}


def firms(rng):
    """Most invoices name a known supplier, but spell it in their own way."""
    names = [f"{name} {trade}" for name in LAST_NAMES.split() for trade in TRADES.split()]
    names = [f"{name} {rng.choice(['Limited', 'Company'])}" for name in rng.permutation(names)[:66]]
    every = pd.DataFrame({"company": names, "address": addresses(rng, len(names))})
    suppliers = every[:60].assign(account=[f"S{number:03}" for number in range(1, 61)])
    billed = every[-24:].sample(frac=1, random_state=rng)
    spellings = [str.upper, abbreviated, lambda name: mistyped(rng, name)]
    invoices = {
        "supplier": [spellings[row % 3](name) for row, name in enumerate(billed.company)],
        "address": billed.address.map(abbreviated).tolist(),
        "amount": rng.integers(80, 4000, len(billed)),
    }
    return {"suppliers": suppliers, "invoices": pd.DataFrame(invoices)}


def contacts(rng):
    """Twenty of the people were entered twice."""
    names = [f"{first} {last}" for first in FIRST_NAMES.split() for last in LAST_NAMES.split()]
    people = pd.DataFrame({"name": rng.permutation(names)[:100], "address": addresses(rng, 100)})
    people["phone"] = [f"07700 900{number:03}" for number in rng.permutation(1000)[:100]]
    again = people[:20].copy()
    again["name"] = [mistyped(rng, n) if row % 2 else n.lower() for row, n in enumerate(again.name)]
    again["address"] = again.address.map(abbreviated)
    again["phone"] = again.phone.str.replace(" ", "-").mask(rng.random(20) < 0.3)
    return {"contacts": pd.concat([people, again]).sample(frac=1, random_state=rng)}


def patients(rng):
    """Older and heavier patients were more likely to be treated."""
    count = 700
    table = pd.DataFrame(
        {
            "id": [f"P{number:03}" for number in range(1, count + 1)],
            "sex": rng.choice(["F", "M"], count),
            "age": rng.normal(55, 11, count).round().astype(int),
            "bmi": rng.normal(27, 4, count).round(1),
        }
    )
    is_treated = (table.age - 55) / 18 + (table.bmi - 27) / 9 + rng.logistic(size=count) > 2.8
    return {"treated": table[is_treated], "untreated": table[~is_treated]}


def pump(rng):
    """A pump's readings follow its speed. Three of today's do not."""
    count = 1096
    speed = rng.uniform(900, 1500, count)
    table = pd.DataFrame(
        {
            "time": pd.date_range("2025-05-01 14:00", periods=count, freq="15min").strftime(
                "%Y-%m-%d %H:%M"
            ),
            "rpm": speed.round().astype(int),
            "flow": (speed / 12 + rng.normal(0, 2, count)).round(1),
            "celsius": (35 + speed / 60 + rng.normal(0, 1, count)).round(1),
            "vibration": (speed / 600 + rng.normal(0, 0.1, count)).round(2),
        }
    )
    table.loc[1021, "vibration"] += 1.5
    table.loc[1050, "celsius"] += 14
    table.loc[1077, "flow"] -= 35
    return {"pump_normal": table[:1000], "pump_today": table[1000:].round(2)}


if __name__ == "__main__":
    for seed, make in enumerate([houses, customers, rides, firms, contacts, patients, pump]):
        for name, table in make(np.random.default_rng(seed)).items():
            table.to_csv(Path(__file__).with_name(f"{name}.csv"), index=False)
