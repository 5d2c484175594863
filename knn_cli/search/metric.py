"""What a metric and a screen must supply: an exact distance, and a cheap estimate of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import IntEnum
from typing import ClassVar, Literal, Self

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.plain_data import plain_data
from knn_cli.search.points import Rows


class Precision(IntEnum):
    """A search starts with the first, and moves on for the queries for which it is too coarse."""

    FLOAT32 = 0
    FLOAT64 = 1
    CLIPPED = 2  # float64, with the few huge coordinates cut down, since they bring huge errors.


@plain_data
class Geometry:
    """The fitted preprocessing that a metric applies."""

    center: Floats  # (n_numbers,) where scaling puts 0
    factors: Floats  # (n_numbers,) multiplies a difference: the weight over the spread
    sizes: Ints  # (n_categories,) how many values each has
    # (n_numbers + n_categories + n_texts,) each column's share of its feature's weight
    weights: Floats
    p: float = 2.0
    linear_map: Floats | None = None  # (n_out, n_numbers + sum of sizes) maps scaled differences
    function: Callable[[Floats, Floats], float] | None = None  # A Python caller's own distance.
    # Each feature's first column, if some feature has several, as a vector does.
    feature_starts: Ints | None = None

    @property
    def first_columns(self) -> Ints:
        return np.arange(len(self.weights)) if self.feature_starts is None else self.feature_starts

    def by_feature(self, terms: Floats) -> Floats:
        """From (n, n_columns) to the sums (n, n_features)."""
        starts = self.feature_starts
        return terms if starts is None else np.add.reduceat(terms, starts, axis=1)

    @property
    def n_dimensions(self) -> int:
        """How many numbers and category values there are."""
        return len(self.factors) + int(self.sizes.sum())

    @classmethod
    def plain(cls, n_numbers: int, p: float = 2.0) -> Self:
        ones = np.ones(n_numbers)
        return cls(np.zeros(n_numbers), ones, np.empty(0, int), ones, p)


@plain_data
class PreparedQueries:
    """A block of queries, converted for a screen. Every array has one row a query."""

    coordinates: Floats
    slack: Floats  # How far rounding can raise an estimate, whatever the distance.
    extras: tuple[Floats, ...] = ()
    texts: tuple[PreparedQueries, ...] = ()  # One for each column of text.

    def __len__(self) -> int:
        return len(self.slack)

    def take(self, queries: Ints) -> PreparedQueries:
        return PreparedQueries(
            self.coordinates.take(queries, axis=0),
            self.slack.take(queries),
            tuple(extra.take(queries, axis=0) for extra in self.extras),
            tuple(text.take(queries) for text in self.texts),
        )


class Screen[R: Rows](ABC):
    """Cheap estimates of distance, which can rule rows out.

    The guarantee on which exactness rests: a row within `distance` of a query has an estimate of at
    most `limit(prepared, distance)`.
    """

    dtype: type[np.floating] = np.float32
    order: Ints  # The distinct row at each position, or −1 for padding.
    n_dimensions = 1
    stretch = 1.0  # How far rounding can raise an estimate, as a factor.
    margin = 1.0  # How far an estimate usually falls short of its row's distance, as a factor.
    # Estimates in one tile. Smaller tiles stay in a nearer cache; larger ones let threads overlap.
    tile_cells = 1 << 21
    tile_queries = 768  # How many queries make `tile` efficient.
    has_finer_form = False  # Whether it can also be made in the next `Precision`.

    def tile_width(self, k: int) -> int:
        """How many queries go in a tile."""
        return self.tile_queries

    def arrange(self, order: Ints) -> None:
        """Store the training rows in the given order, which tiles are runs of."""
        self.order = order

    @abstractmethod
    def prepare_queries(self, queries: R) -> PreparedQueries: ...

    @abstractmethod
    def tile(self, prepared: PreparedQueries, rows: slice) -> Floats:
        """The estimates of the rows at the given positions, as (n_rows, n_queries)."""

    @abstractmethod
    def estimate_at(self, distance: Floats) -> Floats:
        """The highest estimate that a row at this distance could have without rounding."""

    def limit(self, prepared: PreparedQueries, distance: Floats) -> Floats:
        limit: Floats = self.stretch * self.estimate_at(distance) + prepared.slack
        return limit

    def likely_limit(self, slack: Floats, estimate: Floats) -> Floats:
        """A guess at the limit for a row with this estimate. Only speed rests on it."""
        likely: Floats = self.margin * self.stretch**3 * (np.maximum(estimate, 0) + slack) + slack
        return likely


class Metric[R: Rows](ABC):
    """A distance between queries and a fixed set of training rows."""

    # The scaling used unless the user picks one, which they may only if `scalable`.
    default_scale: ClassVar[str] = "standard"
    scalable: ClassVar[bool] = True
    # Whether feature weights and -p have a meaning.
    weighable: ClassVar[bool] = True
    takes_p: ClassVar[bool] = False
    # What the columns must be.
    reads: ClassVar[Literal["anything", "sets", "coordinates"]] = "anything"

    rows: R
    width: int  # About how many values `measure` reads for one pair.

    def __init__(self, geometry: Geometry, rows: R) -> None:
        self.geometry = geometry
        self.rows = self.prepare(rows)

    @classmethod
    def fit_linear_map(cls, geometry: Geometry, rows: R) -> Floats | None:
        """The linear map that this metric learns from the training rows, if any."""
        return None

    @property
    def has_tree_bounds(self) -> bool:
        return False

    def prepare(self, rows: R) -> R:
        """Whatever `measure` needs done once a row. No row may affect another."""
        return rows

    @abstractmethod
    def measure(self, queries: R, query: Ints, row: Ints) -> Floats:
        """The exact distance of each pair (queries[query[i]], self.rows[row[i]])."""

    def contributions(self, queries: R, query: Ints, row: Ints) -> Floats:
        """(n_pairs, n_columns): how much each column adds to each pair's distance, in any unit."""
        return self.measure(queries, query, row)[:, None]


class BruteForceMetric[R: Rows](Metric[R]):
    """A metric that no tree can bound, and that brings its own screen."""

    @abstractmethod
    def screen(self, precision: Precision) -> Screen[R]: ...
