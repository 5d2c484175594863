"""Every metric under every algorithm gives the oracle's neighbours, and all give the same bytes."""

import math

import numpy as np
import pytest

from knn_cli.options import METRICS
from knn_cli.search.algorithms import choice, projection
from knn_cli.search.algorithms.bounds import Balls, Boxes
from knn_cli.search.algorithms.choice import PROJECTED, RARE_VALUES
from knn_cli.search.screens.base import NormScreen
from knn_cli.search.screens.differences import Int16Screen
from knn_cli.search.screens.product import ProductScreen
from tests.search.cases import (
    CONDITIONS,
    N_QUERIES,
    SHAPES,
    assert_matches_oracle,
    assert_same_bytes,
    case,
    listing,
    with_conditions,
)

POWERS = [(metric, 2.0) for metric in METRICS] + [("minkowski", p) for p in (1.5, 3, 50, math.inf)]
SEARCHES = [
    {"algorithm": "brute"},
    {"algorithm": "auto"},
    *(
        {"algorithm": name, "leaf_size": size}
        for name in ("kd_tree", "ball_tree")
        for size in (6, 100)
    ),
]
# Here the distance is all rounding (rows that point the same way, a covariance spanning many
# orders), so two correct programs differ. The algorithms must still agree with each other.
ILL_CONDITIONED = {
    ("cosine", shape) for shape in ("sorted", "timestamps", "tight clusters", "one huge outlier")
} | {("mahalanobis", "tight clusters")}


def check(data, k, searches=SEARCHES, against_oracle=True):
    first, *others = (listing(data.index(**search), data.queries, k) for search in searches)
    if against_oracle:
        rtol = 1e-10 if data.metric in ("mahalanobis", "cosine") else 1e-11
        assert_matches_oracle(first, data.oracle(), k, rtol=rtol)
    for other in others:
        assert_same_bytes(first, other)
    return first


@pytest.mark.parametrize(
    ("shape", "metric", "p"),
    [
        (shape, metric, p)
        for shape in SHAPES
        for metric, p in POWERS
        if case(shape, metric, n_rows=9)
    ],
)
def test_awkward_data(shape, metric, p):
    query, _, distance = check(
        case(shape, metric, p), 5, SEARCHES, (metric, shape) not in ILL_CONDITIONED
    )
    for copy in range(N_QUERIES - 3, N_QUERIES):
        assert distance[query == copy][0] == 0


@pytest.mark.parametrize("n_queries", [1, 4])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_few_queries_get_what_they_would_among_many(shape, metric, n_queries):
    data = case(shape, metric)
    query, row, distance = listing(data.index(algorithm="brute"), data.queries, 5)
    expected = [array[query < n_queries] for array in (query, row, distance)]
    trees = (
        {"algorithm": name, "leaf_size": size}
        for name in ("kd_tree", "ball_tree")
        for size in (40, 100)
    )
    for search in {"algorithm": "auto"}, *trees:
        assert_same_bytes(
            expected, listing(data.index(**search), data.queries.take(slice(n_queries)), 5)
        )


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("n_rows", "k"), [(2, 1), (2, 2), (70, 70), (600, 1), (600, 150)])
def test_k_from_one_to_every_row(metric, n_rows, k):
    data = case("gaussian", metric, n_rows=n_rows + 3)
    data.rows, data.codes = data.rows[:-3], data.codes[:-3]
    check(data, k, [*SEARCHES, {"algorithm": "kd_tree", "leaf_size": 1}])


@pytest.mark.parametrize(
    "metric", ["euclidean", "manhattan", "chebyshev", "cosine", "gower", "hamming"]
)
def test_feature_weights(metric):
    data = case("categories", metric)
    data.weights = np.array([3, 0, 0.5, 2, 0.25])
    check(data, 7)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("search", SEARCHES, ids=str)
def test_radius(metric, search):
    data = case("grid", metric, n_rows=500)
    expected = data.oracle()
    radius = np.sort(expected, axis=1)[:, 20]
    radius[::5] = 0
    found = listing(data.index(**search), data.queries, 20, radius)
    assert_matches_oracle(found, expected, radius=radius, rtol=1e-10)


@pytest.mark.parametrize("conditions", CONDITIONS)
@pytest.mark.parametrize("metric", METRICS)
def test_conditions(metric, conditions):
    check(with_conditions(case("grid", metric), conditions), 5)


@pytest.mark.parametrize("conditions", ["before", "everything", "partitions of every size"])
@pytest.mark.parametrize("shape", SHAPES)
def test_conditions_on_awkward_data(shape, conditions):
    check(with_conditions(case(shape, "euclidean"), conditions), 5)


@pytest.mark.parametrize("conditions", CONDITIONS)
@pytest.mark.parametrize(("n_rows", "k"), [(3, 2), (40, 40), (3000, 150)])
def test_conditions_with_any_k_or_a_radius(conditions, n_rows, k):
    data = with_conditions(case("grid", "euclidean", n_rows=n_rows), conditions)
    check(data, k)
    radius = np.linspace(0, 1, N_QUERIES)
    for search in SEARCHES:
        found = listing(data.index(**search), data.queries, k, radius)
        assert_matches_oracle(found, data.oracle(), radius=radius)


@pytest.mark.parametrize("conditions", ["before", "nearly all", "everything"])
@pytest.mark.parametrize(("shape", "short_cut"), [("categories", RARE_VALUES), ("wide", PROJECTED)])
def test_conditions_under_the_short_cuts(monkeypatch, shape, short_cut, conditions):
    monkeypatch.setattr(choice, "rare_columns", lambda metric: [0])
    monkeypatch.setattr(projection, "best_basis", lambda screen, k: np.eye(40)[:, :30])
    check(with_conditions(case(shape, "euclidean"), conditions), 5, [{"algorithm": short_cut}])


@pytest.mark.parametrize(("bounds", "name"), [(Boxes, "kd_tree"), (Balls, "ball_tree")])
@pytest.mark.parametrize("leaf_size", [6, 70])
def test_the_suite_catches_a_tree_bound_that_is_too_tight(monkeypatch, bounds, name, leaf_size):
    lowest = bounds.lowest
    monkeypatch.setattr(bounds, "lowest", lambda *arguments: 30 * lowest(*arguments))
    data = case("gaussian", "euclidean", n_rows=5000)
    data.rows = data.rows[:, :3]
    data.weights = data.weights[:3]
    with pytest.raises(AssertionError, match="a neighbour is missing"):
        check(data, 40, [{"algorithm": name, "leaf_size": leaf_size}])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_the_suite_catches_a_screen_that_forgets_its_rounding(monkeypatch, metric):
    for screen in NormScreen, ProductScreen, Int16Screen:
        monkeypatch.setattr(screen, "slack_for", lambda self, lengths: 0 * lengths)
    with pytest.raises(AssertionError, match="a neighbour is missing"):
        check(case("sorted", metric), 5, SEARCHES[:1])
