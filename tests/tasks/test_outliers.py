import numpy as np
import pytest
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import StandardScaler

from knn_cli.learn.outliers import scores as outlier_scores
from knn_cli.learn.outliers.wide import WideSpace
from knn_cli.options import METRICS
from knn_cli.search.metric import Geometry
from knn_cli.search.points import Points
from knn_cli.validation import false_alarms
from tests.conftest import write, write_table


@pytest.mark.parametrize("kept", [0, 10**6])
def test_scores_equal_scikit_learns(knn, monkeypatch, kept):
    monkeypatch.setattr(outlier_scores, "MAX_KEPT", kept)
    rows, queries = np.split(np.random.default_rng(0).standard_t(3, (700, 4)), [600])
    write_table("t.csv", rows), write_table("q.csv", queries)
    scaler = StandardScaler().fit(rows)
    rows, queries = scaler.transform(rows), scaler.transform(queries)
    lof, near = (
        LocalOutlierFactor(10, novelty=True).fit(rows),
        NearestNeighbors(n_neighbors=10).fit(rows),
    )
    expected = {
        "t.csv --method lof": -lof.negative_outlier_factor_,
        "q.csv --train t.csv --method lof": -lof.score_samples(queries),
        "t.csv": near.kneighbors()[0].mean(axis=1),
        "q.csv --train t.csv": near.kneighbors(queries)[0].mean(axis=1),
    }
    for flags, scores in expected.items():
        result = knn(f"outliers {flags} -k 10")
        assert result.column("outlier_score", float) == pytest.approx(scores, rel=1e-7)
        assert (
            result.column("outlier_rank", int)
            == (np.argsort(np.argsort(-scores.round(8), stable=True)) + 1).tolist()
        )


def test_lof_does_not_count_the_row_itself(knn):
    write("t.csv", "a,b\n0,0\n0,1\n1,1\n3,0\n")
    result = knn("outliers t.csv --method lof --metric manhattan -k 2 --scale none")
    assert result.column("outlier_score", float) == pytest.approx([0.875, 4 / 3, 0.875, 2])


@pytest.mark.parametrize(
    ("flags", "others"), [("", [0] * 15), ("--feature-weights z=0", [n + 0.5 for n in range(15)])]
)
def test_lof_does_not_explode_on_duplicates(knn, flags, others):
    write("t.csv", [("a", "z"), *zip([1] * 10 + [1.2, 2, 3, 4, 50], others)])
    result = knn(f"outliers t.csv --method lof -k 3 --scale none {flags}")
    scores = result.column("outlier_score", float)
    assert np.isfinite(scores).all() and len(set(scores[:10])) == 1
    assert result.column("outlier_rank")[-1] == "1"
    assert "only 5 other distinct rows" in knn.fails(1, f"outliers t.csv --method lof -k 6 {flags}")


@pytest.mark.parametrize("method", ["distance", "lof"])
@pytest.mark.parametrize("metric", sorted(set(METRICS) - {"jaccard", "hamming"}))
def test_the_reason_is_the_column_that_stands_out(knn, metric, method):
    rows = np.random.default_rng(0).normal([40, 10, 20], 1, (200, 3))
    rows[77, 1] = 60
    write("t.csv", [("kind", "lat", "lon", "c"), *(("p", *row) for row in rows.tolist())])
    (row,) = knn(f"outliers t.csv --top 1 --metric {metric} --method {method}").rows()
    assert (row["lon"], row["outlier_rank"], row["outlier_reason"]) == ("60.0", "1", "lon")


def test_a_rare_category_can_be_the_reason(knn):
    write("t.csv", "x,kind\n" + "1,usual\n" * 9 + "1,rare\n")
    assert knn("outliers t.csv --metric hamming").column("outlier_reason") == [""] * 9 + ["kind"]


def test_threshold_and_rows_that_cannot_be_scored(knn):
    write("t.csv", "x,note\n0,a\n30,a\n1,a\n,a\n10,a\n")
    command = "outliers t.csv -k 1 --scale none --ignore note"
    result = knn(command)
    assert (
        result.column("outlier_score") == ["1", "20", "1", "", "9"] and "got no score" in result.err
    )
    assert knn(command, "--threshold", 9).column("x") == ["30", "10"]


NORMAL = [("temp", "dew", "sky"), *((n, n - 5, "clear" if n % 2 else "dull") for n in range(41))]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_a_gap_adds_nothing(knn, metric):
    command = f"outliers --metric {metric} --train {write('t.csv', NORMAL)}"
    with_gaps = knn(command, write("q.csv", "temp,dew,sky\n,-4,\n,60,\n"))
    alone = knn(command, "q.csv", "--features", "dew")
    assert with_gaps.column("outlier_score", float) == pytest.approx(
        alone.column("outlier_score", float)
    )
    assert with_gaps.column("outlier_reason") == ["dew", "dew"]


@pytest.mark.parametrize("flags", ["", "--method lof", "--metric gower", "--metric mahalanobis"])
def test_rows_with_gaps_neither_look_strange_nor_hide_a_strange_row(knn, flags):
    blanks = [("", dew + 0.5, "dull") for dew in (-5, -4, -3, -2, 30, 31, 32, 33, 34)]
    write("t.csv", [*NORMAL, *blanks, (20, 32, "dull")])
    assert knn(f"outliers t.csv {flags}").column("outlier_rank")[-1] == "1"


@pytest.mark.parametrize("metric", ["hamming", "gower", "cosine"])
def test_a_gap_is_never_the_reason(knn, metric):
    rows = [(n % 5 + 1, f"2024-01-{n % 28 + 1:02}", f"item w{n} of w{n % 7}") for n in range(40)]
    write("t.csv", [("n", "day", "title"), *rows, (3, "", "")])
    command = f"outliers t.csv --features n,day.weekday,title --metric {metric}"
    last = knn(command, "-k", 5).rows()[-1]
    assert (last["outlier_score"], last["outlier_reason"]) == ("0", "")
    assert knn(command).rows()[-1]["outlier_reason"] == ""


def with_a_group_and_a_typo():
    """Rows 0 to 19 are a tight group that stands out in x2. Row 20 is strange only locally."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(700, 3))
    rows[:, 1] = rows[:, 0] + rng.normal(0, 0.02, 700)
    rows[:, 2] *= 0.3
    rows[:20] = rng.normal([0, 0, 4], 0.01, (20, 3))
    rows[20] = 0.8, -0.8, 0
    return rows


@pytest.mark.parametrize("flags", ["", "--metric manhattan", "--same site"])
def test_both_scales_find_a_group_and_a_lone_row(knn, flags):
    rows = with_a_group_and_a_typo()
    write_table("t.csv", rows, site=["north", "south"] * 350)
    command = f"outliers t.csv --features x0,x1,x2 {flags}"
    result = knn(command)
    ranks, scores = result.column("outlier_rank", int), result.column("outlier_score", float)
    assert max(ranks[:21]) <= 50 and set(result.column("outlier_reason")[:20]) == {"x2"}
    assert min(knn(command, "-k", 5).column("outlier_rank", int)[:20]) > 500
    assert (
        abs(np.median(scores)) < 0.2
        and [scores[row] for row in np.argsort(ranks)] == sorted(scores)[::-1]
    )
    write_table("t.csv", rows[::-1], site=["south", "north"] * 350)
    assert knn(command, "--jobs", 1).column("outlier_score", float)[::-1] == scores


def test_the_wide_scale_is_exact_and_ignores_gaps():
    rng = np.random.default_rng(0)
    points, is_gap = Points.of_numbers(rng.standard_t(2, (300, 40))), rng.random((300, 40)) < 0.2
    rows, sample = np.arange(300), np.arange(100)
    space = WideSpace(Geometry.plain(40), points, rows, is_gap)
    places = space._places.astype(int)
    terms = np.square(places[:, None] - places[sample]) * ~is_gap[:, None]
    nearest = terms.sum(axis=2).argsort(axis=1)[:, :10, None]
    by_feature = np.take_along_axis(terms, nearest, axis=1).sum(axis=1)
    assert (
        space.distances(rows, sample, 10).tolist() == np.sqrt(by_feature.sum(axis=1) / 10).tolist()
    )
    assert (space.blame(rows, sample, 10) == by_feature).all(axis=1).mean() > 0.99  # Ties add rows.


def test_p_values_are_ranks_among_the_left_out_training_rows(knn):
    rows, queries = np.split(np.random.default_rng(0).normal(size=(300, 3)), [200])
    write_table("t.csv", rows), write_table("q.csv", queries)
    near = NearestNeighbors(n_neighbors=5).fit(rows)
    normal, scores = near.kneighbors()[0].mean(axis=1), near.kneighbors(queries)[0].mean(axis=1)
    expected = (1 + (normal >= scores[:, None]).sum(axis=1)) / 201
    command = "outliers q.csv --train t.csv --scale none"
    assert knn(command).column("p_value", float) == pytest.approx(expected)
    assert knn(command, "--false-alarms", 0.1).column("p_value", float) == pytest.approx(
        sorted(expected[expected <= 0.1])
    )
    assert "It needs at least 999, and t.csv has 200" in knn.fails(
        1, command, "--false-alarms", 0.001
    )
    assert "needs --train" in knn.fails(2, "outliers q.csv --false-alarms 0.1")


@pytest.mark.parametrize("flags", ["", "--method lof", "--same kind"])
def test_false_alarms_keep_to_their_rate(knn, monkeypatch, flags):
    monkeypatch.setattr(false_alarms, "NORMAL_ROWS", 8000)
    rng = np.random.default_rng(0)
    for name in "t.csv", "q.csv":
        rows = rng.standard_t(4, (10_000, 3)).round(2)
        rows[rng.random(10_000) < 0.05, 0] = np.nan
        write_table(name, rows, kind=rng.choice(["p", "q"], 10_000))
    kept = knn(f"outliers q.csv --train t.csv --false-alarms 0.05 {flags}").rows()
    assert len(kept) / 10_000 == pytest.approx(0.05, rel=0.2)


def test_the_gate_on_outliers(knn):
    write("t.csv", "x\n0\n30\n1\n10\n")
    command = "outliers t.csv -k 1 --scale none --threshold 9 -q --max-outliers"
    assert knn(command, 2).column("x") == ["30", "10"]
    missed = knn.attempt(command, 1, "--top", 1)
    assert (missed.code, missed.column("x")) == (3, ["30"])
    assert "Found 2 outliers" in knn.fails(3, command, 1, "-o", "out.csv")
    assert "every row is kept" in knn.fails(2, "outliers t.csv --max-outliers 1")


@pytest.mark.parametrize("method", ["distance", "lof"])
def test_repeated_training_rows_raise_no_false_alarms(knn, method):
    rng = np.random.default_rng(0)
    write_table("t.csv", rng.normal(size=(400, 3)).repeat(6, axis=0))
    write_table("q.csv", rng.normal(size=(1000, 3)))
    kept = knn(f"outliers q.csv --train t.csv --false-alarms 0.05 --method {method}").rows()
    assert 10 < len(kept) < 75


def test_each_partition_has_the_stated_rate(knn):
    rng, noise = np.random.default_rng(0), np.tile([1, 1, 1, 8], 1000)[:, None]
    for name in "t.csv", "q.csv":
        write_table(
            name, rng.normal(size=(4000, 2)) * noise, site=["calm", "calm", "calm", "noisy"] * 1000
        )
    sites = knn("outliers q.csv --train t.csv --false-alarms 0.1 --same site").column("site")
    assert [sites.count("calm") / 3000, sites.count("noisy") / 1000] == pytest.approx(
        [0.1, 0.1], abs=0.03
    )


def test_what_a_nightly_job_must_not_miss(knn):
    write(
        "t.csv", [("x", "errors", "site"), *((n % 50 + n / 1000, 0, "north") for n in range(200))]
    )
    command = "outliers q.csv --train t.csv --false-alarms 0.01 --max-outliers 5"
    write("q.csv", "x,errors,site\n5,0,north\n5,1,north\n")
    assert knn(command).column("outlier_reason") == ["errors"]
    write("q.csv", "x,errors,site\n,0,south\n")
    assert "far more gaps than the training rows in 'x'" in knn(command).err
    assert "nothing to check" in knn.fails(1, command, "--same", "site")


def test_a_constant_column_counts_as_a_lone_exception_would(knn):
    write("t.csv", [("x", "errors"), *((n % 10, 3) for n in range(100))])
    write("q.csv", "x,errors\n5,3\n5,4\n5,-900\n5,\n")
    assert knn("outliers q.csv --train t.csv").column("outlier_score", float) == pytest.approx(
        [0, 10, 10, 0]
    )
