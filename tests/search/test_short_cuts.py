"""Each short cut gives the bytes of the plain search, and does less work."""

import numpy as np
import pytest

from knn_cli.options import Search
from knn_cli.search import exact, gap_patterns
from knn_cli.search.algorithms import choice
from knn_cli.search.gap_patterns import GapIndex
from knn_cli.search.gaps import AnyGapEuclidean, GapEuclidean
from knn_cli.search.index import Index
from knn_cli.search.metric import Geometry
from knn_cli.search.points import Points
from tests.search.cases import N_QUERIES, Case, assert_matches_oracle, assert_same_bytes, listing
from tests.search.test_promise import kth_distances, plain_index


@pytest.fixture
def n_measured(monkeypatch):
    counts, measured = [], exact.measured
    monkeypatch.setattr(
        exact, "measured", lambda *given: counts.append(len(given[2])) or measured(*given)
    )
    return lambda: sum(counts)


def users_and_items(metric, n_numbers, n_rows=3000):
    rng, sizes = np.random.default_rng(0), (3, 500, 40, 900)
    codes = np.column_stack([rng.integers(0, size, n_rows) for size in sizes])
    codes[:3, 1], codes[2:5, 3] = -1, -1
    data = Case(metric, rng.normal(size=(n_rows, n_numbers)).round(1), codes, sizes, 3)
    data.weights[n_numbers:] = [0.3, 2, 0.3, 1]
    return data


@pytest.mark.parametrize(
    "metric", ["euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "gower", "hamming"]
)
@pytest.mark.parametrize("n_numbers", [0, 2])
@pytest.mark.parametrize("k", [1, 8])
def test_rare_values(metric, n_numbers, k):
    data = users_and_items(metric, n_numbers)
    built, expected = data.index(algorithm=choice.RARE_VALUES), data.oracle()
    found = listing(built, data.queries, k)
    assert_matches_oracle(found, expected, k, rtol=1e-10)
    assert_same_bytes(found, listing(data.index(algorithm="brute"), data.queries, k))
    radius = np.sort(expected, axis=1)[:, k]
    assert_matches_oracle(
        listing(built, data.queries, k, radius), expected, radius=radius, rtol=1e-10
    )


@pytest.mark.parametrize(("n_numbers", "is_chosen"), [(0, True), (30, False)])
def test_auto_lists_rare_values_only_where_they_decide(n_numbers, is_chosen):
    built = users_and_items("euclidean", n_numbers).index()
    assert (built.searcher.choose(5000, 3) == choice.RARE_VALUES) == is_chosen


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("shares", [(0.2, 0), (0.04, 0), (0.7, 0), (0.4, 0.4)])
def test_huge_cells(n_measured, algorithm, metric, shares):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(8000, 4))
    rows[:, :2][rng.random((len(rows), 2)) < shares] = 1e20
    data = Case(metric, rows, np.empty((len(rows), 0), int))
    found = kth_distances(
        plain_index(rows[N_QUERIES:], metric, algorithm=algorithm), rows[:3000], 5
    )
    np.testing.assert_allclose(found[:N_QUERIES], np.sort(data.oracle(), axis=1)[:, 4], rtol=1e-12)
    assert n_measured() < 3000 * 40


@pytest.mark.parametrize("metric", [GapEuclidean, AnyGapEuclidean])
@pytest.mark.parametrize("decimals", [0, 6])
def test_patterns_of_gaps(monkeypatch, metric, decimals):
    monkeypatch.setattr(gap_patterns, "MIN_QUERIES", 20)
    monkeypatch.setattr(gap_patterns, "MIN_PAIRS", 3000)
    rng = np.random.default_rng(0)
    numbers, codes = rng.normal(size=(1500, 3)).round(decimals), rng.integers(0, 4, (1500, 1))
    numbers[rng.random(numbers.shape) < 0.25] = np.nan
    is_gap = rng.random(codes.shape) < 0.25
    points = Points(numbers, np.where(is_gap, -1, codes), np.where(is_gap, np.nan, 0.7))
    points = points.take(np.flatnonzero(~np.isnan(numbers).all(axis=1)))
    geometry = Geometry(np.zeros(3), np.array([1, 2, 0.5]), np.array([4]), np.ones(4))
    plain, by_pattern = (
        listing(
            kind(metric, geometry, points.take(slice(500, None)), Search()),
            points.take(slice(500)),
            5,
        )
        for kind in (Index, GapIndex)
    )
    assert_same_bytes(plain, by_pattern)
