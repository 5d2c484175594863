"""The candidates of a block of queries, gathered while an algorithm scans."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints, offsets_of, slices, stable_order
from knn_cli.search.conditions import Filter, Windows
from knn_cli.search.metric import PreparedQueries, Screen

# The most candidates that one block of queries may hold. This bounds memory however many rows tie.
MAX_CANDIDATES = 1 << 19
# The most queries in one block. `_kth_estimates` has only 16 bits for a query's index.
MAX_QUERIES = 1 << 15
# This query index fills an unused slot in a tile. It selects the last element of `cutoff`, which is
# NaN, so no estimate in that slot passes.
NO_QUERY = -1
# If more than this share of a tile's rows pass their limits, it is quicker to apply a filter to the
# whole tile than to those rows one by one.
_MAX_PASSING_SHARE = 0.06


class TooManyCandidates(Exception):
    """The block has too many candidates, and must be searched in smaller parts."""


class NeedsFinerScreen(Exception):
    """For some queries, the screen's rounding lets too many rows through."""

    def __init__(self, is_coarse: Bools) -> None:
        self.is_coarse = is_coarse


@contextmanager
def scanning_subset(queries: Ints, n_queries: int) -> Iterator[None]:
    """Wrap a scan of only some of a block's queries, given by their indices.

    If the scan raises `NeedsFinerScreen`, its mask covers only those queries. It is raised again
    with a mask of the whole block.
    """
    try:
        yield
    except NeedsFinerScreen as error:
        raise NeedsFinerScreen(np.bincount(queries, error.is_coarse, n_queries) > 0) from None


class Candidates:
    """The scanned rows whose estimates are within their query's limit.

    Limits only ever fall. So when the scan ends, every row with an estimate within `limit` is here,
    and a query has all its neighbours if its true k-th distance needs no higher limit.

    If no `limit` is given, each query's limit follows its k-th best estimate so far. If one is
    given, the limits stay fixed, and the attribute `k` is 0.

    With a `filter`, a row that its query does not admit is never a candidate, and lowers no limit.
    """

    def __init__(
        self,
        screen: Screen[Any],
        prepared: PreparedQueries,
        k: int,
        limit: Floats | None,
        filter: Filter | None = None,
    ) -> None:
        self.screen, self.prepared, self.filter = screen, prepared, filter
        self.k = k if limit is None else 0
        self.limit = np.full(len(prepared), np.inf) if limit is None else limit
        self._many_per_query = 4 * k + 64  # More candidates than this for one query is unusual.
        nothing = np.empty(0, np.intp)
        self._entries: list[tuple[Ints, Ints, Floats]] = [
            (nothing, nothing, nothing.astype(np.float32))
        ]
        # `_n_new` counts the candidates that have not yet been used to lower the limits.
        self._n_held = self._n_new = 0
        # When it holds more candidates than this, the block is checked for having too many.
        self._check_at = min(MAX_CANDIDATES, self._many_per_query * len(prepared))
        self._set_cutoff()

    def _set_cutoff(self) -> None:
        # `cutoff` is the limit in the screen's float type. Rounding is monotonic, so an estimate
        # that is within the limit is also within the rounded limit.
        with np.errstate(over="ignore"):
            self.cutoff: Floats = np.append(self.limit, np.nan).astype(self.screen.dtype)
        if self.filter is not None:  # An infinite estimate then marks a row that is not admitted.
            np.minimum(self.cutoff, np.finfo(self.screen.dtype).max, out=self.cutoff)

    @property
    def windows(self) -> Windows | None:
        return None if self.filter is None else self.filter.windows

    def of_queries(self, queries: Ints) -> Candidates:
        """Return a new, empty set of candidates for only these queries."""
        limit = None if self.k else self.limit.take(queries)
        filter = self.filter and self.filter.of_queries(queries)
        return Candidates(self.screen, self.prepared.take(queries), self.k, limit, filter)

    def _are_many_unlimited(self, queries: Ints) -> bool:
        """Say whether, under a filter, many of these queries have yet to find k admitted rows."""
        if self.filter is None:
            return False
        is_unlimited = self.cutoff.take(queries) == np.finfo(self.screen.dtype).max
        return bool(np.count_nonzero(is_unlimited) > _MAX_PASSING_SHARE * queries.size)

    def _masked(self, tiles: Array, starts: Ints, queries: Ints) -> Array:
        """Return the tiles with an infinite estimate for the rows that any filter rules out."""
        if self.filter is None:
            return tiles
        is_admitted = self.filter.tiles(starts, tiles.shape[1], queries)
        masked: Floats = tiles.astype(self.screen.dtype, copy=False)
        # This is several times quicker than `np.where`: 1 / 1 − 1 is 0, and 1 / 0 − 1 is infinite.
        with np.errstate(divide="ignore"):
            penalty = np.reciprocal(is_admitted, dtype=self.screen.dtype)
        penalty -= 1
        masked += penalty
        return masked

    def _lower_to_kth(self, queries: Ints | slice, kth_estimate: Floats) -> None:
        self.lower_to(self.screen.likely_limit(self.prepared.slack[queries], kth_estimate), queries)

    def lower_to(self, limit: Floats, queries: Ints | slice = slice(None)) -> None:
        if isinstance(queries, slice):
            self.limit[queries] = np.minimum(self.limit[queries], limit)
        else:  # A query may be listed more than once.
            np.minimum.at(self.limit, queries, limit)
        self._set_cutoff()

    def _set_first_limits(self, queries: Ints, estimates: Floats) -> None:
        """Set the first limits from the estimates of some distinct rows, (n_queries, n_rows)."""
        if 0 < self.k <= estimates.shape[1]:
            self._lower_to_kth(queries, np.partition(estimates, self.k - 1, axis=1)[:, self.k - 1])

    def add_tiles(
        self, tiles: Array, starts: Ints, queries: Ints, is_first: bool, bundle_size: int = 8
    ) -> None:
        """Add the candidates in `tiles`, which holds estimates as (n_tiles, n_rows, n_queries).

        Tile i covers the rows from position `starts[i]` on, against the queries `queries[i]`, in
        which NO_QUERY marks an unused slot. If `is_first`, the tiles also set the limits.

        Comparing every estimate with its limit would cost as much as computing it. So the rows are
        taken in bundles, and a bundle is opened only if its minimum is within the limit. Bundle b
        holds the rows b, b + n_bundles, b + 2 × n_bundles, and so on.
        """
        if sets_limits := is_first or self._are_many_unlimited(queries):
            tiles = self._masked(tiles, starts, queries)
        n_tiles, n_rows, n_queries = tiles.shape
        bundle_size = math.gcd(n_rows, bundle_size)
        while sets_limits and bundle_size > 1 and n_rows // bundle_size < 4 * self.k:
            bundle_size //= 2
        n_bundles = n_rows // bundle_size
        minima = np.minimum.reduce(tiles.reshape(n_tiles, bundle_size, -1), axis=1)
        minima = minima.reshape(n_tiles, n_bundles, n_queries)
        if sets_limits:
            is_used = queries != NO_QUERY
            self._set_first_limits(queries[is_used], minima.transpose(0, 2, 1)[is_used])
        near = (minima <= self.cutoff.take(queries)[:, None]).ravel().nonzero()[0]
        for chunk in slices(len(near), MAX_CANDIDATES // (4 * bundle_size)):
            # `near` holds flat indices into `minima`, so `bundle` is numbered across all tiles.
            bundle = near[chunk] // n_queries
            tile, slot = bundle // n_bundles, near[chunk] - bundle * n_queries
            query = queries.take(tile * n_queries + slot)
            first_cell = near[chunk] + tile * ((n_rows - n_bundles) * n_queries)
            estimates = tiles.take(
                first_cell + np.arange(0, n_rows * n_queries, minima[0].size)[:, None]
            )
            kept = (estimates <= self.cutoff.take(query)).ravel().nonzero()[0]
            member = kept // len(query)
            opened = kept - member * len(query)
            first_position = starts.take(tile) + bundle - tile * n_bundles
            position = first_position.take(opened) + member * n_bundles
            self._add(query.take(opened), position, estimates.take(kept), is_first)

    def add_runs(self, estimates: Floats, starts: Ints, queries: Ints, is_first: bool) -> None:
        """Add the candidates in `estimates`, where row i is `queries[i]` against a run of rows.

        That run begins at position `starts[i]`.
        """
        size = estimates.shape[1]
        if is_first:
            estimates = self._masked(estimates[..., None], starts, queries[:, None])[..., 0]
            self._set_first_limits(queries, estimates)
        passes = estimates <= self.cutoff.take(queries)[:, None]
        if (
            self.filter
            and not is_first
            and np.count_nonzero(passes) > _MAX_PASSING_SHARE * passes.size
        ):
            passes &= self.filter.tiles(starts, size, queries[:, None])[..., 0]
        kept = passes.ravel().nonzero()[0]
        run = kept // size
        self._add(
            queries.take(run),
            starts.take(run) + (kept - run * size),
            estimates.take(kept),
            is_first,
        )

    def add_pairs(self, query: Ints, position: Ints, estimate: Floats) -> None:
        kept = (estimate <= self.cutoff.take(query)).nonzero()[0]
        self._add(query.take(kept), position.take(kept), estimate.take(kept), is_first=False)

    def take_over(self, queries: Ints, other: Candidates) -> None:
        """Add the candidates and the limits of `other`, which scanned only the given queries."""
        other.tighten()
        query, position, estimate = other._entries[0]
        self.lower_to(other.limit, queries)
        self._entries.append((queries.take(query), position, estimate))

    def _add(self, query: Ints, position: Ints, estimate: Floats, is_first: bool) -> None:
        if self.filter is not None:
            kept = self.filter.pairs(query, position).nonzero()[0]
            query, position, estimate = query.take(kept), position.take(kept), estimate.take(kept)
        self._entries.append((query, position, estimate))
        self._n_held += len(query)
        self._n_new += 0 if is_first else len(query)
        if (
            self._n_new > 2 * (self.k or self._many_per_query) * len(self.prepared)
            or self._n_held > self._check_at
        ):
            self.tighten()

    def tighten(self) -> None:
        """Lower the limits as far as the rows found so far allow, and drop the rows beyond them.

        Raise `NeedsFinerScreen` or `TooManyCandidates` if too many rows remain.
        """
        query, position, estimate = map(np.concatenate, zip(*self._entries))
        if self.k and self._n_new:
            self._lower_to_kth(
                slice(None), _kth_estimates(len(self.prepared), query, estimate, self.k)
            )
            kept = (estimate <= self.cutoff.take(query)).nonzero()[0]
            query, position, estimate = query.take(kept), position.take(kept), estimate.take(kept)
        self._entries, self._n_held, self._n_new = [(query, position, estimate)], len(query), 0
        if self.screen.has_finer_form and self._n_held > min(
            MAX_CANDIDATES, self._many_per_query * len(self.prepared) // 2
        ):
            counts = np.bincount(query, minlength=len(self.prepared))
            # In many dimensions all distances are alike, so even a small slack admits many rows.
            too_coarse = self.prepared.slack * 8 * math.sqrt(self.screen.n_dimensions) > self.limit
            if counts[too_coarse & (counts > self._many_per_query)].sum() > self._n_held / 4:
                raise NeedsFinerScreen(too_coarse)
        if self._n_held > MAX_CANDIDATES and len(self.prepared) > 1:
            raise TooManyCandidates
        self._check_at = max(self._check_at, 3 * self._n_held // 2)

    def by_query(self) -> tuple[Ints, Ints, Floats]:
        """Return (query, position, estimate), sorted by query and then roughly by estimate."""
        self.tighten()
        query, position, estimate = self._entries[0]
        top_bits = np.maximum(estimate, 0, dtype=np.float32).view(np.int32) >> 12
        order = stable_order(query << 19 | top_bits)
        return query.take(order), position.take(order), estimate.take(order)

    def pairs(self) -> tuple[Ints, Ints]:
        """Return the candidates as (query, distinct row), without any padding."""
        self.tighten()
        query, position, _ = self._entries[0]
        row = self.screen.order.take(position)
        is_real = row >= 0
        return (query, row) if is_real.all() else (query[is_real], row[is_real])


def _kth_estimates(n_queries: int, query: Ints, estimate: Floats, k: int) -> Floats:
    """Return each query's k-th lowest estimate, to ten digits, or infinity if it has fewer."""
    # Non-negative floats sort as their bits do. With the query in the top 16 bits, one sort orders
    # the keys by query and then by estimate.
    keys = np.maximum(estimate, 0, dtype=np.float64).view(np.uint64) >> np.uint64(16)
    keys |= query.view(np.uint64) << np.uint64(48)
    keys.sort()
    counts = np.bincount(query, minlength=n_queries)
    kth = keys.take(offsets_of(counts)[:-1] + (k - 1), mode="clip") << np.uint64(16)
    return np.asarray(np.where(counts >= k, kth.view(np.float64), np.inf))
