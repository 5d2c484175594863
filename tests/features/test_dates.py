"""A date's cycles, and holding rows out forward in time."""

import math

import numpy as np
import pandas as pd
import pytest

from knn_cli import load_model
from knn_cli.features.cycles import CYCLES, place_in_cycle
from knn_cli.files.values.dates import read_dates
from knn_cli.table.column import Style
from tests.conftest import write


@pytest.mark.parametrize(
    ("cell", "utc"),
    [
        ("01jan2024", "2024-01-01"),
        ("01JAN24", "2024-01-01"),
        ("01JAN2024:13:30:05", "2024-01-01 13:30:05"),
        ("01jan2024 13:30:05", "2024-01-01 13:30:05"),
        ("Monday, January 02, 2023", "2023-01-02"),
        ("January 2nd, 2023 at 3:00 PM", "2023-01-02 15:00"),
        ("Mon, 02 Jan 2023 10:00:00 GMT", "2023-01-02 10:00"),
        ("2023年01月02日", "2023-01-02"),
        ("2023年1月2日13時30分", "2023-01-02 13:30"),
        ("2023-01-02T10:00:00.5Z", "2023-01-02 10:00:00.5"),
        ("2023-01-02 10:00 EST", "2023-01-02 15:00"),
        ("2023-01-02 10:00:00 +0530", "2023-01-02 04:30"),
        ("2023-01-02 10:00:00 GMT-5", "2023-01-02 15:00"),
        ("2023-01-02 10:00:00 +0100 CET", "2023-01-02 09:00"),
        ("2023-07-02 10:00 Europe/Paris", "2023-07-02 08:00"),
    ],
)
def test_spellings(cell, utc):
    assert read_dates([cell], Style())[0][0] * 86400 == pytest.approx(
        pd.Timestamp(utc).timestamp(), abs=1e-3
    )


@pytest.mark.parametrize("cell", ["1MARK22", "31feb2024", "2023-01-02 10:00 sharp", "Monday"])
def test_what_is_no_date(cell):
    assert np.isnan(read_dates([cell], Style())[0][0])


def test_cycles_equal_pandas():
    seconds = np.random.default_rng(0).integers(-3 * 10**9, 3 * 10**9, 2000)
    when = pd.to_datetime(seconds, unit="s")
    hours = when.hour + when.minute / 60 + when.second / 3600
    for cycle, expected in zip(CYCLES, (hours, when.day_of_week + 1, when.month, when.day_of_year)):
        assert place_in_cycle(seconds / 86400, cycle) == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize(
    ("cycle", "end", "start", "steps"),
    [
        ("hour", "2024-03-05 23:00+09:00", "2020-01-01 01:00", 2),
        ("weekday", "2024-03-03 12:00", "2024-01-01 01:00", 1),
        ("month", "2023-12-05", "2020-01-20", 1),
        ("dayofyear", "2023-12-31", "2020-01-01", 1.25),
    ],
)
def test_the_end_of_a_cycle_is_next_to_its_start(knn, cycle, end, start, steps):
    write("t.csv", f"When\n2024-06-06 12:00\n{start}\n")
    (row,) = knn(f"neighbors --train t.csv --features when.{cycle} -k 1 --row", end).rows()
    assert row["neighbor"] == "2"
    assert float(row["distance"]) == pytest.approx(2 * math.sin(math.pi * steps / CYCLES[cycle]))


@pytest.fixture
def rides(folder):
    rng, when = np.random.default_rng(0), pd.date_range("2024-01-01", periods=480, freq="h")
    count = 200 + 150 * np.sin(when.hour.to_numpy() / 24 * 2 * np.pi) + rng.normal(0, 10, 480)
    frame = pd.DataFrame(
        {"when": when, "temp": rng.normal(size=480).round(3), "rides": count.round(1)}
    )
    frame.to_csv("sorted.csv", index=False)
    frame.sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    return frame


def test_a_date_is_left_out_with_advice_and_its_hour_helps(knn, rides):
    plain = knn("evaluate t.csv -t rides --json")
    assert plain.json["scores"]["r2"] < 0 and "when.hour" in plain.err
    assert (
        knn("evaluate t.csv -t rides --features when.hour,temp --json").json["scores"]["r2"] > 0.9
    )


def test_a_model_of_cycles_reads_any_file_and_frame(knn, rides):
    knn("fit t.csv -t rides --features when,when.hour,when.weekday --categorical when.weekday -o m")
    expected = knn("predict sorted.csv -m m").column("prediction", float)
    rides[["when"]].to_csv("bare.csv", index=False, header=False, date_format="%d%b%Y:%H:%M:%S")
    assert knn("predict bare.csv -m m").column("prediction", float) == expected
    assert load_model("m").predict(rides)["prediction"].tolist() == pytest.approx(expected)
    voter = knn("predict -m m --explain --row", "when=2024-01-02 23:00").rows()[0]
    assert (voter["when.hour"], voter["when.weekday"]) == ("23", "2")
    assert knn("add m sorted.csv --json").json["rows"] == 960
    kinds = knn("inspect t.csv --features when.hour --json").json["columns"]
    assert [(c["name"], c["kind"]) for c in kinds if c["used"]] == [("when.hour", "cycle")]


def test_a_cycle_needs_dates_and_a_real_name_wins(knn, rides):
    assert "does not hold dates" in knn.fails(1, "fit t.csv -t rides --features temp.hour -o m")
    assert "parts of a date are" in knn.fails(1, "fit t.csv -t rides --features when.year -o m")
    write("t.csv", "when,when.hour\n2024-01-01 05:00,0\n2024-01-01 05:00,2\n")
    assert knn("neighbors --train t.csv --features when.hour -k 1").column("distance") == ["2", "2"]


@pytest.mark.parametrize("command", ["evaluate", "tune-k"])
def test_time_goes_forward_whatever_the_rows_order(knn, rides, command):
    def report(flags):
        found = knn(f"{command} {flags} -t rides --json").json
        return found["method"], found.get("scores") or found["best"]

    method, forward = report("t.csv --features when.hour,temp --time when")
    assert method == "5-fold forward along when"
    assert forward == pytest.approx(report("sorted.csv --features when.hour,temp --no-shuffle")[1])
    assert report("t.csv --features when,temp") == report("t.csv --features when,temp --time when")
    assert report("t.csv --features when,temp --time none")[0] == "leave-one-out"


@pytest.mark.parametrize("form", ["{}", "2024-01-{:02}", "{}Q1"])
def test_one_time_is_never_on_both_sides(knn, form):
    start = 2000 if "Q" in form else 1
    rows = [f"{form.format(start + n * 7 % 12)},{n * 7 % 12},{n * 7 % 12}" for n in range(60)]
    write("t.csv", "\n".join(["t,x,y", *rows, ",-1,-1"]))
    report = knn("evaluate t.csv -t y --task regress --features x --time t --folds 12 -k 1 --json")
    assert (
        report.json["scores"]["mae"] == 1
        and "1 row with no 't' cannot be placed in time" in report.err
    )
    knn("split t.csv --time t --train a --test b")
    assert set(pd.read_csv("b").x) == {9, 10, 11} and len(pd.read_csv("a")) == 46


def test_split_follows_a_date_in_a_configs_features(knn, rides):
    knn("split t.csv --train a --test b -c", write("c.yaml", "features: [when, temp]"))
    assert pd.read_csv("a").when.max() < pd.read_csv("b").when.min()


def test_a_model_remembers_its_time(knn, rides):
    flags = "-t rides --features temp --time when --id when -k auto"
    knn(f"fit t.csv {flags} -o m")
    expected = knn(f"predict sorted.csv --train t.csv {flags} --interval 0.9").data
    assert knn("predict sorted.csv -m m --interval 0.9").data == expected
    assert "forward along when" in knn("add m sorted.csv").err


def test_time_must_be_in_some_order(knn):
    assert "neither dates nor numbers" in knn.fails(
        1, "evaluate titanic.csv -t survived --time sex"
    )
