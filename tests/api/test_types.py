"""Labels, fills and copied cells come back in the type that their column had."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import knn_cli

DAYS = pd.to_datetime(["2024-03-01 00:00", "2024-07-01 12:30", "2024-11-05 08:00"])
# Three values of each type.
VALUES = {
    "int64": pd.array([0, 1, -2], "int64"),
    "uint8": pd.array([0, 1, 200], "uint8"),
    "huge": pd.array([2**62, 2**62 + 1, 5], "Int64"),
    "Int16": pd.array([3, 1, 2], "Int16"),
    "float64": pd.array([1.0, 2.0, 3.0], "float64"),
    "float32": pd.array([0.1, 0.7, 2.5], "float32"),
    "Float64": pd.array([0.1, 1 / 3, 2], "Float64"),
    "bool": pd.array([True, False, True], "bool"),
    "boolean": pd.array([True, False, True], "boolean"),
    "str": pd.array(["yes", "no", "=A1"], "str"),
    "digits": pd.array(["0", "1", "007"], "str"),
    "padded": pd.array([" <=50K", " >50K", "x "], "string"),
    "object text": pd.array(["a", "b", "1"], object),
    "object bools": pd.array([True, False, True], object),
    "object mixed": pd.array([1, "many", 2.5], object),
    "decimals": pd.array([Decimal("1.50"), Decimal("2.25"), Decimal("3.75")], object),
    "dates": pd.array([dt.date(2024, 1, day) for day in (1, 2, 9)], object),
    "category": pd.Categorical(["low", "high", "mid"], ["low", "mid", "high", "unused"], True),
    "category of ints": pd.Categorical([3, 1, 2]),
    "bins": pd.cut([1, 5, 9], [0, 2.5, 7, 10]),
    "datetime": DAYS.as_unit("ns").array,
    "zoned": DAYS.tz_localize("Europe/Paris").array,
    "period": DAYS.to_period("M").array,
    "timedelta": pd.to_timedelta([60, 4000, 200_000], "s").array,
    "arrow text": pd.array(["a", "b", "c"], pd.ArrowDtype(pa.string())),
    "arrow dictionary": pd.array(
        ["a", "b", "c"], pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string()))
    ),
    "arrow": pd.array([4, 5, 6], "int32[pyarrow]"),
}


def clusters(values):
    """A frame in which `x` tells which of the three values a row has."""
    group = np.arange(30) % 3
    index = pd.Index(np.arange(30)[::-1] * 2)
    column = pd.Series(values.take(group), index, dtype=values.dtype)
    return pd.DataFrame({"x": group * 100 + np.arange(30) / 7, "y": column}, index)


@pytest.mark.parametrize("values", VALUES.values(), ids=VALUES)
def test_labels(values, folder):
    frame = clusters(values)
    fitted = knn_cli.fit(frame, "y", task="classify", k=3)
    fitted.save("m.knn")
    for model in fitted, knn_cli.load_model("m.knn"), fitted.add(frame):
        pd.testing.assert_series_equal(model.predict(frame).prediction, frame.y, check_names=False)
        voters = model.explain(frame)
        assert voters.label.dtype == voters.prediction.dtype == frame.y.dtype
    assert fitted.predict(frame[:0]).dtypes.equals(fitted.predict(frame).dtypes)
    with_gap = fitted.predict([{"x": None}, {"x": 100}]).prediction
    assert pd.isna(with_gap[0]) and with_gap[1] == values[1]


@pytest.mark.parametrize("as_category", [False, True])
@pytest.mark.parametrize("name", [n for n in VALUES if n not in ("int64", "uint8", "bool")])
def test_fills(name, as_category):
    whole = clusters(VALUES[name])
    frame = whole.copy()
    frame.iloc[[4, 6, 8], 1] = None
    keywords = {"categorical": "y"} if as_category else {"features": ["x", "y"]}
    if name in ("object mixed", "huge") and not as_category:
        keywords = {"categorical": ["y"], "features": ["x", "y"]}  # These are no amounts.
    pd.testing.assert_frame_equal(knn_cli.impute(frame, k=3, **keywords), whole, rtol=1e-13)


@pytest.mark.parametrize(
    "values", [*VALUES.values(), pd.array([[1], {"a": 2}, ()], object)], ids=[*VALUES, "nested"]
)
def test_copied_cells(values):
    frame = clusters(values)
    matched = knn_cli.match(frame, frame, on="x")
    pd.testing.assert_frame_equal(matched[["x", "y"]], frame)
    pd.testing.assert_series_equal(matched.match_y, frame.y, check_names=False)
    partly = knn_cli.match(frame, frame[1:], on="x", radius=0).match_y
    assert pd.isna(partly.iloc[0]) and partly.iloc[1:].tolist() == frame.y.iloc[1:].tolist()
    pd.testing.assert_series_equal(knn_cli.match(frame, on="x", merge=True).y, frame.y)


def test_a_fill_from_other_rows_widens_the_type_only_if_it_must():
    train = pd.DataFrame({"x": [0, 0.1, 9], "n": [1.0, 1.5, 7], "c": ["new", "new", "old"]})
    frame = pd.DataFrame(
        {"x": [0.0, 9], "n": pd.array([None, 7]), "c": pd.Categorical([None, "old"])}
    )
    filled = knn_cli.impute(frame, train=train, k=2)
    assert filled.n.tolist() == [1.25, 7] and filled.c.tolist() == ["new", "old"]
    assert filled.c.dtype == "category"


def test_an_added_label_must_have_the_type_of_the_others():
    model = knn_cli.fit(clusters(VALUES["bool"]), "y", k=1)
    for label in 1, "Yes":
        with pytest.raises(knn_cli.KnnError, match="labels of another type"):
            model.add({"x": 900, "y": label})
    larger = knn_cli.fit(clusters(VALUES["category of ints"]), "y", k=1).add({"x": 900, "y": 7})
    assert larger.predict({"x": 900}).prediction.tolist() == [7]
    assert "The model gained labels that it did not have: '7'." in larger.notes


@pytest.mark.parametrize("gap", [" ", "?"])
def test_numbers_that_pandas_left_as_text_are_read_as_in_the_file(folder, gap):
    frame = clusters(VALUES["int64"]).round(2).astype({"x": str}).assign(z=np.arange(30) % 4)
    frame.iloc[5, 0] = gap
    frame.to_csv("t.csv", index=False)
    assert knn_cli.fit(pd.read_csv("t.csv"), "y").features == ["x", "z"]
    assert knn_cli.impute(pd.read_csv("t.csv")).x.astype(float).equals(knn_cli.impute("t.csv").x)


@pytest.mark.parametrize(
    "labels", [["0", "1", "2"], ["True", "False", "True"], ["a", "b", "3"], ["1.0", "2.0", "3.0"]]
)
def test_a_model_of_a_file_gives_labels_as_pandas_reads_them(knn, labels):
    clusters(pd.array(labels)).to_csv("t.csv", index=False)
    knn("fit t.csv -t y --task classify -o m.knn")
    frame = pd.read_csv("t.csv")
    assert (knn_cli.load_model("m.knn").predict(frame).prediction == frame.y).all()


def test_a_model_file_holds_no_category_that_its_rows_lack(folder):
    frame = clusters(VALUES["int64"]).assign(
        who=pd.Categorical(["a", "b"] * 15, ["a", "b", "secret"])
    )
    knn_cli.fit(frame, "y").save("m.knn")
    assert b"secret" not in (folder / "m.knn").read_bytes()
