"""What a metric and a screen must supply: an exact distance, and a cheap estimate of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import IntEnum
from typing import ClassVar, Literal, Self

import numpy as np

from knn_cli.arrays import Array, Floats, Ints
from knn_cli.plain_data import plain_data
from knn_cli.search.conditions import Conditions
from knn_cli.search.points import Rows


class Precision(IntEnum):
    """How precisely a screen computes its estimates.

    A search starts in FLOAT32. A query for which rounding lets too many rows through is searched
    again at the next level.
    """

    FLOAT32 = 0
    FLOAT64 = 1
    # This is float64 with huge values clipped, because a huge value brings a huge rounding error.
    CLIPPED = 2


@plain_data
class Geometry:
    """The scaling, weights and other fitted settings that a metric applies to rows."""

    center: Floats  # (n_numbers,) the value that scaling maps to 0
    factors: Floats  # (n_numbers,) each column's multiplier: its weight ÷ its spread
    sizes: Ints  # (n_categories,) how many values each category has
    # (n_numbers + n_categories + n_texts,) each column's share of its feature's weight
    weights: Floats
    p: float = 2.0
    # (n_out, n_numbers + sum of sizes) a matrix that is applied to the scaled differences
    linear_map: Floats | None = None
    function: Callable[[Floats, Floats], float] | None = None  # A Python caller's own distance.
    # The first column of each feature. It is set only if some feature has several columns, as a
    # vector does.
    feature_starts: Ints | None = None
    conditions: Conditions | None = None  # These limit which rows may be a query's neighbours.

    @property
    def first_columns(self) -> Ints:
        return np.arange(len(self.weights)) if self.feature_starts is None else self.feature_starts

    def by_feature(self, terms: Floats) -> Floats:
        """Sum the terms of each feature's columns, turning (n, n_columns) into (n, n_features)."""
        starts = self.feature_starts
        return terms if starts is None else np.add.reduceat(terms, starts, axis=1)

    @property
    def n_dimensions(self) -> int:
        """Return the number of dimensions: one for each number and for each category value."""
        return len(self.factors) + int(self.sizes.sum())

    @classmethod
    def plain(cls, n_numbers: int, p: float = 2.0) -> Self:
        """Return the geometry of unscaled, unweighted numbers."""
        ones = np.ones(n_numbers)
        return cls(np.zeros(n_numbers), ones, np.empty(0, int), ones, p)


@plain_data
class PreparedQueries:
    """A block of queries, converted for a screen. Every array has one row a query."""

    values: Array  # The queries, in whatever form the screen's `tile` reads.
    slack: Floats  # The most that rounding can add to an estimate, whatever the distance.
    extras: tuple[Array, ...] = ()  # Anything else that the screen needs, such as category codes.
    texts: tuple[PreparedQueries, ...] = ()  # The same queries, prepared for each text column.

    def __len__(self) -> int:
        return len(self.slack)

    def take(self, queries: Ints) -> PreparedQueries:
        return PreparedQueries(
            self.values.take(queries, axis=0),
            self.slack.take(queries),
            tuple(extra.take(queries, axis=0) for extra in self.extras),
            tuple(text.take(queries) for text in self.texts),
        )


class Screen[R: Rows](ABC):
    """A source of cheap estimates of distance, which can rule rows out.

    The search is exact because every screen keeps this guarantee: a row within `distance` of a
    query has an estimate of at most `limit(prepared, distance)`.
    """

    dtype: type[np.floating] = np.float32
    order: Ints  # The distinct row at each position, or −1 for padding.
    n_dimensions = 1
    stretch = 1.0  # The largest factor by which rounding can raise an estimate.
    # The usual ratio of `estimate_at(a row's distance)` to that row's actual estimate.
    margin = 1.0
    # The number of estimates in one tile. Smaller tiles fit a faster cache, while larger ones let
    # threads run side by side for longer.
    tile_cells = 1 << 21
    tile_queries = 768  # How many queries make `tile` efficient.
    has_finer_form = False  # Whether this screen also exists at the next `Precision`.

    def tile_width(self, k: int) -> int:
        """Return how many queries to put in one tile, in a search for k neighbours."""
        return self.tile_queries

    def arrange(self, order: Ints) -> None:
        """Lay out the training rows in the given order. Each tile covers consecutive positions."""
        self.order = order

    @abstractmethod
    def prepare_queries(self, queries: R) -> PreparedQueries: ...

    @abstractmethod
    def tile(self, prepared: PreparedQueries, rows: slice) -> Array:
        """Return the estimates for the rows at the given positions, as (n_rows, n_queries)."""

    @abstractmethod
    def estimate_at(self, distance: Floats) -> Floats:
        """Return the highest estimate that a row at this distance could have, ignoring rounding."""

    def limit(self, prepared: PreparedQueries, distance: Floats) -> Floats:
        """Return the highest estimate that a row within each query's `distance` could have."""
        limit: Floats = self.stretch * self.estimate_at(distance) + prepared.slack
        return limit

    def likely_limit(self, slack: Floats, estimate: Floats) -> Floats:
        """Guess the limit that will be needed if the k-th nearest row has this estimate.

        A wrong guess costs only time.
        """
        likely: Floats = self.margin * self.stretch**3 * (np.maximum(estimate, 0) + slack) + slack
        return likely


class Metric[R: Rows](ABC):
    """A distance between queries and a fixed set of training rows."""

    # `default_scale` applies unless the user picks a scaling, which is allowed only if the metric
    # is `scalable`.
    default_scale: ClassVar[str] = "standard"
    scalable: ClassVar[bool] = True
    # These say whether feature weights and the option -p mean anything for this metric.
    weighable: ClassVar[bool] = True
    takes_p: ClassVar[bool] = False
    # The kind of columns that the metric requires.
    reads: ClassVar[Literal["anything", "sets", "coordinates"]] = "anything"

    rows: R
    width: int  # About how many values `measure` reads for one pair.

    def __init__(self, geometry: Geometry, rows: R) -> None:
        self.geometry = geometry
        self.rows = self.prepare(rows)

    @classmethod
    def fit_linear_map(cls, geometry: Geometry, rows: R) -> Floats | None:
        """Return the linear map that this metric learns from the training rows, if any."""
        return None

    @property
    def has_tree_bounds(self) -> bool:
        return False

    def prepare(self, rows: R) -> R:
        """Return the rows in the form that `measure` reads.

        A row's result must not depend on the other rows, or an answer would depend on which queries
        were searched together.
        """
        return rows

    @abstractmethod
    def measure(self, queries: R, query: Ints, row: Ints) -> Floats:
        """Return the exact distance of each pair (queries[query[i]], self.rows[row[i]])."""

    def measure_all(self, queries: R) -> Floats | None:
        """Return just what `measure` gives for every pair, as (n_queries, n_rows).

        A metric need do so only where that is quicker than listing the pairs. Otherwise it is None.
        """
        return None

    def contributions(self, queries: R, query: Ints, row: Ints) -> Floats:
        """Return how much each column adds to each pair's distance, as (n_pairs, n_columns).

        The unit is up to the metric, so only the proportions have a meaning.
        """
        return self.measure(queries, query, row)[:, None]


class BruteForceMetric[R: Rows](Metric[R]):
    """A metric that cannot use a tree, and that supplies its own screen."""

    @abstractmethod
    def screen(self, precision: Precision) -> Screen[R]: ...
