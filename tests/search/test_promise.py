"""Seeded properties: nothing but the data and the settings decides the answer."""

import pickle
import tracemalloc

import numpy as np
import pytest

from knn_cli.options import ALGORITHMS, METRICS, Search
from knn_cli.runtime.workers import using_cluster
from knn_cli.search import index, points, remote, searcher
from knn_cli.search.algorithms import candidates, pair_walk, tile_walk, tree
from knn_cli.search.gaps import GapScreen
from knn_cli.search.metric import Geometry, Precision, Screen
from knn_cli.search.metrics import metric_named
from knn_cli.search.points import Points
from knn_cli.search.screens.choice import screen_for
from knn_cli.search.screens.product import ProductScreen
from tests.search.cases import (
    CONDITIONS,
    N_QUERIES,
    SHAPES,
    assert_same_bytes,
    case,
    listing,
    with_conditions,
)


def random_case(seed):
    rng = np.random.default_rng(seed)
    while True:
        metric, shape = METRICS[seed % len(METRICS)], rng.choice(list(SHAPES))
        data = case(shape, metric, rng.choice([1.5, 3]), int(rng.integers(30, 900)), seed)
        if data:
            return rng, data, int(rng.integers(1, 25))


@pytest.mark.parametrize("seed", range(60))
def test_search_options_and_block_sizes_change_no_byte(seed, monkeypatch):
    rng, data, k = random_case(seed)
    if seed % 3 == 0:
        data = with_conditions(data, list(CONDITIONS)[seed // 3 % len(CONDITIONS)])
    expected = listing(data.index(algorithm="brute", jobs=1), data.queries, k)
    monkeypatch.setattr(index, "SMALL_JOB", 0)
    monkeypatch.setattr(tree, "TASK_ROWS", 64)
    tile_cells = int(rng.choice([256, 4000]))
    for screen in Screen, ProductScreen, GapScreen:
        monkeypatch.setattr(screen, "tile_cells", tile_cells)
    monkeypatch.setattr(tile_walk.TileWalk, "HOME_NODE_ROWS", 8)
    budget = int(rng.choice([20, 300]))
    for module in candidates, searcher, pair_walk, tile_walk:
        monkeypatch.setattr(module, "MAX_CANDIDATES", budget)
    for algorithm in ALGORITHMS:
        search = {
            "leaf_size": int(rng.choice([1, 3, 20, 65, 5000])),
            "jobs": int(rng.integers(1, 4)),
        }
        assert_same_bytes(
            expected, listing(data.index(algorithm=algorithm, **search), data.queries, k)
        )


@pytest.mark.parametrize("seed", range(40))
def test_the_other_queries_change_no_byte(seed):
    _, data, k = random_case(seed)
    built = data.index()
    query, row, distance = listing(built, data.queries, k)
    for alone in range(0, N_QUERIES, 5):
        found = listing(built, data.queries.take(np.array([alone])), k)
        assert_same_bytes((row[query == alone], distance[query == alone]), found[1:])


def plain_index(rows, metric="euclidean", **search):
    geometry = Geometry.plain(rows.shape[1])
    return index.Index(metric_named(metric), geometry, Points.of_numbers(rows), Search(**search))


def kth_distances(built, queries, k):
    return built.gather(Points.of_numbers(queries), k, lambda found, _: (found.kth_distance(k),))[0]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_large_values_do_not_cancel(algorithm):
    time = 1_700_000_000.0
    built = plain_index(time + np.array([[3], [1], [10]]), algorithm=algorithm)
    assert listing(built, Points.of_numbers(np.array([[time]])), 3)[2].tolist() == [1, 3, 10]


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "mahalanobis", "manhattan"])
def test_a_wide_row_is_at_zero_from_itself(metric):
    data = case("gaussian", metric, n_rows=150)
    data.rows = np.random.default_rng(0).normal(1000, 50, (len(data.rows), 300))
    data.weights = np.ones(300)
    built = data.index()
    assert not listing(built, built.distinct, 1)[2].any()


@pytest.mark.parametrize("values", ["equal", "sorted", "two"])
def test_a_tree_over_equal_or_sorted_values_is_balanced(values):
    n = 200_000
    column = {"equal": np.ones(n), "sorted": np.arange(n), "two": np.arange(n) % 2}[values]
    built = tree.build(column.astype(np.float32)[:, None], 32)
    assert (built.depth, built.leaf_size) == (13, 25)
    assert np.array_equal(np.sort(built.rows[~built.is_padding]), np.arange(n))
    leaves = column[built.rows].reshape(-1, built.leaf_size)
    assert (leaves.max(axis=1)[:-1] <= leaves.min(axis=1)[1:]).all()


@pytest.mark.parametrize(
    ("metric", "k", "n_queries"), [("euclidean", 500, 8000), ("hamming", 5, 300)]
)
def test_memory_does_not_grow_as_queries_times_rows(metric, k, n_queries):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30_000, 6))  # Under hamming, they all tie.
    built = plain_index(rows, metric, jobs=1)
    tracemalloc.start()
    kth = kth_distances(built, rng.normal(size=(n_queries, 6)), k)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(kth).all()
    assert peak < 100e6


@pytest.mark.parametrize("n_columns", [3, 14, 80])
def test_sixteen_bit_scores_never_wrap_round(n_columns):
    rows = np.random.default_rng(0).standard_t(2, (2000, n_columns))
    built = plain_index(rows, "manhattan")
    screen = screen_for(built.metric, precision=Precision.FLOAT32)
    screen.arrange(np.arange(len(rows)))
    embedded = screen.embed(built.distinct)
    estimates = screen.tile(screen.prepare_queries(built.distinct.take(slice(50))), slice(None))
    assert estimates.dtype == np.uint16
    assert np.array_equal(estimates, abs(embedded[:, None] - embedded[:50]).sum(axis=2))


def test_copies_are_searched_once():
    rows = np.array([[0.0, 1], [2, 3], [-0.0, 1], [2, 3], [5, 5]])
    copies = plain_index(rows).copies
    assert (copies.first.tolist(), copies.of_row.tolist()) == ([0, 1, 4], [0, 1, 0, 1, 2])


def test_rows_that_share_a_hash_stay_apart(monkeypatch):
    monkeypatch.setattr(points, "row_hashes", lambda bits: np.zeros(len(bits), np.uint64))
    assert Points.of_numbers(np.array([[1.0], [2], [1]])).copies().of_row.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("n_columns", "n_queries", "expected"),
    [(3, 50_000, "kd_tree"), (3, 3, "brute"), (60, 3000, "brute")],
)
def test_auto_builds_a_tree_only_where_it_pays(n_columns, n_queries, expected):
    built = plain_index(np.random.default_rng(0).normal(size=(50_000, n_columns)))
    assert built.searcher.choose(n_queries, 5) == expected


@pytest.mark.parametrize("n_numbers", [1, 2, 3])
@pytest.mark.parametrize("share", [0.5, 0.1, 0.002])
def test_a_yes_or_no_column_does_not_make_a_tree_scan_far(monkeypatch, n_numbers, share):
    rng = np.random.default_rng(0)
    rows, queries = (
        np.column_stack([rng.normal(size=(n, n_numbers)), (rng.random(n) < share) / share**0.5])
        for n in (50_000, 5000)
    )
    scored = []

    def counting(add):
        return lambda self, estimates, *rest: (
            scored.append(estimates.size) or add(self, estimates, *rest)
        )

    for name in "add_runs", "add_tiles":
        monkeypatch.setattr(
            candidates.Candidates, name, counting(getattr(candidates.Candidates, name))
        )
    found = kth_distances(plain_index(rows, algorithm="kd_tree"), queries, 5)
    assert sum(scored) < len(queries) * (400 if n_numbers < 3 else 2000)
    assert np.array_equal(found, kth_distances(plain_index(rows, algorithm="brute"), queries, 5))


class PretendCluster:
    """A cluster that runs each task in this process, and reports a millisecond for each query."""

    def __init__(self, n_threads):
        self.n_threads, self.task_sizes = n_threads, []

    def share(self, value):
        return value

    def results(self, shared, next_job):
        while job := next_job():
            blocks, _ = shared.run(pickle.dumps(job[1]))
            self.task_sizes.append(len(job[0]))
            yield job[0], (blocks, len(job[0]) / 1000)


@pytest.mark.parametrize("n_threads, seconds", [(2, 0.3), (40, 1)])
def test_tasks_are_longer_on_a_large_cluster(monkeypatch, n_threads, seconds):
    monkeypatch.setattr(remote, "FIRST_TASK_CELLS", 1)
    monkeypatch.setattr(remote, "keep_some_freed_memory", lambda: None)
    rng, cluster = np.random.default_rng(0), PretendCluster(n_threads)
    queries = Points.of_numbers(rng.normal(size=(50_000, 2)))
    with using_cluster(cluster):
        query, _ = plain_index(rng.normal(size=(100, 2))).nearest_pairs(queries, 1)
    assert query.tolist() == list(range(50_000))
    assert set(cluster.task_sizes[1:-1]) == {seconds * 1000}
