from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

from knn_cli import load_model
from knn_cli.learn.kriging import training, word_scores
from knn_cli.learn.kriging.batches import Batch
from knn_cli.model.file import storage
from knn_cli.options import Search
from knn_cli.search.words import Words
from knn_cli.voting.kriging import MIN_NOISE, kriging_weights
from tests.conftest import write


def houses(n_rows, seed):
    """The price has a curve, an interaction, a town of many, a word, and a day of the week."""
    rng = np.random.default_rng(seed)
    x, town = rng.normal(size=(n_rows, 4)).round(2), rng.integers(50, size=n_rows)
    has_pool, day = rng.random(n_rows) < 0.3, rng.integers(300, size=n_rows)
    price = (
        3 * np.sin(2 * x[:, 0])
        + x[:, 0] * x[:, 1]
        + np.sin(town)
        + 2 * has_pool
        + 2 * (day % 7 == 0)
    )
    frame = pd.DataFrame(x).add_prefix("x").assign(town=[f"t{each}" for each in town])
    frame["sold"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    frame["note"] = [
        f"w{a} w{b} " + "pool" * int(p)
        for a, b, p in zip(*rng.integers(99, size=(2, n_rows)), has_pool)
    ]
    frame.loc[::17, "x2"] = np.nan
    return frame.assign(price=(price + rng.normal(0, 0.3, n_rows)).round(2))


@pytest.fixture
def files(folder):
    train, test = houses(600, 0), houses(250, 1)
    train.to_csv("t.csv", index=False), test.to_csv("q.csv", index=False)
    return train, test


def test_the_gradients_are_those_of_the_loss():
    rng = np.random.default_rng(0)
    z, u, y = rng.normal(size=(12, 3)), rng.normal(size=(12, 4)), rng.normal(size=(12, 2))

    def parts(z, u, logs):
        size, noise = np.exp(logs)
        r = np.linalg.norm(z[:, None] - z, axis=2)
        k = size * (1 + 0.7 * r) * np.exp(-r) + u @ u.T + 1 + (noise + MIN_NOISE) * np.eye(12)
        errors = []
        for row in range(7):
            rest = np.arange(12) != row
            errors.append(y[row] - k[row, rest] @ np.linalg.solve(k[rest][:, rest], y[rest]))
        surprise = np.linalg.slogdet(k)[1] + np.trace(y.T @ np.linalg.solve(k, y)) / 2
        return np.mean(np.square(errors)), surprise / 24

    start = [z, u, np.log([0.8, 0.2])]
    usual, now = parts(*start)[0], training.Parameters(None, None, None, 0.8, 0.2)
    for place, found in enumerate(
        training.Loss(0.3).gradients(z, u, y, Batch(np.arange(12), 7), now)
    ):
        step = rng.normal(size=found.shape) * 1e-6
        ends = [
            parts(*(each + sign * step if n == place else each for n, each in enumerate(start)))
            for sign in (1, -1)
        ]
        change = np.subtract(*ends) @ [0.7 / 2 / usual, 0.3]
        assert 2 * np.vdot(found, step) == pytest.approx(change, rel=1e-4)


def test_the_gradients_of_a_held_out_batch():
    rng = np.random.default_rng(0)
    z, u, y = rng.normal(size=(12, 3)), rng.normal(size=(12, 4)), rng.normal(size=(12, 2))

    def errors(z):
        r = np.linalg.norm(z[:, None] - z, axis=2)
        k = 0.8 * (1 + 0.7 * r) * np.exp(-r) + u @ u.T + 1 + (0.2 + MIN_NOISE) * np.eye(12)
        return y[:5] - k[:5, 5:] @ np.linalg.solve(k[5:, 5:], y[5:])

    def loss(z):
        return np.mean(errors(z) ** 2) - 0.6 * np.mean(errors(z).mean(axis=0) ** 2)

    now, step = training.Parameters(None, None, None, 0.8, 0.2), rng.normal(size=z.shape) * 1e-6
    found = training.Loss(0).gradients(z, u, y, Batch(np.arange(12), 5, True), now)[0]
    change = (loss(z + step) - loss(z - step)) / 2 / np.mean(errors(z) ** 2)
    assert 2 * np.vdot(found, step) == pytest.approx(change, rel=1e-4)


def test_word_effects_are_ridge_regressions():
    rng = np.random.default_rng(0)
    matrix, y = (rng.random((200, 6)) < 0.4) * rng.random((200, 6)), rng.normal(size=(200, 2))
    matrix[:, 0] = 1
    row, word = matrix.nonzero()
    words = Words(row.searchsorted(np.arange(201)), word, matrix[row, word], 6, np.ones(200))
    expected = Ridge(1, fit_intercept=False).fit(matrix, y).coef_.T
    assert word_scores.fit_effects(words, y, 1) == pytest.approx(expected)


def test_predictions_against_the_textbook_system_with_copies_listed(knn, files):
    train = pd.concat([files[0], files[0][:40].assign(price=0)])
    train.to_csv("t.csv", index=False)
    knn("fit t.csv -t price --kriging -k 30 --features x0,x1,x3 -o m")
    model = storage.load_model("m", Search())
    z, u = model.encoded.rows.numbers, model.encoded.rows.carried.astype(float)
    (size, noise), y = model.rule.kriging, train.price.to_numpy()
    predicted, n_compared = knn("predict t.csv -m m").column("prediction", float), 0
    for query in range(0, 640, 9):
        distances = np.linalg.norm(z - z[query], axis=1)
        near = distances.argsort()[:31]
        if distances[near[29]] == distances[near[30]]:
            continue
        near = near[:30]
        both = np.append(near, query)
        r = np.linalg.norm(z[both, None] - z[both], axis=2)
        k = size * (1 + 0.7 * r) * np.exp(-r) + u[both] @ u[both].T + 1
        system = np.block(
            [[k[:30, :30] + (noise + MIN_NOISE) * np.eye(30), np.ones((30, 1))], [np.ones(30), 0]]
        )
        assert predicted[query] == pytest.approx(
            np.linalg.solve(system, np.append(k[30, :30], 1))[:30] @ y[near]
        )
        n_compared += 1
    assert n_compared > 50


def test_a_covariance_that_rounding_has_spoiled_changes_no_other_querys_weights():
    rng = np.random.default_rng(0)
    u = rng.normal(size=(2, 20, 3)) * np.array([1, 1e9])[:, None, None]
    bordered, to_query = np.zeros((2, 22, 22)), rng.random((2, 20))
    bordered[:, :20, :20] = u @ u.swapaxes(1, 2) + MIN_NOISE * np.eye(20)
    with pytest.raises(np.linalg.LinAlgError):
        np.linalg.cholesky(bordered[1, :20, :20])
    alone = kriging_weights(bordered[:1].copy(), to_query[:1])
    weights = kriging_weights(bordered, to_query)
    assert weights.sum(axis=1) == pytest.approx([1, 1]) and np.array_equal(weights[:1], alone)


def test_thorough_uses_every_column_and_beats_boosted_trees(knn, files):
    train, test = files
    fitted = knn("fit t.csv -t price --thorough -o m --json")
    assert fitted.json["kriging"] and "--thorough chose kriging" in fitted.err
    importance = list(fitted.json["feature_weights"])
    assert importance[0] == "x0" and {"note", "sold.weekday", "town"} <= set(importance[:5])

    def with_hints(frame):  # The trees are told of the pool and the weekday.
        numbers = frame.assign(pool=frame.note.str.contains("pool"), day=frame.sold.dt.day_of_week)
        return numbers.assign(town=frame.town.str[1:].astype(int)).drop(
            columns=["note", "sold", "price"]
        )

    trees = (
        HistGradientBoostingRegressor()
        .fit(with_hints(train), train.price)
        .predict(with_hints(test))
    )
    assert knn("evaluate q.csv -m m --json").json["scores"]["rmse"] < np.sqrt(
        np.mean((trees - test.price) ** 2)
    )
    predicted = knn("predict q.csv -m m")
    assert knn("predict q.csv --train t.csv -t price --thorough").data == predicted.data
    assert load_model("m").predict(test)["prediction"].tolist() == pytest.approx(
        predicted.column("prediction", float)
    )


@pytest.mark.parametrize("target", ["price", "town"])
def test_one_answer_however_it_is_computed(knn, files, target):
    flags = f"-t {target} --kriging --features x0,x1,x2,note,sold.weekday,{'town' if target == 'price' else 'price'}"
    knn(f"fit t.csv {flags} -o m -j 1"), knn(f"fit t.csv {flags} -o other -j 2")
    assert Path("m").read_bytes() == Path("other").read_bytes()
    expected = knn("predict q.csv -m m").out
    for how in (
        "--algorithm brute -j 1",
        "--algorithm kd_tree",
        "--algorithm ball_tree --leaf-size 4",
    ):
        assert knn(f"predict q.csv -m m {how}").out == expected
    files[1][7:8].to_csv("one.csv", index=False)
    assert knn("predict one.csv -m m").out.splitlines()[1] == expected.splitlines()[8]
    files[0].iloc[::-1, ::-1].to_csv("t.csv", index=False)
    assert knn(f"predict q.csv --train t.csv {flags}").out == expected


@pytest.mark.parametrize("flags", ["", "--log-target"])
def test_the_explanation_adds_up_to_the_prediction(knn, files, flags):
    files[0].assign(price=np.exp(files[0].price / 2 + 3)).to_csv("t.csv", index=False)
    rows = pd.DataFrame(
        knn(
            f"predict --train t.csv -t price --features x0,x1 --kriging {flags} --explain --row 0.5,1"
        ).rows()
    ).astype(float)
    assert len(rows) == 100 and rows.share.sum() == pytest.approx(1) and rows.share.min() < 0
    total = np.expm1(rows.share @ np.log1p(rows.label)) if flags else rows.share @ rows.label
    assert total == pytest.approx(rows.prediction[0])


def test_intervals_cover(knn, files):
    houses(2000, 2).to_csv("q.csv", index=False)
    knn("fit t.csv -t price --kriging -o m")
    rows = pd.DataFrame(knn("predict q.csv -m m --interval 0.9 --keep price").rows()).astype(float)
    assert 0.87 < rows.price.between(rows.lower, rows.upper).mean() < 0.95


def test_evaluate_scores_rows_that_had_no_part_in_the_choice(knn):
    rng = np.random.default_rng(0)
    pd.DataFrame(rng.normal(size=(90, 4)).round(3)).add_prefix("x").to_csv("t.csv", index=False)
    result = knn("evaluate t.csv -t x0 --thorough --folds 2 --json")
    assert (result.json["method"], result.json["rows"]) == ("2-fold", 90)
    assert result.json["scores"]["r2"] < 0.05 and "each fold chose its own model" in result.err


def test_plain_neighbours_win_where_they_are_better(knn):
    x = np.random.default_rng(0).integers(400, size=2500)
    write("t.csv", [["x", "y"], *zip(x, np.random.default_rng(1).choice(list("abcdef"), 400)[x])])
    result = knn("fit t.csv -t y --thorough -o m --json")
    assert not result.json["kriging"] and "chose plain k-NN" in result.err


@pytest.mark.parametrize(
    "rows", ["1,5\n" * 30, "1,5\n2,5\n" * 15, "1,5.5\n1,7.5\n" * 15, "1,5.5\n2,7\n"]
)
def test_tables_with_nothing_to_learn(knn, rows):
    write("t.csv", "x,y\n" + rows)
    for flags in "--kriging", "--thorough" if len(rows) > 20 else "--kriging -k 1":
        (value,) = knn(f"predict --train t.csv -t y --task regress {flags} --row 1").column(
            "prediction", float
        )
        assert 4.999 < value < 7.5


@pytest.mark.parametrize(
    "flags",
    ["--thorough -k 3", "--kriging --metric gower", "--log-target", "--kriging --learn-map"],
)
def test_flags_that_can_have_no_effect(knn, flags):
    assert "no effect" in knn.fails(2, f"fit iris.csv -t petal_width -o m {flags}")
