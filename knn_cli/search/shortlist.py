"""The candidates of a block of queries, gathered while an algorithm scans."""

import math
from typing import Any

import numpy as np

from knn_cli.arrays import Floats, Ints, offsets_of, slices
from knn_cli.search.metric import Probe, Screen

# Candidates held for one block of queries. It bounds memory however many rows tie.
BUDGET = 1 << 19
# Queries in one block; each one's number must fit the 16 bits that `_kth_scores` has for it.
MOST_QUERIES = 1 << 15
# A query that pads a tile. Its cutoff is the last, a NaN, which no score is within.
NOBODY = -1


class CrowdedError(Exception):
    """The block has too many candidates, and must be searched in smaller parts."""


class BluntError(Exception):
    """The screen's rounding lets too many rows through, and a more precise one is needed."""


class Shortlist:
    """Every scanned row whose score is within its query's limit.

    Limits only fall. So when the scan ends, every row with a score within `limit` is here, and a
    query is settled if its true k-th distance needs no higher limit. With `k`, the limits follow
    the k-th best score so far; otherwise they stay as given.
    """

    def __init__(self, screen: Screen[Any], probe: Probe, k: int, limit: Floats | None) -> None:
        self.screen, self.probe = screen, probe
        self.k = k if limit is None else 0
        self.limit = np.full(len(probe), np.inf) if limit is None else limit
        self._usual = 4 * k + 64  # More candidates than this for one query is a crowd.
        self._found: list[tuple[Ints, Ints, Floats]] = []
        self._held = self._fresh = 0
        # At this many candidates it is time to see whether the block is crowded.
        self._most = min(BUDGET, self._usual * len(probe))
        self._set_cutoff()

    def _set_cutoff(self) -> None:
        # Rounding is monotonic, so a score within the limit is within the rounded limit.
        with np.errstate(over="ignore"):
            self.cutoff: Floats = np.append(self.limit, np.nan).astype(self.screen.dtype)

    def _lower(self, queries: Ints | slice, kth_score: Floats) -> None:
        likely = self.screen.likely_limit(self.probe.slack[queries], kth_score)
        self.limit[queries] = np.minimum(self.limit[queries], likely)
        self._set_cutoff()

    def _seed(self, queries: Ints, scores: Floats) -> None:
        """Take first limits from the scores of some distinct rows, (n_queries, n_rows)."""
        if 0 < self.k <= scores.shape[1]:
            self._lower(queries, np.partition(scores, self.k - 1, axis=1)[:, self.k - 1])

    def add_tiles(
        self, tiles: Floats, starts: Ints, queries: Ints, seed: bool, group: int = 8
    ) -> None:
        """Add scores (n_tiles, n_rows, n_queries), of the rows from each tile's start against its
        queries. A query may be NOBODY, to fill a tile. With `seed`, the tiles set first limits.

        Looking at every score would cost as much as computing it. The minimum of a group of rows
        is far cheaper, and only groups whose minimum is within the limit are opened.
        """
        n_tiles, n_rows, n_queries = tiles.shape
        group = math.gcd(n_rows, group)
        while seed and group > 1 and n_rows // group < 4 * self.k:
            group //= 2
        n_groups = n_rows // group
        minima = np.minimum.reduce(tiles.reshape(n_tiles, group, -1), axis=1)
        minima = minima.reshape(n_tiles, n_groups, n_queries)
        if seed:
            real = queries != NOBODY
            self._seed(queries[real], minima.transpose(0, 2, 1)[real])
        near = (minima <= self.cutoff.take(queries)[:, None]).ravel().nonzero()[0]
        for part in slices(len(near), BUDGET // (4 * group)):
            lead = near[part] // n_queries
            tile, lane = lead // n_groups, near[part] - lead * n_queries
            query = queries.take(tile * n_queries + lane)
            first = near[part] + tile * ((n_rows - n_groups) * n_queries)
            scores = tiles.take(first + np.arange(0, n_rows * n_queries, minima[0].size)[:, None])
            kept = (scores <= self.cutoff.take(query)).ravel().nonzero()[0]
            member = kept // len(query)
            opened = kept - member * len(query)
            position = (starts.take(tile) + lead - tile * n_groups).take(opened) + member * n_groups
            self._add(query.take(opened), position, scores.take(kept), seed)

    def add_runs(self, scores: Floats, starts: Ints, queries: Ints, seed: bool) -> None:
        """Add the scores (n, size) of each query against the rows from its own start."""
        size = scores.shape[1]
        if seed:
            self._seed(queries, scores)
        kept = (scores <= self.cutoff.take(queries)[:, None]).ravel().nonzero()[0]
        run = kept // size
        self._add(
            queries.take(run), starts.take(run) + (kept - run * size), scores.take(kept), seed
        )

    def _add(self, query: Ints, position: Ints, score: Floats, seed: bool) -> None:
        self._found.append((query, position, score))
        self._held += len(query)
        self._fresh += 0 if seed else len(query)
        if self._fresh > 2 * (self.k or self._usual) * len(self.probe) or self._held > self._most:
            self.tighten()

    def tighten(self) -> None:
        """Lower the limits to what the rows found so far allow, and drop the rows beyond."""
        if not self._found:
            return
        query, position, score = map(np.concatenate, zip(*self._found))
        if self.k and self._fresh:
            self._lower(slice(None), _kth_scores(len(self.probe), query, score, self.k))
            kept = (score <= self.cutoff.take(query)).nonzero()[0]
            query, position, score = query.take(kept), position.take(kept), score.take(kept)
        self._found, self._held, self._fresh = [(query, position, score)], len(query), 0
        if self.screen.is_coarse and self._held > min(BUDGET, self._usual * len(self.probe) // 2):
            crowded = np.bincount(query, minlength=len(self.probe)) > self._usual
            # The more dimensions, the more alike all distances are, and the less slack they bear.
            blunt = self.probe.slack * 8 * math.sqrt(self.screen.n_dimensions) > self.limit
            if (crowded & blunt).mean() > 1 / 16:
                raise BluntError
        if self._held > BUDGET and len(self.probe) > 1:
            raise CrowdedError
        self._most = max(self._most, 3 * self._held // 2)

    def pairs(self) -> tuple[Ints, Ints]:
        """The candidates, as (query, distinct row)."""
        if not self._found:
            return np.empty(0, np.intp), np.empty(0, np.intp)
        self.tighten()
        query, position, _ = self._found[0]
        row = self.screen.order.take(position)
        real = row >= 0
        return (query, row) if real.all() else (query[real], row[real])


def _kth_scores(n_queries: int, query: Ints, score: Floats, k: int) -> Floats:
    """Each query's k-th lowest score, to ten digits; infinite if it has fewer."""
    keys = np.maximum(score, 0, dtype=np.float64).view(np.uint64) >> np.uint64(16)
    keys |= query.view(np.uint64) << np.uint64(48)
    keys.sort()
    counts = np.bincount(query, minlength=n_queries)
    kth = keys.take(offsets_of(counts)[:-1] + (k - 1), mode="clip") << np.uint64(16)
    return np.where(counts >= k, kth.view(np.float64), np.inf)
