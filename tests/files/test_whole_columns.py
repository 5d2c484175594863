"""Each way of reading a whole column at once gives what reading its cells one by one does."""

import random

import numpy as np
import pandas as pd
import pytest

from knn_cli.files.formats import open_source
from knn_cli.files.frames.reader import FrameReader
from knn_cli.files.source import Source
from knn_cli.files.values import units
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.options import Reading
from tests.conftest import write

pytestmark = pytest.mark.usefixtures("folder")

FORMS = ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f+00:00"]


def read(cells, request, **reading):
    write("t.csv", [("n", "v"), *enumerate(cells)])
    with open_source("t.csv", Reading(**reading)) as source:
        return source.read({"v": request})[0]["v"]


def moments(count):
    microseconds = np.random.default_rng(0).integers(-4e15, 4e15, count)
    return pd.Series(microseconds.astype("datetime64[us]"))


@pytest.mark.parametrize("form", FORMS)
def test_iso_dates(form):
    rng, clean = random.Random(0), [*moments(220).dt.strftime(form), ""]
    assert read(clean, ColumnRequest("measure")).codes is None
    for _ in range(60):
        cells, letters = clean.copy(), list(clean[210])
        letters[rng.randrange(len(letters))] = rng.choice([*"0123456789-: /T+é", ""])
        cells[210] = "".join(letters)
        quick, slow = (read(cells, ColumnRequest("measure", keep)) for keep in (False, True))
        assert (quick.is_date, quick.problem) == (True, slow.problem)
        np.testing.assert_array_equal(quick.numbers, slow.numbers)


def test_a_date_that_means_missing():
    column = read(["2024-01-02", "1900-01-01"], ColumnRequest("measure"), na=("1900-01-01",))
    assert column.missing.tolist() == [False, True]


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_a_frames_dates(unit):
    dates = moments(300).dt.as_unit(unit).mask(lambda each: each.index == 7)
    source = Source(FrameReader(dates.to_frame("v"), "dates"), Reading())
    found = source.read({"v": ColumnRequest("measure")})[0]["v"]
    expected = read(dates.astype(str).fillna(""), ColumnRequest("measure", keep_text=True))
    np.testing.assert_array_equal(found.numbers, expected.numbers)


def test_units():
    rng = random.Random(0)
    numbers = ["1", "12", "-3.5", "0", "1,5", "1.200", "7.", "1e3", "1 200", "+4"]
    endings = [" kg", "kg", "T", "K", " M", "th", " e", "m2", " High St", " k€", "%", " kg*", "°C"]
    for ending in endings:
        for _ in range(200):
            cells = [number + ending for number in rng.sample(numbers, 2)]
            assert list(units._parts_of_each(cells)) == list(map(units._parts, cells))
