"""The candidates of a block of queries, gathered while an algorithm scans."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, offsets_of, slices, stable_order
from knn_cli.search.metric import PreparedQueries, Screen

# Candidates held for one block of queries. It bounds memory however many rows tie.
MAX_CANDIDATES = 1 << 19
# Queries in one block; each one's number must fit the 16 bits that `_kth_estimates` has for it.
MAX_QUERIES = 1 << 15
# Fills an unused slot of a tile. It indexes a last cutoff of NaN, which no estimate is within.
NO_QUERY = -1


class TooManyCandidates(Exception):
    """The block has too many candidates, and must be searched in smaller parts."""


class NeedsFinerScreen(Exception):
    """For some queries, the screen's rounding lets too many rows through."""

    def __init__(self, is_coarse: Bools) -> None:
        self.is_coarse = is_coarse


@contextmanager
def among(queries: Ints, n_queries: int) -> Iterator[None]:
    """For a scan of only these of a block's queries, whose complaint must speak of the block's."""
    try:
        yield
    except NeedsFinerScreen as need:
        raise NeedsFinerScreen(np.bincount(queries, need.is_coarse, n_queries) > 0) from None


class Candidates:
    """Every scanned row whose estimate is within its query's limit.

    Limits only fall. So when the scan ends, every row with an estimate within `limit` is here, and
    a query is complete if its true k-th distance needs no higher limit. With `k`, the limits follow
    the k-th best estimate so far; otherwise they stay as given.
    """

    def __init__(
        self, screen: Screen[Any], prepared: PreparedQueries, k: int, limit: Floats | None
    ) -> None:
        self.screen, self.prepared = screen, prepared
        self.k = k if limit is None else 0
        self.limit = np.full(len(prepared), np.inf) if limit is None else limit
        self._most_a_query = 4 * k + 64  # Unusually many candidates for one query.
        nothing = np.empty(0, np.intp)
        self._found: list[tuple[Ints, Ints, Floats]] = [
            (nothing, nothing, nothing.astype(np.float32))
        ]
        self._held = self._fresh = 0
        # At this many candidates it is time to see whether the block has too many.
        self._most = min(MAX_CANDIDATES, self._most_a_query * len(prepared))
        self._set_cutoff()

    def _set_cutoff(self) -> None:
        # Rounding is monotonic, so an estimate within the limit is within the rounded limit.
        with np.errstate(over="ignore"):
            self.cutoff: Floats = np.append(self.limit, np.nan).astype(self.screen.dtype)

    def _lower(self, queries: Ints | slice, kth_estimate: Floats) -> None:
        self.lower_to(self.screen.likely_limit(self.prepared.slack[queries], kth_estimate), queries)

    def lower_to(self, limit: Floats, queries: Ints | slice = slice(None)) -> None:
        self.limit[queries] = np.minimum(self.limit[queries], limit)
        self._set_cutoff()

    def _set_first_limits(self, queries: Ints, estimates: Floats) -> None:
        """Take first limits from the estimates of some distinct rows, (n_queries, n_rows)."""
        if 0 < self.k <= estimates.shape[1]:
            self._lower(queries, np.partition(estimates, self.k - 1, axis=1)[:, self.k - 1])

    def add_tiles(
        self, tiles: Floats, starts: Ints, queries: Ints, is_first: bool, group: int = 8
    ) -> None:
        """Add estimates (n_tiles, n_rows, n_queries), of the rows from each tile's start against
        its queries. A query may be NO_QUERY, to fill a tile. The first tiles also set the limits.

        Comparing each estimate with its limit would cost as much as computing it. So only each
        group of rows' minimum is compared, and a group is looked into only if that is within.
        """
        n_tiles, n_rows, n_queries = tiles.shape
        group = math.gcd(n_rows, group)
        while is_first and group > 1 and n_rows // group < 4 * self.k:
            group //= 2
        n_groups = n_rows // group
        minima = np.minimum.reduce(tiles.reshape(n_tiles, group, -1), axis=1)
        minima = minima.reshape(n_tiles, n_groups, n_queries)
        if is_first:
            real = queries != NO_QUERY
            self._set_first_limits(queries[real], minima.transpose(0, 2, 1)[real])
        near = (minima <= self.cutoff.take(queries)[:, None]).ravel().nonzero()[0]
        for part in slices(len(near), MAX_CANDIDATES // (4 * group)):
            lead = near[part] // n_queries
            tile, slot = lead // n_groups, near[part] - lead * n_queries
            query = queries.take(tile * n_queries + slot)
            first = near[part] + tile * ((n_rows - n_groups) * n_queries)
            estimates = tiles.take(
                first + np.arange(0, n_rows * n_queries, minima[0].size)[:, None]
            )
            kept = (estimates <= self.cutoff.take(query)).ravel().nonzero()[0]
            member = kept // len(query)
            opened = kept - member * len(query)
            position = (starts.take(tile) + lead - tile * n_groups).take(opened) + member * n_groups
            self._add(query.take(opened), position, estimates.take(kept), is_first)

    def add_runs(self, estimates: Floats, starts: Ints, queries: Ints, is_first: bool) -> None:
        """Add the estimates (n, size) of each query against the rows from its own start."""
        size = estimates.shape[1]
        if is_first:
            self._set_first_limits(queries, estimates)
        kept = (estimates <= self.cutoff.take(queries)[:, None]).ravel().nonzero()[0]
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
        """Add all that a scan of just these queries has found, and its limits."""
        other.tighten()
        query, position, estimate = other._found[0]
        self.lower_to(other.limit, queries)
        self._found.append((queries.take(query), position, estimate))

    def _add(self, query: Ints, position: Ints, estimate: Floats, is_first: bool) -> None:
        self._found.append((query, position, estimate))
        self._held += len(query)
        self._fresh += 0 if is_first else len(query)
        if (
            self._fresh > 2 * (self.k or self._most_a_query) * len(self.prepared)
            or self._held > self._most
        ):
            self.tighten()

    def tighten(self) -> None:
        """Lower the limits to what the rows found so far allow, and drop the rows beyond."""
        query, position, estimate = map(np.concatenate, zip(*self._found))
        if self.k and self._fresh:
            self._lower(slice(None), _kth_estimates(len(self.prepared), query, estimate, self.k))
            kept = (estimate <= self.cutoff.take(query)).nonzero()[0]
            query, position, estimate = query.take(kept), position.take(kept), estimate.take(kept)
        self._found, self._held, self._fresh = [(query, position, estimate)], len(query), 0
        if self.screen.has_finer_form and self._held > min(
            MAX_CANDIDATES, self._most_a_query * len(self.prepared) // 2
        ):
            counts = np.bincount(query, minlength=len(self.prepared))
            # In many dimensions all distances are alike, so even a small slack admits many rows.
            too_coarse = self.prepared.slack * 8 * math.sqrt(self.screen.n_dimensions) > self.limit
            if counts[too_coarse & (counts > self._most_a_query)].sum() > self._held / 4:
                raise NeedsFinerScreen(too_coarse)
        if self._held > MAX_CANDIDATES and len(self.prepared) > 1:
            raise TooManyCandidates
        self._most = max(self._most, 3 * self._held // 2)

    def by_query(self) -> tuple[Ints, Ints, Floats]:
        """(query, position, estimate), each query's together and roughly the lowest first."""
        self.tighten()
        query, position, estimate = self._found[0]
        coarse = np.maximum(estimate, 0, dtype=np.float32).view(np.int32) >> 12
        order = stable_order(query << 19 | coarse)
        return query.take(order), position.take(order), estimate.take(order)

    def pairs(self) -> tuple[Ints, Ints]:
        """The candidates, as (query, distinct row)."""
        self.tighten()
        query, position, _ = self._found[0]
        row = self.screen.order.take(position)
        real = row >= 0
        return (query, row) if real.all() else (query[real], row[real])


def _kth_estimates(n_queries: int, query: Ints, estimate: Floats, k: int) -> Floats:
    """Each query's k-th lowest estimate, to ten digits; infinite if it has fewer."""
    keys = np.maximum(estimate, 0, dtype=np.float64).view(np.uint64) >> np.uint64(16)
    keys |= query.view(np.uint64) << np.uint64(48)
    keys.sort()
    counts = np.bincount(query, minlength=n_queries)
    kth = keys.take(offsets_of(counts)[:-1] + (k - 1), mode="clip") << np.uint64(16)
    return np.asarray(np.where(counts >= k, kth.view(np.float64), np.inf))
