"""Each function gives the result that its command does, and changes and prints nothing."""

import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import knn_cli
from knn_cli import KnnError
from tests.conftest import write


def read(name):
    """A sample file with labels that are the command's row numbers."""
    frame = pd.read_csv(name)
    return frame.set_axis(frame.index + 1)


def assert_as_written(frame, text):
    """The frame holds what the command wrote, as pandas reads both."""
    written = pd.read_csv(io.StringIO(frame.to_csv(index=False)))
    pd.testing.assert_frame_equal(
        written, pd.read_csv(io.StringIO(text)), check_dtype=False, rtol=1e-12
    )


@pytest.fixture
def files(knn):
    knn("split titanic.csv -t survived --train train.csv --test test.csv")
    knn("fit train.csv -t survived -o m.knn")


@pytest.mark.parametrize("as_frames", [True, False])
@pytest.mark.parametrize(
    ("command", "keywords"),
    [
        ("impute titanic.csv --ignore survived --indicator", {"ignore": "survived", "indicator": True}),
        ("impute test.csv --train train.csv --thorough --columns age", {"train": "train.csv", "thorough": True, "columns": ["age"]}),
        ("impute penguins.csv --draw --seed 3 --same species", {"draw": True, "seed": 3, "same": "species"}),
        ("outliers penguins.csv", {}),
        ("outliers test.csv --train train.csv --top 9 --method lof -k 7", {"train": "train.csv", "top": 9, "method": "lof", "k": 7}),
        ("neighbors test.csv --train train.csv -k 3 --show name,pclass,age", {"train": "train.csv", "k": 3, "show": ["name", "pclass", "age"]}),
        ("neighbors test.csv --train train.csv --id name --radius 0.2 --within age=2", {"train": "train.csv", "id": "name", "radius": 0.2, "within": {"age": 2}}),
        ("neighbors test.csv --model m.knn -k 2", {"model": "m.knn", "k": 2}),
        ("match test.csv train.csv --on name,home.dest --threshold 0.1", {"other": "train.csv", "on": ["name", "home.dest"], "threshold": 0.1}),
        ("match test.csv train.csv --on age,fare --same sex --one-to-one -k 2 --keep age,name", {"other": "train.csv", "on": "age,fare", "same": "sex", "one_to_one": True, "k": 2, "keep": ["age", "name"]}),
        ("match titanic.csv --on ticket,home.dest", {"on": ["ticket", "home.dest"]}),
        ("match titanic.csv --on ticket --radius 0 --merge", {"on": "ticket", "radius": 0, "merge": True}),
    ],
)  # fmt: skip
def test_rows_are_those_of_the_command(knn, files, capsysbinary, command, keywords, as_frames):
    name, data = command.split()[:2]
    expected, keywords = knn(command), {"data": data, **keywords}
    paths = {key: keywords[key] for key in ("data", "train", "other") if key in keywords}
    frames = {key: read(path) for key, path in paths.items()} if as_frames else {}
    result = getattr(knn_cli, name)(**keywords | frames)
    assert_as_written(result, expected.out)
    assert len(result.attrs["notes"]) == len(expected.err.splitlines())
    assert capsysbinary.readouterr() == (b"", b"")
    for key, frame in frames.items():
        pd.testing.assert_frame_equal(frame, read(paths[key]))
        assert not frame.attrs


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("-t survived", {"target": "survived"}),
        (
            "--group ticket --test-size 100 --seed 4",
            {"group": "ticket", "test_size": 100, "seed": 4},
        ),
        ("--time fare", {"time": "fare"}),
    ],
)
def test_split(knn, flags, keywords):
    knn(f"split titanic.csv --train train.csv --test test.csv {flags}")
    frame = read("titanic.csv").astype({"sex": "category", "pclass": "int8"})
    for data in frame, Path("titanic.csv"):
        for part, name in zip(
            knn_cli.split(data, **keywords), ("train.csv", "test.csv"), strict=True
        ):
            assert_as_written(part, Path(name).read_text())
            if data is frame:
                pd.testing.assert_frame_equal(part, frame.loc[part.index])


@pytest.mark.parametrize(
    ("command", "keywords"),
    [
        ("evaluate titanic.csv -t survived --folds 4 -k 9", {"target": "survived", "folds": 4, "k": 9}),
        ("evaluate diabetes.csv -t progression", {"target": "progression"}),
        ("evaluate test.csv --model m.knn --cutoff 1=0.3", {"model": "m.knn", "cutoff": {1: 0.3}}),
        ("evaluate test.csv --train train.csv -t age", {"train": "train.csv", "target": "age"}),
        ("tune-k penguins.csv -t species --weights uniform,kernel", {"target": "species", "weights": ["uniform", "kernel"]}),
        ("tune-k train.csv -t survived --validation test.csv --k-max 9", {"target": "survived", "validation": "test.csv", "k_max": 9}),
    ],
)  # fmt: skip
def test_a_result_is_the_json_the_report_and_the_plot(knn, files, command, keywords):
    name, data = command.split()[:2]
    function, expected = getattr(knn_cli, name.replace("-", "_")), knn(f"{command} --json").json
    assert f"{function(data, **keywords)}\n" == knn(f"{command} -q --plot command.png").out
    frames = {key: read(keywords[key]) for key in ("train", "validation") if key in keywords}
    result = function(read(data), **keywords | frames)
    for each in result, pickle.loads(pickle.dumps(result)):
        assert {key: getattr(each, key) for key in expected} == each.to_dict() == expected
    assert {*type(result).__annotations__, "warnings"} == set(expected)
    figure = result.plot("python.png")
    assert Path("python.png").read_bytes() == Path("command.png").read_bytes()
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_held_out_predictions_survive_a_change_to_the_frame(knn):
    knn("evaluate titanic.csv -t survived --predictions out.csv")
    frame = read("titanic.csv")
    result = knn_cli.evaluate(frame, "survived")
    frame.loc[:, "age"] = 0.0
    assert_as_written(result.predictions, Path("out.csv").read_text())
    is_right = result.predictions.prediction == frame.survived
    assert is_right.mean() == pytest.approx(result.scores["accuracy"])


def test_a_column_called_confidence_can_be_a_feature(folder):
    frame = read("iris.csv").rename(columns={"petal_width": "confidence"})
    result = pickle.loads(pickle.dumps(knn_cli.evaluate(frame, "species")))
    assert result.scores == knn_cli.evaluate("iris.csv", "species").scores


def test_a_config_may_or_may_not_name_the_rows_to_look_among(folder):
    frame = read("iris.csv")[:9]
    write("own.yaml", "k: 1\n"), write("other.yaml", "k: 1\ntrain: iris.csv\n")
    assert knn_cli.neighbors(frame, config="own.yaml").distance.min() > 0
    assert knn_cli.neighbors(frame, config="other.yaml").distance.max() == 0


def test_tuning_gives_its_model_and_writes_files_when_asked(knn):
    frame = read("titanic.csv")
    tuning = knn_cli.tune_k(frame, "survived", save_config="best.yaml", save_model=Path("m.knn"))
    for model in knn_cli.load_model("m.knn"), knn_cli.fit(frame, config="best.yaml"):
        pd.testing.assert_frame_equal(model.predict(frame), tuning.model.predict(frame))
    assert knn_cli.evaluate(frame, config="best.yaml").scores["accuracy"] == tuning.best["score"]
    assert knn_cli.evaluate(frame, config="best.yaml", k=2).k == 2


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(list("uvwxyz"), name="letter"),
        pd.Index([7, 9, 8, 1, 2, 0]),
        pd.date_range("2024-01-01", periods=6, tz="Asia/Tokyo"),
        pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]]),
    ],
    ids=lambda index: type(index).__name__,
)
def test_rows_are_named_by_the_callers_index(index):
    frame = pd.DataFrame({"x": [0.5, 10, 0.5, 11, 30, 33], "y": [1, np.nan, 1, 2, 3, 3]}, index)
    labels = index.tolist()
    near = knn_cli.neighbors(frame, features="x", k=1)
    assert near.index.equals(index) and near["query"].tolist() == labels
    assert near.neighbor.tolist() == [labels[row] for row in (2, 3, 0, 1, 5, 4)]
    assert knn_cli.neighbors({"x": 32}, frame, features="x", k=1).neighbor.tolist() == labels[5:]
    assert knn_cli.match(frame).group.tolist() == [labels[row] for row in (0, 1, 0, 3, 4, 5)]
    assert knn_cli.match(frame, merge=True).index.equals(index.delete(2))
    assert knn_cli.match(frame, frame, on="x", k=2).index.equals(index.repeat(2))
    assert knn_cli.impute(frame, k=1).y.equals(frame.y.fillna(2))
    assert knn_cli.outliers(frame, features="x", k=1, top=2).index.equals(index[4:])


def test_labels_that_recur_name_no_row():
    frame = pd.DataFrame({"x": [0.5, 10, 0.5, 11]}, [0, 1, 0, 1])
    assert knn_cli.match(frame).group.tolist() == [1, 2, 1, 4]
    assert knn_cli.neighbors(frame, k=1).neighbor_row.tolist() == [3, 4, 1, 2]


def test_a_match_has_a_whole_rank_and_the_other_frames_named_index():
    frame = pd.DataFrame({"day": pd.to_datetime(["2024-01-01", "2024-01-03", "2024-03-01"])})
    other = frame[:2].set_axis(pd.Index(["a", "b"], name="key"))
    matched = knn_cli.match(frame, other, on="day", k=2, within={"day": pd.Timedelta(days=2)})
    assert matched.match_key[:4].tolist() == ["a", "b", "b", "a"]
    assert matched["rank"].array.equals(pd.array([1, 2, 1, 2, None]))


def test_many_batches_make_one_frame(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(500), "y": rng.integers(0, 2, 500).astype(bool)})
    frame = frame.assign(key=np.arange(500) * 3 + 2**60).set_axis(rng.permutation(500))
    model = knn_cli.fit(frame, "y", id="key")

    def results():
        yield model.predict(frame, top=70, keep="key", reasons=True)
        yield model.explain(frame)
        yield knn_cli.match(frame, frame[::2], on="x", radius=0)

    whole = list(results())
    monkeypatch.setattr("knn_cli.dataset.queries.batches.max_batch_rows", lambda _: 64)
    for in_parts, expected in zip(results(), whole):
        pd.testing.assert_frame_equal(in_parts, expected)
    assert whole[1]["query"].equals(frame.key.repeat(5))
    assert whole[2].match_key.dropna().tolist() == frame.key[::2].tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda iris: knn_cli.impute(iris.to_numpy()), "not ndarray"),
        (lambda iris: knn_cli.impute(None), "not NoneType"),
        (lambda iris: knn_cli.impute("absent.csv"), "Cannot read absent.csv"),
        (lambda iris: knn_cli.impute(iris[:0]), "no rows"),
        (lambda iris: knn_cli.impute(iris, colums="x"), r"impute\(\) has no keyword 'colums'. Did you mean 'columns'"),
        (lambda iris: knn_cli.impute(iris, delimiter=";"), "no file is read"),
        (lambda iris: knn_cli.outliers(iris, false_alarms=0.1), "In Python, --false-alarms is false_alarms="),
        (lambda iris: knn_cli.outliers(iris, top=5, max_outliers=4), "Found 5 outliers"),
        (lambda iris: knn_cli.outliers(iris[["species"]], train=iris), "the data frame lacks"),
        (lambda iris: knn_cli.evaluate(iris), "Name the column to predict"),
        (lambda iris: knn_cli.evaluate(iris, "species", min_score=0.999, plot="p.png"), "is below"),
        (lambda iris: knn_cli.evaluate(iris, model=iris), "model must be a path"),
        (lambda iris: knn_cli.evaluate("iris.csv", "species", predictions="iris.csv"), "would destroy"),
        (lambda iris: knn_cli.match(iris, iris[["species"]], on="petal_width"), "the other frame has no"),
        (lambda iris: knn_cli.fit(iris, iris.species), "name of one column"),
        (lambda iris: knn_cli.fit(iris, "species", n_neighbors=3), "Did you mean 'k'"),
        (lambda iris: knn_cli.fit(iris.set_index("species"), "species"), "reset_index"),
        (lambda iris: knn_cli.fit(iris, 5, ignore=1).explain(iris, show="sepal_length"), "the model has no"),
        (lambda iris: knn_cli.neighbors(), "Name a model"),
        (lambda iris: knn_cli.neighbors(iris.to_dict("list"), iris), "dict of lists"),
        (lambda iris: knn_cli.load_model("iris.csv"), "not a knn model"),
        (lambda iris: knn_cli.load_model("m.knn", jobs=0), "jobs must be"),
    ],
)  # fmt: skip
def test_a_problem_raises_knn_error_and_writes_nothing(folder, call, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(KnnError, match=message):
        call(pd.read_csv("iris.csv"))
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_file_is_read_as_the_command_reads_it(folder):
    write(
        "t.csv",
        "Report\nzip;day;kg;ok\n01234;2024-01-05;1,5;True\n90210;2024-01-06;;False\n10001;2024-01-09;2,5;True\n",
    )
    filled = knn_cli.impute("t.csv", k=2, categorical="zip")
    assert filled.to_dict("list") == {
        "zip": ["01234", "90210", "10001"],
        "day": [pd.Timestamp(2024, 1, day) for day in (5, 6, 9)],
        "kg": [1.5, 2.0, 2.5],
        "ok": [True, False, True],
    }
