"""Awkward data, and the means to search it with any metric."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from knn_cli.features.conditions import Condition, ConditionEncoder
from knn_cli.options import Search
from knn_cli.search.conditions import Conditions
from knn_cli.search.index import Index
from knn_cli.search.metric import Geometry
from knn_cli.search.metrics import metric_named
from knn_cli.search.points import Points
from knn_cli.table.column import Column
from knn_cli.table.table import Table
from tests import oracle

N_ROWS, N_QUERIES = 1300, 24


def _clusters(rng, n):
    return rng.integers(0, 3, (n, 1)) * 1e7 + rng.normal(size=(n, 3)) * 1e-3


def _outlier(rng, n):
    rows = rng.normal(size=(n, 4))
    rows[[N_QUERIES // 2, n // 2], 0] = 1e18
    return rows


def _sorted(rng, n):
    rows = np.arange(n, dtype=float)[:, None] * [1, 0.5]
    rows[:N_QUERIES] = rows[rng.integers(0, n, N_QUERIES)] + [0.5, 0.25]
    return rows


SHAPES = {
    "gaussian": lambda rng, n: rng.normal(size=(n, 7)),
    "grid": lambda rng, n: rng.integers(0, 12, (n, 3)) * 0.1,
    "copies": lambda rng, n: rng.integers(0, 3, (n, 2)).astype(float),
    "sorted": _sorted,
    "timestamps": lambda rng, n: np.column_stack(
        [1.6e9 + rng.integers(0, 2, n) * 1e8 + rng.integers(0, 900, n), rng.integers(0, 4, n)]
    ),
    "tight clusters": _clusters,
    "one huge outlier": _outlier,
    "near float32's top": lambda rng, n: rng.uniform(-1, 1, (n, 3)) * 3e38,
    "near float32's bottom": lambda rng, n: rng.normal(size=(n, 3)) * 1e-42,
    "mixed magnitudes": lambda rng, n: (
        rng.normal(size=(n, 2)) * 10.0 ** rng.integers(-30, 30, (n, 1))
    ),
    "a rare flag": lambda rng, n: np.column_stack(
        [rng.normal(size=(n, 2)), 30 * (np.arange(n) % 97 == 0)]
    ),
    "one column": lambda rng, n: rng.normal(size=(n, 1)).round(2),
    "wide": lambda rng, n: rng.integers(0, 2, (n, 40)).astype(float),
    "categories": lambda rng, n: rng.normal(size=(n, 2)).round(1),
    "only categories": lambda rng, n: np.empty((n, 0)),
}
_SIZES = {"categories": (2, 5, 300), "only categories": (3, 6, 30, 30)}


@dataclass
class Case:
    metric: str
    rows: np.ndarray  # The queries, then the training rows.
    codes: np.ndarray
    sizes: tuple = ()
    p: float = 2.0
    weights: np.ndarray = field(default=None)
    conditions: Conditions | None = None
    condition_values: np.ndarray | None = None
    admitted: np.ndarray | None = None  # The oracle's verdict, as (n_queries, n_rows).

    def __post_init__(self):
        if self.weights is None:
            self.weights = np.ones(self.rows.shape[1] + len(self.sizes))

    def points(self, part):
        codes = self.codes[part].astype(np.int32)
        one_hot_values = (codes >= 0) * self.weights[self.rows.shape[1] :]
        values = None if self.conditions is None else self.condition_values[part]
        numbers = np.ascontiguousarray(self.rows[part], float)
        return Points(numbers, codes, one_hot_values, condition_values=values)

    @property
    def queries(self):
        return self.points(slice(N_QUERIES))

    def index(self, **search):
        n_numbers, train = self.rows.shape[1], self.points(slice(N_QUERIES, None))
        metric, sizes = metric_named(self.metric), np.array(self.sizes, int)
        geometry = Geometry(
            np.zeros(n_numbers), self.weights[:n_numbers], sizes, self.weights, self.p
        )
        linear_map = metric.fit_linear_map(geometry, train)
        geometry = replace(geometry, linear_map=linear_map, conditions=self.conditions)
        return Index(metric, geometry, train, Search(**search))

    def oracle(self):
        """Return the oracle's distances, as (n_queries, n_rows). A row not admitted is at infinity."""
        train, codes = self.rows[N_QUERIES:], self.codes[N_QUERIES:]
        options = {"p": self.p, "sizes": self.sizes, "weights": self.weights}
        distances = np.array(
            [
                oracle.distances(self.metric, train, query, codes=(codes, query_codes), **options)
                for query, query_codes in zip(self.rows[:N_QUERIES], self.codes)
            ]
        )
        return distances if self.admitted is None else np.where(self.admitted, distances, np.inf)


CONDITIONS = {
    "a few large partitions": {"same": ["kind"]},
    "partitions of every size": {"same": ["kind", "shop"]},
    "a narrow window": {"within": {"size": 0.1}},
    "nearly all": {"within": {"size": 28}},
    "before": {"before": "day"},
    "the recent past": {"within": {"day": 30}, "before": "day"},
    "near the date line": {"km": 40},
    "everything": {"same": ["kind"], "within": {"day": 200}, "before": "day", "km": 150},
    "none": {"within": {"unique": 0}},
}


def with_conditions(data, name, seed=0):
    """Return the case with the named conditions, on columns that have ties and gaps."""
    rng, n, rule = np.random.default_rng(seed), len(data.rows), CONDITIONS[name]
    frame = pd.DataFrame(
        {
            "kind": rng.integers(0, 3, n),
            "shop": rng.zipf(1.5, n) % 500,
            "size": rng.integers(0, 300, n) * 0.1,
            "day": rng.integers(0, 400, n),
            "lat": rng.uniform(59, 61, n),
            "lon": (rng.uniform(178, 182, n) + 180) % 360 - 180,
            "unique": np.arange(n),
        },
        dtype=float,
    )
    frame = frame.mask(rng.random(frame.shape) < 0.03)
    conditions = [Condition("same", name) for name in rule.get("same", ())]
    conditions += [Condition("within", *pair) for pair in rule.get("within", {}).items()]
    conditions += [Condition("before", rule["before"])] if "before" in rule else []
    if "km" in rule:
        conditions += [Condition("latitude", "lat", rule["km"]), Condition("longitude", "lon")]

    def column_for(condition):
        numbers = frame[condition.column].to_numpy()
        codes, values = pd.factorize(numbers)
        is_text = condition.kind == "same"
        return Column("", None, codes, list(map(str, values))) if is_text else Column("", numbers)

    table = Table("", {each.stored_name: column_for(each) for each in conditions}, np.arange(n))
    encoder = ConditionEncoder(conditions, table.take(slice(N_QUERIES, None)), False)
    admitted = [oracle.admitted(frame[N_QUERIES:], frame.iloc[q], **rule) for q in range(N_QUERIES)]
    values = encoder.values(table)
    return replace(
        data, conditions=encoder.rule, condition_values=values, admitted=np.array(admitted)
    )


def case(shape, metric, p=2.0, n_rows=N_ROWS, seed=0):
    """Return data of the named shape, adapted to the metric, or None if it cannot be adapted."""
    rng, n = np.random.default_rng(seed), n_rows + N_QUERIES
    rows, sizes = SHAPES[shape](rng, n), _SIZES.get(shape, ())
    codes = np.column_stack([np.empty((n, 0), int), *(rng.integers(0, size, n) for size in sizes)])
    codes[:4] = np.where(rng.random((4, len(sizes))) < 0.5, -1, codes[:4])
    reads = metric_named(metric).reads
    if reads == "sets":
        rows = (rows > np.quantile(rows, 0.7, axis=0)).astype(float) if rows.size else rows
    if reads == "coordinates":
        if sizes or rows.shape[1] < 2:
            return None
        rows = (rows[:, :2] * 15 + [90, 180]) % [180.5, 360] - [90, 180]
        rows[:, 0] = rows[:, 0].clip(-90, 90)
    rows[N_QUERIES - 3 : N_QUERIES] = rows[-3:]  # Some queries are training rows.
    codes[N_QUERIES - 3 : N_QUERIES] = codes[-3:]
    return Case(metric, rows, codes, sizes, p)


def listing(index, queries, k, radius=None):
    """Return (query, training row, distance) for the k nearest rows and their ties, in order."""

    def every_row(neighbors, block):
        expanded = neighbors.with_copies_listed(index.copies)[0]
        return expanded.query, expanded.row, expanded.distance

    return index.collect(queries, k, every_row, radius)


def assert_same_bytes(one, other):
    assert [array.tobytes() for array in one] == [array.tobytes() for array in other]


def assert_matches_oracle(found, expected, k=None, radius=None, rtol=1e-11):
    query, row, distance = found
    reach = np.sort(expected, axis=1)[:, [k - 1]] if radius is None else radius[:, None]
    listed = np.zeros(expected.shape, bool)
    listed[query, row] = True
    assert len(query) == listed.sum(), "a row is listed twice"
    # Only a row within the oracle's own rounding of the cut may fall on either side of it.
    cut = reach * (1 + oracle.TOLERANCE)
    assert listed[np.isfinite(expected) & (expected <= cut * (1 - rtol))].all(), (
        "a neighbour is missing"
    )
    assert not listed[np.isinf(expected)].any(), "a row is not admitted"
    assert not listed[expected > cut * (1 + rtol)].any(), "a row is too far"
    np.testing.assert_allclose(distance, expected[query, row], rtol=rtol)
