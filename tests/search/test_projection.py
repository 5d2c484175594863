"""The projection never changes the result, however badly its directions fit the data."""

import numpy as np
import pytest

from knn_cli.search.algorithms import candidates, choice, projection
from tests.search.cases import (
    N_QUERIES,
    SHAPES,
    Case,
    assert_matches_oracle,
    assert_same_bytes,
    case,
    listing,
)
from tests.search.test_promise import plain_index

N_ROWS, N_COLUMNS = 1500, 70


def low_rank(rng, n_rows=N_ROWS):
    return (
        rng.normal(size=(n_rows, 12)) @ rng.normal(size=(12, N_COLUMNS))
        + rng.normal(size=(n_rows, N_COLUMNS)) / 20
    )


def off_the_subspace(rng):
    rows = low_rank(rng)
    rows[:N_QUERIES] += 30 * rng.normal(size=(N_QUERIES, N_COLUMNS))
    return rows


def huge_outlier(rng):
    rows = low_rank(rng)
    rows[[3, N_ROWS // 2], 0] = 1e18
    return rows


def on_the_subspace(rng):
    """Return whole numbers with many ties, whose residuals are 0 apart from rounding."""
    return (rng.integers(0, 4, (N_ROWS, 6)) @ rng.integers(-9, 9, (6, N_COLUMNS))).astype(float)


WIDE = {
    "low rank": low_rank,
    "queries off the subspace": off_the_subspace,
    "one huge outlier": huge_outlier,
    "a flat spectrum": lambda rng: rng.normal(size=(N_ROWS, N_COLUMNS)),
    "exactly on the subspace": on_the_subspace,
    "far clusters": lambda rng: low_rank(rng) + 1e6 * rng.integers(0, 2, (N_ROWS, 1)),
}


@pytest.fixture
def projected(monkeypatch):
    """Return a function that builds an index with `size` directions, even if they do not pay."""

    def index_of(data, size):
        def basis(screen, k):
            sample = screen.embed(screen.metric.rows)
            return projection.principal_axes(sample, min(size, *sample.shape))

        monkeypatch.setattr(projection, "best_basis", basis)
        return data.index(algorithm=choice.PROJECTED)

    return index_of


def wide_case(shape, metric="euclidean"):
    rows = WIDE[shape](np.random.default_rng(0))
    return Case(metric, rows, np.empty((len(rows), 0), int))


@pytest.mark.parametrize("shape", WIDE)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("k", "max_candidates"), [(1, 1 << 19), (7, 1 << 19), (7, 300)])
def test_wide_data(projected, monkeypatch, shape, metric, k, max_candidates):
    monkeypatch.setattr(candidates, "MAX_CANDIDATES", max_candidates)
    data = wide_case(shape, metric)
    found = listing(projected(data, 16), data.queries, k)
    assert_same_bytes(found, listing(data.index(algorithm="brute"), data.queries, k))
    if metric == "euclidean":
        assert_matches_oracle(found, data.oracle(), k)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if "categories" not in shape])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "mahalanobis", "jaccard"])
def test_awkward_data(projected, shape, metric):
    data = case(shape, metric)
    expected = listing(data.index(algorithm="brute"), data.queries, 5)
    assert_same_bytes(listing(projected(data, 2), data.queries, 5), expected)


@pytest.mark.parametrize("shape", WIDE)
def test_radius(projected, shape):
    data = wide_case(shape)
    radius = np.sort(expected := data.oracle(), axis=1)[:, 20]
    assert_matches_oracle(
        listing(projected(data, 16), data.queries, 20, radius), expected, radius=radius
    )


def test_the_suite_catches_a_bound_that_is_too_high(projected, monkeypatch):
    right = projection.project
    monkeypatch.setattr(projection, "project", lambda *given: 1.05 * right(*given))
    data = wide_case("low rank")
    with pytest.raises(AssertionError, match="a neighbour is missing"):
        assert_matches_oracle(listing(projected(data, 16), data.queries, 7), data.oracle(), 7)


@pytest.mark.parametrize(("rank", "is_projected"), [(30, True), (300, False)])
def test_auto_projects_only_where_it_pays(rank, is_projected):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(300, rank)))[0]
    built = plain_index(rng.normal(size=(20_000, rank)) @ axes.T)
    assert (
        isinstance(built.searcher.algorithm(built.searcher.choose(5000, 5)), projection.Projected)
        == is_projected
    )
