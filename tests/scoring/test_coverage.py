"""Seeded simulations: each interval covers about as often as it says."""

import numpy as np
import pandas as pd
import pytest

from knn_cli.api.estimators.spaces import space_for
from knn_cli.options import CLASS_SCORES, NUMBER_SCORES, Search
from knn_cli.scoring.score_intervals import interval
from knn_cli.scoring.scores import SCORES
from knn_cli.search.points import Points
from knn_cli.voting.answers import Answers
from knn_cli.voting.voter import Voter
from knn_cli.voting.votes import VoteRule
from tests.conftest import write_table


def two_classes(share, apart):
    def draw(rng, n_rows):
        y = (rng.random(n_rows) < share).astype(int)
        return rng.normal(size=(n_rows, 2)) + np.outer(y, [apart, 0]), y

    return draw


def line(noise):
    def draw(rng, n_rows):
        x = rng.normal(size=(n_rows, 2))
        return x, x[:, 0] + noise * rng.normal(size=n_rows)

    return draw


SETTINGS = {
    "200 rows, 5% positive": (two_classes(0.05, 2.5), 200, 2),
    "30 easy rows": (two_classes(0.5, 4), 30, 2),
    "30 easy numbers": (line(0.2), 30, None),
    "200 noisy numbers": (line(1), 200, None),
}


@pytest.mark.parametrize("cross_validated", [False, True])
@pytest.mark.parametrize("setting", SETTINGS)
def test_score_intervals_cover_the_score_on_fresh_rows(setting, cross_validated):
    (draw, n_rows, n_classes), rng = SETTINGS[setting], np.random.default_rng(0)
    covered = {name: [] for name in (CLASS_SCORES if n_classes else NUMBER_SCORES)}
    for _ in range(300):
        x, truth = draw(rng, n_rows if cross_validated else 300)
        index = space_for("euclidean", 2, {}).index_of(x, Search(jobs=1))
        voter = Voter(index, truth, n_classes)
        x, fresh_truth = draw(rng, 4000)
        (fresh,) = voter.answer(Points.of_numbers(x), [VoteRule(5)], "ranking", fresh_truth)
        if cross_validated:
            (answers,) = voter.leave_one_out([VoteRule(5)], "ranking")
        else:
            x, truth = draw(rng, n_rows)
            (answers,) = voter.answer(Points.of_numbers(x), [VoteRule(5)], "ranking", truth)
        for name, hits in covered.items():
            if bounds := interval(name, truth, answers, None, cross_validated):
                assert bounds[0] <= SCORES[name](truth, answers) <= bounds[1] > bounds[0] + 1e-3
                hits.append(bounds[0] <= SCORES[name](fresh_truth, fresh) <= bounds[1])
    assert {name: np.mean(hits) for name, hits in covered.items() if np.mean(hits) < 0.92} == {}


@pytest.mark.parametrize("name", ["accuracy", "balanced_accuracy", "macro_f1", "mae"])
def test_repeated_rows_do_not_narrow_an_interval(name):
    truth, guess = np.random.default_rng(0).integers(0, 2, (2, 400))
    rows = np.arange(400).repeat(3)
    repeated = interval(name, truth[rows], Answers(guess[rows]), rows)
    assert repeated == pytest.approx(interval(name, truth, Answers(guess)), abs=0.002)


def test_score_intervals_do_not_follow_the_seed(knn):
    first, second = (
        knn(f"evaluate titanic.csv -t survived --json --seed {n}").json for n in (0, 1)
    )
    assert np.ravel(list(first["intervals"].values())) == pytest.approx(
        np.ravel(list(second["intervals"].values()))
    )


def coverage(knn, flags):
    knn(f"predict q.csv --interval 0.9 -o out.csv {flags}")
    out = pd.read_csv("out.csv")
    return out["y"].between(out["lower"], out["upper"]).mean()


def write_noisy(name, rng, shape, rows=slice(None)):
    x = rng.normal(size=shape)
    write_table(name, x[rows], y=(x[:, 0] + rng.normal(size=len(x)))[rows])


@pytest.mark.parametrize("flags", ["--learn-map", "--feature-weights learn", "--thorough"])
def test_intervals_of_a_learned_model_cover_fresh_rows(knn, flags):
    rng, shares = np.random.default_rng(0), []
    write_noisy("q.csv", rng, (1500, 60))
    for _ in range(6):
        write_noisy("t.csv", rng, (300, 60))
        saving = "tune-k --save-model" if flags == "--thorough" else "fit -o"
        knn(f"{saving} m t.csv -t y {flags}")
        shares.append(coverage(knn, "-m m"))
    assert 0.88 <= np.mean(shares) <= 0.92


@pytest.mark.parametrize("n_repeated", [200, 1000])
@pytest.mark.parametrize("flags", ["-k 1", "-k auto", "--weights distance"])
def test_intervals_cover_despite_repeated_observations(knn, flags, n_repeated):
    rng = np.random.default_rng(0)
    write_noisy("t.csv", rng, (1000, 3), np.r_[:1000, :n_repeated])
    write_noisy("q.csv", rng, (4000, 3))
    assert 0.88 <= coverage(knn, f"--train t.csv -t y {flags}") <= 0.92


def test_a_model_calibrates_by_the_groups_that_it_was_fitted_with(knn):
    rng, who = np.random.default_rng(0), np.arange(800).repeat(4)
    x, y = rng.normal(size=(800, 3)), rng.normal(size=800)
    write_table("t.csv", x[who] + rng.normal(size=(3200, 3)) / 100, who=who, y=y[who])
    write_table("q.csv", rng.normal(size=(3000, 3)), y=rng.normal(size=3000))
    assert coverage(knn, "--train t.csv -t y --ignore who -k 3") < 0.2
    knn("fit t.csv -t y --group who -k 3 -o m")
    assert 0.87 <= coverage(knn, "-m m") <= 0.93
