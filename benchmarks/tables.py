"""The real tables on which accuracy is measured. No column is cleaned or dropped but one that gives
the target away."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from sklearn import datasets

from benchmarks.data import real
from benchmarks.report import PAGE

SAMPLES = PAGE.parent.parent / "sample_data"


@dataclass
class Table:
    load: Callable[[], pd.DataFrame]  # Its target is called "label".
    has_classes: bool
    is_forecast: bool = False  # The last rows are predicted from the first.
    flags: str = ""


def _real(name, target, drop=(), one_row_each=None, **reading):
    def load():
        path = SAMPLES / name if (SAMPLES / name).exists() else real(name)
        if name.endswith(".xlsx"):
            frame = pd.read_excel(path, engine="calamine")
        else:
            frame = pd.read_csv(path, skipinitialspace=True, **reading).rename(columns=str)
        frame = frame.drop_duplicates(one_row_each) if one_row_each else frame
        return frame.drop(columns=list(drop)).rename(columns={target: "label"})

    return load


def _packaged(load):
    return lambda: load(as_frame=True).frame.rename(columns={"target": "label"})


def _listings():
    frame = _real("products-buy.csv", "price")()
    return frame.assign(label=frame["label"].str.replace(r"[$,]", "", regex=True).astype(float))


STAR = r"\*"  # Marks a table with dates or text.
TUNED_ON = {
    "California housing": Table(_real("housing.csv", "median_house_value"), False),
    "white wine": Table(_real("winequality-white.csv", "quality", sep=";"), False),
    "diabetes": Table(_real("diabetes.csv", "progression"), False),
    "Ames houses": Table(_real("ames.csv", "SalePrice"), False),
    "letter recognition": Table(_real("letter-recognition.data", "0", header=None), True),
    "MAGIC telescope": Table(_real("magic04.data", "10", header=None), True),
    "breast cancer": Table(_packaged(datasets.load_breast_cancer), True),
    "telco churn": Table(_real("telco.csv", "Churn"), True),
    f"Titanic {STAR}": Table(_real("titanic.csv", "survived"), True),
    f"Melbourne houses {STAR}": Table(_real("melbourne.csv", "Price"), False),
    f"Seoul bikes, forecast {STAR}": Table(
        _real("seoul-bike.csv", "Rented_Bike_Count", encoding="cp1252"), False, True
    ),
    f"shop products {STAR}": Table(
        _real("superstore.xlsx", "Product Sub-Category", ["Product Category"], "Product Name"), True
    ),
}
KEPT_ASIDE = {
    "diamonds": Table(_real("diamonds.csv", "price"), False),
    "red wine": Table(_real("winequality-red.csv", "quality", sep=";"), False),
    "penguin mass": Table(_real("penguins.csv", "body_mass_g"), False),
    "census income": Table(_real("adult.data", "14", header=None), True),
    "pen digits": Table(_real("pendigits.tra", "16", header=None), True),
    "house votes": Table(_real("house-votes-84.data", "0", header=None), True),
    "cardiotocography": Table(_real("outlier-cardio.csv", "label"), True),
    "credit default": Table(_real("default.csv", "default"), True),
    f"SMS spam {STAR}": Table(_real("sms_spam.csv", "type"), True),
    f"Bengaluru houses {STAR}": Table(
        _real("bengaluru.csv", "price"), False, flags="--numeric total_sqft"
    ),
    f"shop sales {STAR}": Table(_real("superstore.xlsx", "Sales"), False),
    f"listing prices {STAR}": Table(_listings, False),
}
