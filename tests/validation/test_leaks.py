"""Leaks are kept out of a score by default, or else are named."""

import numpy as np
import pandas as pd
import pytest

from tests.conftest import write

N_ROWS = 400
DAYS = pd.date_range("2022-01-01", periods=N_ROWS)


def saved(frame, name="t.csv"):
    frame.to_csv(name, index=False)
    return name


def churn(seed=0):
    """About three quarters of the labels can be predicted honestly."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(N_ROWS, 2)).round(3), columns=["a", "b"])
    return frame.assign(y=np.where(frame.a + rng.normal(size=N_ROWS) > 0.5, "left", "stayed")), rng


def phrases(rng, count):
    return np.array([" ".join(f"w{n}" for n in row) for row in rng.integers(0, 900, (count, 6))])


def test_a_date_that_few_rows_have_is_not_the_time(knn):
    frame, rng = churn()
    frame["complained"] = DAYS.where(rng.random(N_ROWS) < 0.05)
    report = knn("evaluate -t y --features a,complained --json", saved(frame)).json
    assert (report["rows"], report["method"]) == (N_ROWS, "leave-one-out")


@pytest.mark.parametrize("kind", ["date", "text"])
@pytest.mark.parametrize("share_of_leavers", [1, 0.5])
def test_thorough_leaves_out_a_column_that_only_leavers_have(knn, kind, share_of_leavers):
    frame, rng = churn()
    is_filled = (frame.y == "left") & (rng.random(N_ROWS) < share_of_leavers)
    frame["extra"] = pd.Series(DAYS if kind == "date" else phrases(rng, N_ROWS)).where(is_filled)
    report = knn("fit -t y --thorough -o m --json", saved(frame)).json
    assert report["features"] == ["a", "b"] and "answer away" in report["left_out"]["extra"]
    report = knn("evaluate t.csv -t y --features a,b,extra --json").json
    assert list(report["giveaways"]) == ["extra"]
    if share_of_leavers < 1 or kind == "text":  # Otherwise the median that fills it tells too.
        assert "filled almost only where 'y' is 'left'" in "".join(report["warnings"])


def test_gaps_at_random_give_nothing_away(knn):
    frame, rng = churn()
    frame["b"] = frame.b.where(rng.random(N_ROWS) < 0.1)
    assert knn("evaluate -t y --json", saved(frame)).json["giveaways"] == {}


def test_a_column_that_is_empty_where_an_amount_is_zero(knn):
    frame, rng = churn()
    frame["y"] = np.where(frame.y == "left", rng.lognormal(size=N_ROWS), 0)
    frame["b"] = frame.b.where(frame.y > 0)
    assert "'b' is empty almost only where 'y' is 0" in knn("evaluate -t y", saved(frame)).err


@pytest.mark.parametrize(
    ("formula", "words"),
    [("a + c", "a sum"), ("3 * a - c", "a sum"), ("a * c", "a product"), ("a / c", "ratio")],
)
def test_features_that_the_target_is_computed_from(knn, formula, words):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 99, (N_ROWS, 4)).round(1), columns=list("abcd"))
    frame["y"] = frame.eval(formula).round(3)
    frame.loc[:20, "c"] = np.nan
    report = knn("evaluate -t y --json", saved(frame)).json
    assert sorted(report["giveaways"]) == ["a", "c"] and words in report["warnings"][-1]
    frame["y"] *= rng.lognormal(sigma=0.2, size=N_ROWS)
    assert knn("evaluate -t y --json", saved(frame)).json["giveaways"] == {}


def reloaded():
    """Random labels, with each record loaded three times at different hours."""
    rng = np.random.default_rng(0)
    records = pd.DataFrame(rng.normal(size=(300, 4)).round(2), columns=list("abcd"))
    records["y"] = rng.choice(["p", "q"], 300)
    frame = records.iloc[rng.permutation(900) // 3]
    return frame.assign(loaded=pd.date_range("2024-01-01", periods=900, freq="h"))


@pytest.mark.parametrize(
    "flags",
    ["--time loaded", "--features a:d,loaded", "--features a:d,loaded.hour --time none", "--features a:d,loaded --time none --kriging --folds 2"],
)  # fmt: skip
def test_a_later_time_does_not_make_a_repeat_new(knn, flags):
    report = knn(f"evaluate -t y -k 3 --json {flags}", saved(reloaded())).json
    assert report["scores"]["accuracy"] == pytest.approx(0.5, abs=0.09)


@pytest.mark.parametrize("flags", ["", "--time loaded"])
def test_split_keeps_a_reloaded_record_on_one_side(knn, flags):
    knn(f"split -t y --train a.csv --test b.csv {flags}", saved(reloaded()))
    assert pd.read_csv("a.csv").merge(pd.read_csv("b.csv"), on=list("abcd")).empty


def test_repeated_texts_are_held_out_together(knn):
    rng = np.random.default_rng(0)
    records = pd.DataFrame({"msg": phrases(rng, N_ROWS), "y": rng.choice(["a", "b"], N_ROWS)})
    frame = records.iloc[rng.integers(0, N_ROWS, 3 * N_ROWS)]
    report = knn("evaluate -t y --text msg --json", saved(frame)).json
    assert report["scores"]["accuracy"] == pytest.approx(0.5, abs=0.08)


def test_cycles_alone_are_held_out_forward(knn):
    hours = pd.date_range("2024-01-01", periods=600, freq="h")
    saved(pd.DataFrame({"when": hours, "y": np.arange(600) / 7}))
    flags = "t.csv -t y --features when.hour,when.weekday --json"
    assert knn(f"evaluate {flags}").json["method"] == "5-fold forward along when"
    assert knn(f"split {flags} --train a.csv --test b.csv").json["method"] == "latest rows by when"


@pytest.mark.parametrize(("n_days", "has_year"), [(420, False), (730, True)])
def test_thorough_uses_a_cycle_that_has_come_round_twice(knn, n_days, has_year):
    days = pd.date_range("2020-01-01", periods=n_days)[::9]
    saved(pd.DataFrame({"day": days, "y": np.arange(len(days)) / 7}))
    features = knn("fit t.csv -t y --thorough -o m --json").json["features"]
    assert "day.weekday" in features and ("day.month" in features) == has_year


@pytest.mark.parametrize("flags", ["--features x --time day", "--features x,day.weekday"])
def test_intervals_cover_a_series_that_drifts(knn, flags):
    covered = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=700)})
        frame["x"] = rng.normal(size=700)
        frame["y"] = 50 + 0.005 * frame.index + 2 * frame.x + rng.normal(size=700)
        saved(frame[:600]), saved(frame[600:], "q.csv")
        knn(f"predict q.csv --train t.csv -t y --interval 0.9 -o out.csv {flags}")
        covered.append(pd.read_csv("out.csv").eval("lower <= y <= upper").mean())
    assert np.mean(covered) >= 0.85


def test_a_time_that_holds_nothing_out_is_refused(knn):
    write("t.csv", "day,x,y\n2020-01-01,1,5\n2020-01-02,2,7\n2020-01-03,3,8\n")
    assert "--time can have no effect" in knn.fails(
        2, "predict t.csv --train t.csv -t y -k 1 --time day"
    )


def test_fit_names_a_giveaway_beside_the_score_of_thorough(knn):
    frame, _ = churn()
    frame["dues"] = (frame.b + 9).where(frame.y == "left")
    assert "'dues'" in knn("fit -t y --thorough -o m", saved(frame)).err.partition("chose")[2]


def test_a_later_day_is_no_copy(knn):
    frame = pd.DataFrame({"day": DAYS, "y": DAYS.day_of_week + np.sin(np.arange(N_ROWS))})
    saved(frame[:300]), saved(frame[300:], "q.csv")
    command = "evaluate --train t.csv -t y --features day,day.weekday --kriging --json"
    assert (knn(command, "q.csv").json["copies"], knn(command, "t.csv").json["copies"]) == (0, 300)


def test_a_held_out_files_groups_widen_its_intervals(knn):
    frame, _ = churn()
    frame = frame.assign(who=frame.index).loc[frame.index.repeat(5)]
    frame["b"] += np.linspace(0, 0.5, len(frame))
    (
        saved(frame[:1000]),
        saved(frame[1000:], "q.csv"),
        saved(frame[1000:].drop(columns="who"), "r.csv"),
    )
    knn("fit t.csv -t y --group who -o m")
    widths = [
        np.ptp(knn(f"evaluate {n}.csv -m m --json").json["intervals"]["accuracy"]) for n in "qr"
    ]
    assert widths[0] > 1.7 * widths[1]
