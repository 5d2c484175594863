"""Fitting and predicting data frames from Python answers as the command line does."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from knn_cli import KnnError, fit, load_model
from tests.api.test_functions import assert_as_written, read


@pytest.mark.parametrize(
    ("flags", "options"),
    [("-t survived --categorical pclass", {"proba": True}), ("-t age", {"interval": 0.8})],
)
def test_a_model_file_predicts_a_frame_as_the_command_does(knn, flags, options):
    knn(f"fit titanic.csv -o m.knn {flags}")
    knn(
        "predict titanic.csv -m m.knn -o out.csv",
        *(["--proba"] if "proba" in options else ["--interval=0.8"]),
    )
    frame = pd.read_csv("titanic.csv").astype({"pclass": float, "sex": "category"}).iloc[::-1, ::-1]
    model = load_model("m.knn")
    predicted = model.predict(frame, **options)
    expected = pd.read_csv("out.csv").iloc[::-1, 12:]
    pd.testing.assert_frame_equal(predicted, expected)
    assert "median" in predicted.attrs["notes"][0]
    assert model.predict(frame[:0], **options).columns.tolist() == expected.columns.tolist()
    with pytest.raises(KnnError, match="lacks the column 'fare'"):
        model.predict(frame.drop(columns="fare"))
    with pytest.raises(KnnError, match="row 1, column 'fare': 'inf'"):
        model.predict(frame.assign(fare=np.inf))


@pytest.mark.parametrize(
    ("name", "flags", "options"),
    [
        ("titanic", "-t survived", {"target": "survived"}),
        ("titanic", "-t fare -k auto --features age,sex,name --weights distance", {"target": "fare", "k": "auto", "features": ["age", "sex", "name"], "weights": "distance"}),
        ("titanic", "-t survived --feature-weights age=2 --categorical pclass --na 0.0", {"target": "survived", "feature_weights": {"age": 2}, "categorical": "pclass", "na": ["0.0"]}),
        ("penguins", "-t species --metric minkowski -p 3 --group island", {"target": "species", "metric": "minkowski", "p": 3, "group": "island", "scale": None}),
        ("penguins", "-t body_mass_g --thorough --seed 2", {"target": "body_mass_g", "thorough": True, "seed": 2}),
    ],
)  # fmt: skip
def test_fit_answers_as_the_command_does(knn, name, flags, options):
    frame = pd.read_csv(f"{name}.csv")
    model = fit(frame, **options)
    model.save(Path("python.knn"))
    command_notes = knn(f"fit {name}.csv -o command.knn {flags}").err
    assert (
        knn(f"predict {name}.csv -m python.knn").out
        == knn(f"predict {name}.csv -m command.knn").out
    )
    pd.testing.assert_frame_equal(model.predict(frame), load_model("command.knn").predict(frame))
    assert type(model) is type(load_model("python.knn"))
    notes = [f"Note: {note}".replace("the data frame", f"{name}.csv") for note in model.notes]
    assert notes and notes == command_notes.splitlines()


def test_a_frames_own_types(knn):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "when": pd.date_range("2024-01-01", periods=90, freq="7h"),
            "flag": rng.random(90) < 0.5,
            "count": pd.array([None, *rng.integers(0, 50, 89)], "Int64"),
            "narrow": rng.random(90).round(1).astype(np.float32),
            "kind": pd.Categorical(rng.integers(0, 3, 90)),
            "vector": [None, *rng.normal(size=(89, 3)).tolist()],
            "y": rng.random(90) < 0.5,
        },
        index=np.arange(90)[::-1],
    )
    frame.to_csv("t.csv", index=False)
    features = "when.hour,flag,count,narrow,kind,vector"
    expected = knn(
        f"predict t.csv --train t.csv -t y --features {features} --categorical kind --weights kernel"
    )
    predicted = fit(frame, target="y", features=features, weights="kernel").predict(frame)
    assert predicted["prediction"].astype(str).tolist() == expected.column("prediction")
    assert predicted["confidence"].tolist() == pytest.approx(
        expected.column("confidence", float), rel=1e-12
    )


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"target": "specis"}, KnnError, "Did you mean 'species'"),
        ({"target": "species", "wieghts": "distance"}, TypeError, "Did you mean 'weights'"),
        ({"target": "species", "k": 0}, KnnError, "k must be a whole number"),
        ({"target": "species", "k": True}, KnnError, "k must be a whole number"),
        ({"target": "species", "k": 3, "thorough": True}, KnnError, "no effect"),
    ],
)
def test_a_wrong_call(folder, options, error, message):
    with pytest.raises(error, match=message):
        fit(pd.read_csv("iris.csv"), **options)


def test_a_frame_with_no_header_is_named_by_its_own_labels(knn):
    frame = pd.read_csv("iris.csv", header=None, skiprows=1)
    model = fit(frame, target=4, k=1)
    assert (model.target, model.features) == ("4", ["0", "1", "2", "3"])
    for queries in frame, frame.drop(columns=4), frame[[3, 2, 1, 0]]:
        assert model.predict(queries).prediction.tolist() == frame[4].tolist()
    frame.to_csv("bare.csv", header=False, index=False)
    model.save("m.knn")
    assert knn("predict bare.csv -m m.knn").column("prediction") == frame[4].tolist()
    knn("fit bare.csv -t 5 -k 1 -o m.knn")  # The columns of a file count from 1.
    assert load_model("m.knn").predict(frame).prediction.tolist() == frame[4].tolist()
    with pytest.raises(KnnError, match="no column '3'"):
        fit(frame.drop(columns=3), target=3)
    with pytest.raises(KnnError, match="lacks the column '3'"):
        model.predict(frame.drop(columns=3))


def test_the_methods_answer_as_the_commands_do(knn):
    knn("split titanic.csv -t survived --train train.csv --test test.csv")
    knn("fit train.csv -t survived -o m.knn")
    model, test = fit(read("train.csv"), "survived"), read("test.csv")
    assert_as_written(model.explain(test), knn("predict test.csv -m m.knn --explain").out)
    assert_as_written(
        model.predict(test, top=20, keep="name", reasons=True, same="sex", as_="guess"),
        knn("predict test.csv -m m.knn --top 20 --keep name --reasons --same sex --as guess").out,
    )
    assert model.evaluate(test).to_dict() == knn("evaluate test.csv -m m.knn --json").json
    before = model.predict(test)
    knn("add m.knn test.csv")
    pd.testing.assert_frame_equal(model.add(test).predict(test), load_model("m.knn").predict(test))
    pd.testing.assert_frame_equal(model.predict(test), before)


def test_rows_as_a_web_service_has_them(folder):
    frame = pd.read_csv("titanic.csv")
    model = pickle.loads(pickle.dumps(fit(frame, "survived")))
    expected = model.predict(frame[:40], proba=True, interval=0.8)
    rows = [{k: v for k, v in row.items() if pd.notna(v)} for row in frame[:40].to_dict("records")]
    pd.testing.assert_frame_equal(model.predict(rows, proba=True, interval=0.8), expected)
    blank = dict.fromkeys(model.features)
    as_text = [blank | {name: str(value) for name, value in row.items()} for row in rows]
    for singles in (
        [blank | row for row in rows],
        as_text,
        [row for _, row in frame[:40].iterrows()],
    ):
        with ThreadPoolExecutor(4) as pool:
            answers = pool.map(lambda row: model.predict(row, proba=True, interval=0.8), singles)
        pd.testing.assert_frame_equal(pd.concat(answers, ignore_index=True), expected)
    assert model.predict([]).empty
    with pytest.raises(KnnError, match=r"lacks the column 'age', .* Did you mean 'Agee'"):
        model.predict({"Agee" if name == "age" else name: 1 for name in model.features})


def test_a_frame_may_already_have_predictions(folder):
    frame = pd.read_csv("iris.csv")
    model = fit(frame, "species")
    pd.testing.assert_frame_equal(
        model.predict(frame.join(model.predict(frame))), model.predict(frame)
    )


def test_row_numbers_cannot_be_taken_for_index_labels(folder):
    frame = pd.read_csv("iris.csv").sample(frac=1, random_state=0)
    model = fit(frame, "species")
    model.save("m.knn")
    voters, loaded = model.explain(frame[:9]), load_model("m.knn").explain(frame[:9])
    assert frame.petal_width[voters.neighbor].tolist() == voters.petal_width.tolist()
    assert (
        "neighbor" not in loaded
        and frame.index[loaded.neighbor_row - 1].tolist() == voters.neighbor.tolist()
    )
