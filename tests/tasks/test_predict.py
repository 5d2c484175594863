from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler

from knn_cli.files.read.csv import reader, text_stream
from knn_cli.options import METRICS
from tests.conftest import write, write_table

SCALERS = {
    "standard": StandardScaler(),
    "minmax": MinMaxScaler(),
    "robust": RobustScaler(),
    "none": None,
}


def mixed(n_rows, seed, colors=("red", "green", "blue")):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)) * [1, 30, 0.2], columns=["a", "b", "c"])
    frame["color"] = rng.choice(colors, n_rows)
    frame["amount"] = frame["a"] + rng.normal(size=n_rows)
    frame["kind"] = np.where(frame["amount"] > 0, "up", "down")
    frame.loc[::9, "b"] = np.nan
    return frame


@pytest.mark.parametrize("scale", SCALERS)
@pytest.mark.parametrize(
    ("metric", "weights"),
    [("euclidean", "uniform"), ("manhattan", "distance"), ("cosine", "distance")],
)
def test_equals_scikit_learn_where_nothing_ties(knn, scale, metric, weights):
    train, test = mixed(300, 0), mixed(80, 1, ("red", "blue", "unseen"))
    train.to_csv("t.csv", index=False), test.to_csv("q.csv", index=False)
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), SCALERS[scale] or "passthrough"),
            ["a", "b", "c"],
        ),
        (OneHotEncoder(handle_unknown="ignore"), ["color"]),
    )
    rows, queries = columns.fit_transform(train), columns.transform(test)
    command = f"predict q.csv --train t.csv --features a,b,c,color --scale {scale} --metric {metric} --weights {weights}"
    peer = KNeighborsRegressor(metric=metric, weights=weights).fit(rows, train["amount"])
    assert knn(command, "-t", "amount").column("prediction", float) == pytest.approx(
        peer.predict(queries), rel=1e-7
    )
    peer = KNeighborsClassifier(metric=metric, weights=weights).fit(rows, train["kind"])
    result = knn(command, "-t", "kind", "--proba")
    assert result.column("prediction") == peer.predict(queries).tolist()
    assert result.column("proba_up", float) == pytest.approx(
        peer.predict_proba(queries)[:, 1], rel=1e-7
    )


def whole_numbers(n_rows, seed, metric):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        rng.integers(0, 2 if metric == "jaccard" else 9, (n_rows, 4)),
        columns=["lat", "lon", "c", "d"],
    )
    return frame.assign(
        color=rng.choice(["red", "blue"], n_rows), y=frame["lat"] + rng.integers(0, 3, n_rows)
    )


@pytest.mark.parametrize("metric", METRICS)
def test_the_algorithm_does_not_decide(knn, metric):
    whole_numbers(2000, 0, metric).to_csv("t.csv", index=False)
    whole_numbers(200, 1, metric).to_csv("q.csv", index=False)
    command = f"predict q.csv --train t.csv -t y --proba --weights distance --metric {metric}"
    searches = ["brute", "-j1"], ["kd_tree"], ["ball_tree", "--leaf-size=9"], ["auto"]
    assert len({knn(command, "--algorithm", *search).data for search in searches}) == 1


@pytest.mark.parametrize(
    "flags",
    [f"--metric {metric} --weights distance" for metric in METRICS]
    + ["--interval 0.9", "--interval 0.9 --task regress", "-k auto --scale rank"]
    + [
        "--feature-weights learn --learn-map",
        "--local-linear -k 15",
        "--task regress --local-linear --feature-weights learn -k 15",
    ],
)
def test_row_and_column_order_do_not_decide(knn, flags):
    train = whole_numbers(400, 0, "jaccard" if "jaccard" in flags else "")
    whole_numbers(60, 1, "jaccard" if "jaccard" in flags else "").to_csv("q.csv", index=False)
    outputs = []
    for frame in train, train.sample(frac=1, random_state=0).iloc[:, ::-1]:
        frame.to_csv("t.csv", index=False)
        knn(f"predict q.csv --train t.csv -t y -o out.csv {flags}")
        outputs.append(pd.read_csv("out.csv"))
    pd.testing.assert_frame_equal(*outputs, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "flags",
    ["-t survived --proba --interval 0.9", "-t fare --local-linear", "-t survived --explain"],
)
def test_batches_do_not_decide(knn, monkeypatch, flags):
    command = f"predict titanic.csv --train titanic.csv {flags}"
    whole = knn(command)
    monkeypatch.setattr(text_stream, "HEAD_BYTES", 5000)
    monkeypatch.setattr(reader, "BATCH_BYTES", 3000)
    monkeypatch.setattr(reader, "BATCH_BYTES_PER_COLUMN", 1)
    assert knn(command) == whole


def test_typed_rows(knn):
    write("t.csv", 'size,note,y\n1,"a, b",p\n9,c=d,q\n')
    command = "predict --train t.csv -t y -k 1"
    result = knn(command, "--row", "size=5, note=a, b", "--row", 'note="c=d",size=')
    assert result.out == 'size,note,prediction,confidence\n5,"a, b",p,1\n,c=d,q,1\n'
    assert knn("predict --train iris.csv -t species --row 5,3.4,1.5,0.2").column("prediction") == [
        "setosa"
    ]
    assert "Did you mean 'sise'" in knn.fails(1, command, "--row", "sise=5,note=c")
    assert "--row 1, column 'size': 'big'" in knn.fails(1, command, "--row", "size=big,note=c")


def test_keep_and_as_make_a_submission(knn):
    result = knn("predict titanic.csv --train titanic.csv -t survived --keep NAME --as Survived")
    assert list(result.rows()[0]) == ["name", "Survived"]
    assert len(result.rows()) == 1309 and set(result.column("Survived")) == {"0", "1"}


@pytest.mark.parametrize(
    "flags",
    [
        "-t survived --weights distance",
        "-t survived --class-weight balanced",
        "-t fare --local-linear -k 20",
        "-t survived --local-linear -k 20",
    ],
)
def test_the_voters_shares_make_up_the_prediction(knn, flags):
    write("q.csv", b"".join(Path("titanic.csv").read_bytes().splitlines(True)[::25]))
    for name, more in ("plain.csv", []), ("why.csv", ["--explain"]):
        knn(f"predict q.csv --train titanic.csv -o {name} {flags}", *more)
    plain, why = pd.read_csv("plain.csv"), pd.read_csv("why.csv")
    by_query = why.groupby("query")
    assert by_query["share"].sum().tolist() == pytest.approx([1] * len(plain))
    assert by_query["prediction"].first().tolist() == plain["prediction"].tolist()
    part = why["label"] == why["prediction"] if "confidence" in plain else why["label"]
    total = (why["share"] * part).groupby(why["query"]).sum()
    assert total.tolist() == pytest.approx(plain.get("confidence", plain["prediction"]).tolist())
    voters = pd.read_csv("titanic.csv").iloc[why["neighbor"] - 1]
    np.testing.assert_array_equal(why["age"], voters["age"])


def test_explain_by_hand(knn):
    write("t.csv", "name,distance,y\nann,1,a\nbob,5,b\ncy,5,a\ndee,90,b\n")
    command = "predict --train t.csv -t y --id name -k 2 --row distance=2 --explain"
    assert knn(command, "--scale", "none").out.splitlines() == [
        "query,prediction,rank,neighbor,distance,label,share,neighbor_distance",
        "1,a,1,ann,1,a,0.5,1",
        "1,a,2,bob,3,b,0.25,5",
        "1,a,3,cy,3,a,0.25,5",
    ]
    assert "--scale none" in knn(command).err


def noisy(name, n_rows, seed, n_classes):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n_rows, 3))
    y = numbers[:, 0] + rng.normal(size=n_rows) * (0.2 + abs(numbers[:, 1]))
    y = (y * n_classes / 4).round().clip(-n_classes, n_classes).astype(int) if n_classes else y
    write_table(name, numbers, y=y)


@pytest.mark.parametrize(
    "flags",
    ["", "-k 1", "--weights distance -k 20", "--feature-weights learn --local-linear -k 30"],
)
def test_intervals_cover_their_share(knn, flags):
    noisy("t.csv", 4000, 0, 0), noisy("q.csv", 4000, 1, 0)
    knn(f"predict q.csv --train t.csv -t y --interval 0.9 -o out.csv {flags}")
    out = pd.read_csv("out.csv")
    assert 0.88 <= out["y"].between(out["lower"], out["upper"]).mean() <= 0.92
    width, calm = out["upper"] - out["lower"], out["x1"].abs() < 0.5
    assert width[calm].mean() < width[~calm].mean()


@pytest.mark.parametrize(("n_classes", "k", "level"), [(1, 15, 0.97), (2, 5, 0.9), (8, 3, 0.9)])
def test_label_sets_cover_their_share(knn, n_classes, k, level):
    noisy("t.csv", 4000, 0, n_classes), noisy("q.csv", 4000, 1, n_classes)
    rows = knn(f"predict q.csv --train t.csv -t y --interval {level} -k {k}").rows()
    sets = [row["prediction_set"].split("|") for row in rows]
    covered = np.mean([row["y"] in labels for row, labels in zip(rows, sets)])
    assert covered == pytest.approx(level, abs=0.02)
    assert all(row["prediction"] in labels for row, labels in zip(rows, sets))
    assert np.mean([len(labels) for labels in sets]) < 2 * n_classes


def test_too_few_rows_for_an_interval(knn):
    write("t.csv", "x,y\n1,1.5\n2,2.5\n3,3.5\n")
    assert "at least 9" in knn.fails(1, "predict t.csv --train t.csv -t y -k 1 --interval 0.9")


@pytest.mark.parametrize(("factor", "note"), [(1, None), (100, "far outside"), (0.01, "outside")])
def test_queries_in_another_unit_get_a_note(knn, factor, note):
    x = np.random.default_rng(0).uniform(20, 120, (400, 2))
    write_table("t.csv", x[:200], y=x[:200, 0] > 70)
    write_table("q.csv", x[200:] * [1, factor], y=x[200:, 0] > 70)
    for command in "predict", "evaluate", "neighbors", "impute":
        notes = knn(f"{command} q.csv --train t.csv", *(["-t", "y"] * (command != "impute"))).err
        assert (
            (f"'x1' is {note} {x[:200, 1].min():.6g} to " in notes)
            if note
            else "range" not in notes
        )
        assert "'x0' is" not in notes


def places(n_rows, seed):
    """Prices that vary smoothly with place, and with a kind of house."""
    rng = np.random.default_rng(seed)
    lat, lon, is_flat = (
        rng.uniform(34, 39, n_rows),
        rng.uniform(-123, -117, n_rows),
        rng.random(n_rows) < 0.5,
    )
    price = 250 + 80 * np.sin(2 * lat) * np.cos(lon) - 60 * is_flat + rng.normal(0, 10, n_rows)
    return [
        ("lat", "lon", "kind", "price"),
        *zip(lat, lon, np.where(is_flat, "flat", "house"), price),
    ]


@pytest.mark.parametrize("columns", ["--ignore kind", "--lat lat --lon lon", ""])
def test_kriging_on_coordinates(knn, columns):
    write("t.csv", places(300, 0)), write("q.csv", places(300, 1))

    def error(flags):
        return knn(f"evaluate q.csv --json {flags}").json["scores"]["rmse"]

    plain = error(f"--train t.csv -t price {columns}")
    assert error(f"--train t.csv -t price --kriging {columns}") < plain
    knn(f"tune-k t.csv -t price --thorough {columns} --save-model m --save-config c.yaml")
    model = knn("inspect m --json").json
    assert model["kriging"] and ("kind" in model["features"]) == (not columns)
    assert error("-m m") == error("--train t.csv -c c.yaml") < plain


TICKETS = "text,n,team\nrefund my invoice,1,billing\ninvoice wrong,2,billing\napp crashes,3,tech\n:),9,junk\n,9,junk\n"


def test_a_text_with_no_known_word(knn):
    command = "predict -t team -k 1 --train", write("t.csv", TICKETS)
    for text in "server outage", "?!":
        assert knn(*command, "--text=text", f"--row=text={text}").column("prediction") == [""]
    # Beside another column, it is no nearer to the rows that have no words.
    write(
        "t.csv",
        TICKETS.replace("invoice,", "invoice now please,").replace("wrong", "is very wrong"),
    )
    near = knn(*command, "--features=text,n", "--scale=none", "--row=text=server outage,n=5.9")
    assert near.column("prediction") == ["tech"]


def test_kriging_is_never_certain(knn):
    rows = knn("predict iris.csv --train iris.csv -t species --kriging --proba").rows()
    shares = np.array([[float(row[name]) for name in row if "proba" in name] for row in rows])
    assert shares.min() == pytest.approx(0.001) and shares.max() < 1
    assert shares.sum(axis=1) == pytest.approx(1)
    assert shares.max(axis=1).tolist() == [float(row["confidence"]) for row in rows]


@pytest.mark.parametrize("flags", ["--kriging", "--local-linear -k 20"])
@pytest.mark.parametrize("lowest", [0, -1])
def test_only_a_target_that_is_never_negative_is_kept_so(knn, flags, lowest):
    x = np.arange(80)
    write("t.csv", [("t", "y"), *zip(x, np.maximum(lowest, 70.5 - x + 3 * np.sin(x * x)))])
    knn(f"fit t.csv -t y -o m {flags}")
    result = knn("predict -m m --interval 0.9 --row t=75 --row t=79 --row t=90")
    assert (min(result.column("prediction", float) + result.column("lower", float)) < 0) == (
        lowest < 0
    )
