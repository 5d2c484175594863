"""`impute --thorough` and `--draw`, and the errors that `impute` reports."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from tests.conftest import write


def world(n_rows, seed):
    """Columns that depend on each other along a line, along a U, and through 60 towns."""
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, n_rows))
    town = rng.integers(0, 60, n_rows)
    frame = pd.DataFrame(
        {
            "a": a,
            "b": b,
            "line": 3 * a - 2 * b + rng.normal(0, 0.2, n_rows),
            "curve": b * b + rng.normal(0, 0.2, n_rows),
            "noise": noise,
            "rent": np.sin(town * 7.0) + rng.normal(0, 0.1, n_rows),
            "side": np.where(a > 0, "left", "right"),
            "town": [f"town {n}" for n in town],
            "office": [f"office {n * 7 % 60}" for n in town],
        }
    )
    return frame.round(4)


def hide(frame, name, share=0.12):
    is_hidden = np.random.default_rng(len(frame)).random(frame.shape) < share
    frame.mask(is_hidden).to_csv(name, index=False)
    return pd.DataFrame(is_hidden, columns=frame.columns)


def frame_of(result):
    return pd.read_csv(io.StringIO(result.out))


def error(filled, truth, is_hidden, name):
    ours, known = filled[name][is_hidden[name]], truth[name][is_hidden[name]]
    return (
        np.sqrt(np.square(ours - known).mean()) if known.dtype == float else (ours != known).mean()
    )


@pytest.mark.parametrize("train", ["", "--train b.csv"])
def test_thorough_beats_the_default_and_says_how_well_it_does(knn, train):
    truth = world(1200, 0)
    is_hidden, _ = hide(truth, "a.csv"), hide(world(1000, 1), "b.csv")
    results = [knn(f"impute a.csv {train} {flags}") for flags in ("", "--thorough")]
    default, thorough = (
        {name: error(frame_of(each), truth, is_hidden, name) for name in truth} for each in results
    )
    assert all(thorough[name] < 0.8 * default[name] for name in ("a", "line", "curve", "rent"))
    assert thorough["office"] < 0.2 and thorough["side"] < 0.08
    assert thorough["noise"] < 1.02 * np.sqrt(np.square(truth.noise[is_hidden.noise]).mean())
    assert frame_of(results[1])[~is_hidden].equals(truth[~is_hidden])
    for result, errors in zip(results, (default, thorough)):
        for name in "line", "noise":
            own, baseline = re.search(
                rf"'{name}' RMSE ([\d.]+) \(by the mean: ([\d.]+)\)", result.err
            ).groups()
            assert float(own) == pytest.approx(errors[name], rel=0.3)
            assert float(baseline) == pytest.approx(truth[name].std(), rel=0.2)
        assert re.search(r"'side' \d+% wrong \(by the mode: [45]\d%\)", result.err)


def test_the_reported_error_is_that_of_leaving_each_cell_out(knn):
    write("a.csv", "x,y\n0,1.5\n1,2.5\n3,6.5\n7,\n")
    own, baseline = np.sqrt((1 + 1 + 16) / 3), np.std([1.5, 2.5, 6.5])
    assert f"'y' RMSE {own:.3g} (by the mean: {baseline:.3g})" in knn("impute a.csv -k 1").err


@pytest.mark.parametrize(
    "flags", ["--thorough", "--draw", "--thorough --draw", "--thorough --same side"]
)
def test_neither_row_order_nor_threads_matter(knn, flags):
    hide(world(300, 0).round({"a": 0, "b": 0}), "a.csv")
    filled = knn(f"impute a.csv {flags}")
    assert knn(f"impute a.csv {flags} --jobs 1").data == filled.data
    pd.read_csv("a.csv")[::-1].to_csv("reversed.csv", index=False)
    assert (
        frame_of(knn(f"impute reversed.csv {flags}"))[::-1]
        .reset_index(drop=True)
        .equals(frame_of(filled))
    )


@pytest.mark.parametrize("n_factors", [0, 3])
def test_a_wide_table_is_filled_no_worse_than_by_the_mean(knn, n_factors):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(80, n_factors)) @ rng.normal(size=(n_factors, 120))
    truth = pd.DataFrame(signal + rng.normal(size=(80, 120))).round(3).add_prefix("x")
    is_hidden = hide(truth, "a.csv")
    by_mean = truth.mask(is_hidden).fillna(truth.mask(is_hidden).mean())
    ours, mean = (
        np.square(filled - truth).sum().sum()
        for filled in (frame_of(knn("impute a.csv --thorough")), by_mean)
    )
    assert ours < (0.5 if n_factors else 1.04) * mean


@pytest.mark.parametrize("flags", ["--thorough", "--draw", "--thorough --draw"])
def test_same_keeps_each_fill_within_its_site(knn, flags):
    rng = np.random.default_rng(0)
    site, x = rng.integers(0, 12, 400), rng.normal(size=400)
    truth = pd.DataFrame(
        {
            "x": x,
            "y": 100.0 * site + x,
            "crew": [f"crew {s}{'ab'[int(v > 0)]}" for s, v in zip(site, x)],
        }
    ).round(3)
    truth.mask(rng.random(truth.shape) < [0, 0.2, 0.2]).assign(site=site).to_csv(
        "a.csv", index=False
    )
    filled = frame_of(knn(f"impute a.csv --same site {flags}"))
    assert abs(filled.y - truth.y).max() < 5 and (filled.crew.str[:-1] == truth.crew.str[:-1]).all()


@pytest.mark.parametrize("flags", ["--draw", "--draw --thorough"])
def test_draws_are_real_values_and_keep_the_spread(knn, flags):
    rng = np.random.default_rng(0)
    band = rng.choice(["low", "middle", "high"], 1500, p=[0.3, 0.4, 0.3])
    truth = pd.DataFrame(
        {
            "sex": rng.choice(["female", "male"], 1500),
            "band": band,
            "pay": rng.normal(size=1500).round(3),
        }
    )
    is_hidden = hide(truth, "a.csv", 0.3)
    result = knn(f"impute a.csv {flags}")
    filled = frame_of(result).dropna()
    assert (filled.band[is_hidden.band] == "middle").mean() == pytest.approx(0.4, abs=0.08)
    assert filled.pay[is_hidden.pay].std() == pytest.approx(1, abs=0.15)
    assert filled.pay.isin(truth.pay[~is_hidden.pay]).all()
    assert knn(f"impute a.csv {flags} --seed 1").data != result.data


@pytest.mark.parametrize("flags", ["--thorough", "--thorough --draw"])
@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1,2\n3,\n",
        "x,y\n1,5\n1,5\n1,\n,5\n",
        "x\n1.5\nNA\n2.5\n",
        "x,y\n1e-100,a\n2e-100,\n,b\n4e-100,b\n",
        "x,y\n1,a\n2,a\n,a\n1e100,\n",
    ],
)
def test_thorough_on_tiny_and_odd_tables(knn, flags, text):
    assert frame_of(knn(f"impute {write('a.csv', text)} {flags}")).notna().all().all()


def test_thorough_with_every_kind_of_column(knn):
    frame = world(200, 0)[["a", "b", "line"]]
    frame = frame.assign(
        day=pd.Timestamp("2024-06-01") + pd.to_timedelta((frame.a * 30).round(), "D"),
        note=np.where(frame.b > 0, "a good clean flat", "an old damp cellar"),
        vector=[f"[{a}, {b}, 1]" for a, b in zip(frame.a, frame.b)],
    )
    is_hidden = hide(frame, "a.csv")
    filled = frame_of(knn("impute a.csv --thorough --features a,line,day,day.weekday,note,vector"))
    assert error(filled, frame, is_hidden, "line") < 0.4 * frame.line.std()
    assert (
        abs(pd.to_datetime(filled.day, format="ISO8601") - frame.day)[is_hidden.day].median().days
        < 5
    )


def test_a_configs_thorough_is_for_models(knn):
    write("c.yaml", "thorough: true\nk: 3\n")
    assert knn("impute penguins.csv -c c.yaml").data == knn("impute penguins.csv -k 3").data
    assert (
        knn("impute penguins.csv -c c.yaml --thorough").data
        == knn("impute penguins.csv --thorough").data
    )
    assert "chooses that itself" in knn.fails(2, "impute penguins.csv --thorough -k 3")
