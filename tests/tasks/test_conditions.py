"""--same, --within and --before in every command, against the oracle."""

import numpy as np
import pandas as pd
import pytest

import knn_cli
from knn_cli.model import model as model_module
from knn_cli.options import METRICS
from tests import oracle
from tests.conftest import write

DAYS = pd.Timedelta(days=1)
CONDITIONS = {
    "--same kind": {"same": ["kind"]},
    "--within age=2": {"within": {"age": 2}},
    "--before sold": {"before": "sold"},
    "--within 2000m": {"km": 2},
    "--same kind --within 3km,sold=60d --before sold": {
        "same": ["kind"], "km": 3, "within": {"sold": 60 * DAYS}, "before": "sold",
    },
}  # fmt: skip
*_, ALL = CONDITIONS
MODELS = [
    "",
    "--kriging",
    "--thorough",
    "--local-linear",
    "--learn-map",
    "--feature-weights learn",
    "-k auto",
]


def sales(name, n_rows, seed, gaps=0.03):
    """Write sales whose features, x and y, often tie, and whose other columns have gaps."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "kind": rng.choice(["house", "flat", "barn"], n_rows, p=[0.6, 0.39, 0.01]),
            "age": rng.integers(0, 90, n_rows),
            "sold": pd.Timestamp("2024-01-01") + rng.integers(0, 300, n_rows) * DAYS,
            "lat": rng.uniform(50, 50.1, n_rows).round(5),
            "lon": rng.uniform(8, 8.1, n_rows).round(5),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < gaps)
    x, y = rng.integers(0, 8, (2, n_rows))
    price = (10 * x + y * y + rng.normal(0, 5, n_rows)).round(3) + 100
    frame = frame.assign(
        x=x, y=y, price=price, band=np.array(["a", "b", "c"])[price.astype(int) // 30 % 3]
    )
    frame.to_csv(name, index=False)
    return frame


def expected(train, queries, rule, k, vote, leaves_out=False):
    """Yield each query's answer and its number of neighbours, from unscaled x and y."""
    for number, query in queries.iterrows():
        allowed = oracle.admitted(train, query, **rule) & (not leaves_out or train.index != number)
        rows = train[allowed]
        distance = np.hypot(rows.x - query.x, rows.y - query.y).to_numpy()
        n_used = min(k, len(rows))
        yield vote(distance, rows, n_used) if n_used else np.nan, n_used


def mean_price(distance, rows, k):
    return oracle.regress(distance, rows.price.to_numpy(), k)


def numbers(result, name="prediction"):
    return np.array(result.column(name, lambda cell: float(cell or "nan")))


XY = "--features x,y --scale none"


@pytest.mark.parametrize("flags", CONDITIONS)
@pytest.mark.parametrize("weights", ["uniform", "kernel"])
def test_predict(knn, flags, weights):
    train, queries = sales("a.csv", 400, 0), sales("b.csv", 220, 1)

    def vote(distance, rows, k):
        return oracle.regress(distance, rows.price.to_numpy(), k, weights)

    predictions, counts = zip(*expected(train, queries, CONDITIONS[flags], 7, vote))
    options = f"-t price {XY} -k 7 --weights {weights} {flags}"
    result = knn(f"predict b.csv --train a.csv {options}")
    np.testing.assert_allclose(numbers(result), predictions, rtol=1e-9)
    assert result.column("n_neighbors", int) == list(counts)
    assert f"{counts.count(0)} rows got an empty prediction" in result.err
    knn(f"fit a.csv {options} -o m.knn")
    for search in "--jobs 1", "--algorithm brute", "--algorithm kd_tree", "--algorithm ball_tree":
        assert knn(f"predict b.csv -m m.knn {search}").data == result.data


@pytest.mark.parametrize("flags", CONDITIONS)
def test_classes_and_their_voters(knn, flags):
    train, queries = sales("a.csv", 300, 0), sales("b.csv", 60, 1)

    def share_of_a(distance, rows, k):
        return oracle.classify(distance, rows.band.tolist(), k)[1].get("a", 0)

    shares, _ = zip(*expected(train, queries, CONDITIONS[flags], 5, share_of_a))
    command = f"predict b.csv --train a.csv -t band {XY} {flags}"
    result = knn(command, "--proba", "--interval", 0.9)
    np.testing.assert_allclose(numbers(result, "proba_a"), shares, atol=1e-9)
    for name in "prediction", "prediction_set":
        assert [cell == "" for cell in result.column(name)] == np.isnan(shares).tolist()
    voters = knn(command, "--explain").rows()
    assert {int(row["query"]) - 1 for row in voters} == set(np.flatnonzero(~np.isnan(shares)))
    for row in voters:
        query = queries.iloc[int(row["query"]) - 1]
        assert oracle.admitted(train.iloc[[int(row["neighbor"]) - 1]], query, **CONDITIONS[flags])


@pytest.mark.parametrize("flags", CONDITIONS)
def test_held_out_scores(knn, flags):
    train, options = sales("a.csv", 300, 0), f"a.csv -t price {XY} {flags} --json"
    predictions, _ = map(
        np.array, zip(*expected(train, train, CONDITIONS[flags], 5, mean_price, True))
    )
    report = knn(f"evaluate {options} --predictions p.csv").json
    np.testing.assert_allclose(pd.read_csv("p.csv").prediction, predictions, rtol=1e-9)
    assert report["unanswered"] == pytest.approx(np.isnan(predictions).mean())
    assert report["scores"]["mae"] == pytest.approx(np.nanmean(abs(predictions - train.price)))
    # A long sweep counts its votes by running sums.
    trials = knn(f"tune-k {options} --k-max 61 --save-config best.yaml").json
    for trial in trials["results"][2::14]:
        assert trial["score"] == pytest.approx(
            knn(f"evaluate {options} -k {trial['k']}").json["scores"]["rmse"]
        )
    again = knn("evaluate a.csv -c best.yaml --json").json
    assert again["scores"]["rmse"] == pytest.approx(trials["best"]["score"])


def test_unanswered_rows_count_in_no_score(knn):
    sales("a.csv", 300, 0)
    test = sales("b.csv", 200, 1)
    options = f"--train a.csv -t band {XY} {ALL}"
    test[numbers(knn(f"predict b.csv {options}"), "n_neighbors") > 0].to_csv(
        "answered.csv", index=False
    )
    whole, answered = (
        knn(f"evaluate {name} {options} --json").json for name in ("b.csv", "answered.csv")
    )
    assert (
        whole["scores"] == pytest.approx(answered["scores"])
        and whole["confusion"] == answered["confusion"]
    )
    assert answered["unanswered"] == 0 < whole["unanswered"]


@pytest.mark.parametrize("model", [f"{model} --folds 2" for model in MODELS[:-1]] + [""])
def test_before_scores_each_row_from_its_own_past(knn, model):
    frame = sales("a.csv", 240, 0, gaps=0).sort_values("sold")
    is_late = (frame.sold >= frame.sold.iloc[-12]).to_numpy()
    runs = []
    for change in 0, 1000:
        frame.assign(price=frame.price + change * is_late).to_csv("a.csv", index=False)
        knn(
            f"evaluate a.csv -t price --features x,y --within sold=20d --before sold {model} --predictions p.csv"
        )
        runs.append(pd.read_csv("p.csv").prediction.to_numpy())
    is_unreached = (frame.sold <= frame.sold.iloc[-12]).to_numpy()
    np.testing.assert_allclose(runs[0][is_unreached], runs[1][is_unreached], rtol=1e-9)
    # A row's neighbours may come from its own fold, which is longer than the window.
    assert np.isfinite(runs[0][90:]).all() and runs[1][-1] > runs[0][-1] + 10


@pytest.mark.parametrize("metric", sorted(set(METRICS) - {"haversine", "jaccard"}))
def test_a_fold_may_bring_new_categories(knn, metric):
    frame = sales("a.csv", 150, 0, gaps=0)
    frame.assign(agent="agent " + frame.sold.dt.month.astype(str)).to_csv("a.csv", index=False)
    command = f"evaluate a.csv -t price --features x,agent --before sold --folds 3 --metric {metric} --json"
    report = knn(command, "--algorithm", "brute").json
    assert report == knn(command).json and report["unanswered"] == 0


@pytest.mark.parametrize("model", MODELS)
def test_every_kind_of_model_keeps_to_the_conditions(knn, model):
    train, queries = sales("a.csv", 300, 0), sales("b.csv", 40, 1)
    knn(f"fit a.csv -t price --features x,y {ALL} {model} -o m.knn")
    allowed = np.array(
        [oracle.admitted(train, row, **CONDITIONS[ALL]) for _, row in queries.iterrows()]
    )
    voters = knn("predict b.csv -m m.knn --explain")
    assert allowed[
        np.array(voters.column("query", int)) - 1, np.array(voters.column("neighbor", int)) - 1
    ].all()
    result = knn("predict b.csv -m m.knn --interval 0.8")
    for name in "prediction", "lower", "upper":
        assert np.isfinite(numbers(result, name)).tolist() == allowed.any(axis=1).tolist()


def test_intervals_cover_however_few_the_neighbours(knn):
    sales("a.csv", 1500, 0)
    truth = sales("b.csv", 3000, 1).price
    result = knn(
        f"predict b.csv --train a.csv -t price {XY} --within 1km,sold=30d --same kind --interval 0.8"
    )
    is_covered = (numbers(result, "lower") <= truth) & (truth <= numbers(result, "upper"))
    counts = numbers(result, "n_neighbors")
    assert is_covered[counts > 0].mean() == pytest.approx(0.8, abs=0.035)
    assert is_covered[counts == 1].mean() > 0.7


def test_a_model_keeps_its_conditions_through_add_and_a_scan(knn, monkeypatch):
    pd.concat([sales("a.csv", 150, 0), sales("more.csv", 150, 2)]).to_csv("all.csv", index=False)
    frame = sales("b.csv", 50, 1)
    result = knn(f"predict b.csv --train all.csv -t price {XY} {ALL}")
    knn(f"fit a.csv -t price {XY} {ALL} -o m.knn")
    knn("add m.knn more.csv")
    monkeypatch.setattr(model_module, "MIN_SCANNED_ROWS", 1)
    assert knn("predict b.csv -m m.knn").data == result.data
    assert knn("predict -m m.knn --row kind=castle,sold=2024-05-01,lat=50,lon=8,x=1,y=1").column(
        "n_neighbors"
    ) == ["0"]
    described = knn("inspect m.knn --json").json
    assert [described[key] for key in ("same", "within", "before")] == [
        ["kind"],
        ["3km", "sold=60d"],
        "sold",
    ]
    assert "lacks the column 'kind'" in knn.fails(
        1, "predict -m m.knn --row sold=2024-05-01,lat=50,lon=8,x=1,y=1"
    )
    fitted = knn_cli.fit(
        pd.read_csv("all.csv"),
        "price",
        features=["x", "y"],
        scale="none",
        same="kind",
        within=["3km", "sold=60d"],
        before="sold",
    )
    np.testing.assert_allclose(fitted.predict(frame).prediction, numbers(result), rtol=1e-9)


@pytest.mark.parametrize("model", ["", "--kriging"])
def test_a_condition_may_be_typed_beside_a_model(knn, model):
    sales("a.csv", 150, 0), sales("b.csv", 50, 1)
    options = f"-t price --features x,y,age {model}"
    knn(f"fit a.csv {options} --same kind --within age=30 -o m.knn")
    direct = knn(f"predict b.csv --train a.csv {options} --same kind --within age=5")
    assert knn("predict b.csv -m m.knn --within age=5").data == direct.data
    # The model's own conditions cannot be loosened.
    assert knn("predict b.csv -m m.knn --within age=60").data == knn("predict b.csv -m m.knn").data
    knn(f"fit a.csv {options} --before sold -o past.knn")
    voters = knn("predict b.csv -m past.knn --before age --explain --show sold").rows()
    queries = pd.read_csv("b.csv").iloc[[int(row["query"]) - 1 for row in voters]]
    assert ([row["sold"] for row in voters] < queries.sold).all()
    assert ([float(row["age"]) for row in voters] < queries.age).all()
    assert "A model stores no others" in knn.fails(1, "predict b.csv -m m.knn --before sold")


def test_conditions_do_not_change_the_distance(knn):
    sales("a.csv", 80, 0, gaps=0).rename(columns={"lat": "north", "lon": "east"}).to_csv(
        "a.csv", index=False
    )
    command = "neighbors --train a.csv --ignore price"
    assert (
        knn(command).data
        == knn(f"{command} --within 99mi,age=90,sold=999d --lat north --lon east").data
    )
    on_map = "neighbors --train a.csv --features north,east --lat north --lon east"
    assert knn(on_map).data == knn(f"{on_map} --within 99mi").data


@pytest.mark.parametrize(
    ("cells", "limit"),
    [
        (["0.1", "0.3", "0.31"], "0.2"),
        (["2024-03-01 10:00:07", "2024-03-01 10:10:07", "2024-03-01 10:10:08"], "10min"),
        (["2024-03-01T10:00+02:00", "2024-03-01T09:30Z", "2024-03-01T09:31Z"], "1.5h"),
        (["0:10:00", "0:10:30", "0:10:31"], "30s"),
        (["5 kg", "7 kg", "8 kg"], "2kg"),
        (["1700000000000000", "1700000000000002", "1700000000000003"], "2"),
    ],
)
def test_limits_are_inclusive_and_in_the_columns_own_unit(knn, cells, limit):
    write("a.csv", [["x", "at"], *enumerate(cells)])
    found = knn(f"neighbors --train a.csv --features x -k 2 --within at={limit}").rows()
    assert [row["query"] + row["neighbor"] for row in found] == ["12", "21", "23", "32"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        *(
            (f"--within {bad}", "must be COLUMN=AMOUNT")
            for bad in ("5", "2d", "age", "age=-1", "age=nan", "age=", "=2", "1.2.3km")
        ),
        ("--within sold=180", "give the amount in"),
        ("--within sold=6m", "give the amount in"),
        ("--within age=2d", "holds plain numbers"),
        ("--within kind=2", "use --same"),
        ("--within age=1,age=2", "two limits"),
        ("--before kind", "use --same"),
        ("--before sold --same sold", "Drop one"),
        ("--within price=5", "is the target"),
        ("--same price", "is the target"),
    ],
)
def test_bad_conditions_are_usage_errors(knn, flags, message):
    sales("a.csv", 30, 0)
    assert message in knn.fails(2, f"evaluate a.csv -t price {flags}")


def test_conditions_that_nothing_can_meet(knn):
    sales("a.csv", 30, 0)
    assert "Nothing can be scored" in knn.fails(1, "evaluate a.csv -t price --within 1m")
    assert "--lat and --lon" in knn.fails(2, "evaluate iris.csv -t species --within 1km")
    assert "not a latitude" in knn.fails(
        1, "evaluate a.csv -t x --within 1km --lat price --lon age"
    )


def test_a_configs_keys_for_other_commands_change_no_prediction(knn):
    sales("a.csv", 60, 0)
    write("old.yaml", "same: kind\ntop: 3\nshow: age\n")
    write("new.yaml", "same-for-all: kind\n")
    for command in "predict a.csv --train a.csv -t price", "impute a.csv":
        result = knn(f"{command} -c old.yaml")
        assert result.data == knn(command).data and "call it same-for-all" in result.err
        assert (
            knn(f"{command} -c new.yaml").data == knn(f"{command} --same kind").data != result.data
        )
    write("both.yaml", "same: kind\nwithin: {age: 9}\n")
    assert (
        knn("evaluate a.csv -t price -c both.yaml").data
        == knn("evaluate a.csv -t price --same kind --within age=9").data
    )
    for config in "old.yaml", "new.yaml":
        assert (
            knn(f"neighbors --train a.csv --show age -c {config}").data
            == knn("neighbors --train a.csv --show age --same kind").data
        )


@pytest.mark.parametrize("command", ["impute", "outliers -k 5", "outliers -k 5 --method lof"])
@pytest.mark.parametrize("has_train", [False, True])
def test_same_is_like_a_run_for_each_partition(knn, command, has_train):
    rng, frames = np.random.default_rng(0), {}
    for name in "a", "b":
        frame = pd.DataFrame(rng.normal(size=(90, 3)).round(4), columns=["x", "y", "z"])
        frame = frame.mask((rng.random(frame.shape) < 0.1) & [True, command == "impute", False])
        frames[name] = frame.assign(site=["north", "south"] * 44 + [name, None])
    if command != "impute":  # Gaps in training rows are filled by standardised distance.
        frames["b" if has_train else "a"].fillna({"x": 0}, inplace=True)

    def run(site, flags=""):
        for name, frame in frames.items():
            frame[(frame.site == site) | (site is None)].to_csv(name, index=False)
        result = knn(
            f"{command} a --scale none --features x,y,z {flags}" + " --train b" * has_train
        )
        return numbers(result, "x" if command == "impute" else "outlier_score")

    together = run(None, "--same site")
    for start, site in enumerate(["north", "south"]):
        np.testing.assert_allclose(
            together[start:88:2], run(site), rtol=1e-3 if command == "impute" else 1e-9, atol=1e-4
        )
    if command != "impute":
        assert np.isnan(together[88:]).all()


def test_impute_takes_no_value_from_another_site(knn):
    write("a.csv", "site,x,y\nn,1,10.5\nn,2,\ns,2,99.5\nw,2,\n,2,\n")
    result = knn("impute a.csv --same site -k 2")
    assert (
        result.column("y") == ["10.5", "10.5", "99.5", "", ""] and "meets --same site" in result.err
    )


@pytest.mark.parametrize("limit", [1, 400])
def test_match_scores_only_admitted_pairs(knn, limit):
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("abcdefghijklmnop"), 12)) for _ in range(60)]
    write("a.csv", [["name", "paid"], *([name, 10 * n] for n, name in enumerate(names))])
    rows = [[name, 10 * n + 500] for n, name in enumerate(names)] + [
        [name + "x", 10 * n - 1] for n, name in enumerate(names)
    ]
    write("b.csv", [["name", "billed"], *rows])
    result = knn(f"match a.csv b.csv --on name --within paid=billed={limit} --before paid=billed")
    assert result.column("match_name") == [name + "x" for name in names]


def test_match_finds_the_last_reading_as_merge_asof_does(knn):
    rng, start = np.random.default_rng(0), pd.Timestamp("2024-01-01")
    events, readings = (
        pd.DataFrame(
            {
                "at": start + pd.to_timedelta(np.sort(rng.choice(9000, 200, False)), "min"),
                "site": rng.choice(["n", "s"], 200),
                name: range(200),
            }
        )
        for name in ("event", "reading")
    )
    events.to_csv("a.csv", index=False), readings.to_csv("b.csv", index=False)
    merged = pd.merge_asof(
        events,
        readings,
        on="at",
        by="site",
        tolerance=pd.Timedelta("1h"),
        allow_exact_matches=False,
    )
    result = knn("match a.csv b.csv --on at --same site --before at --within at=1h")
    np.testing.assert_array_equal(numbers(result, "match_reading"), merged.reading)
