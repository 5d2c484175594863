"""The candidates of a block of queries, gathered while an algorithm scans."""

import math
from typing import Any

import numpy as np

from knn_cli.arrays import Floats, Ints, offsets_of
from knn_cli.search.metric import Probe, Screen

# Candidates held for one block of queries. It bounds memory however many rows tie.
BUDGET = 1 << 19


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
        self._set_cutoff()

    def _set_cutoff(self) -> None:
        # Rounding is monotonic, so a score within the limit is within the rounded limit.
        with np.errstate(over="ignore"):
            self.cutoff: Floats = self.limit.astype(self.screen.dtype)

    def _lower(self, queries: Ints | slice, kth_score: Floats) -> None:
        likely = self.screen.likely_limit(self.probe.slack[queries], kth_score)
        self.limit[queries] = np.minimum(self.limit[queries], likely)
        self._set_cutoff()

    def seed(self, queries: Ints | slice, scores: Floats) -> None:
        """Take first limits from the scores of some distinct rows, (n_queries, n_rows)."""
        if 0 < self.k <= scores.shape[1]:
            self._lower(queries, np.partition(scores, self.k - 1, axis=1)[:, self.k - 1])

    def add_tile(self, tile: Floats, start: int, queries: Ints | None, seed: bool = False) -> None:
        """Add the scores (n_rows, n_queries) of the rows from position `start`.

        Looking at every score would cost as much as computing it. The minimum of a group of rows
        is far cheaper, and only groups whose minimum is within the limit are opened.
        """
        n_rows, n_queries = tile.shape
        group = math.gcd(n_rows, 16 if self.k < 16 else 8)
        while seed and group > 1 and n_rows // group < 4 * self.k:
            group //= 2
        groups = tile.reshape(group, -1)
        minima = np.minimum.reduce(groups).reshape(-1, n_queries)
        if seed:
            self.seed(slice(None) if queries is None else queries, minima.T.copy())
        cutoff = self.cutoff if queries is None else self.cutoff.take(queries)
        near = (minima <= cutoff).ravel().nonzero()[0]
        if not len(near):
            return
        scores = groups.take(near, axis=1)
        row = near // n_queries
        query = near - row * n_queries
        kept = (scores <= cutoff.take(query)).ravel().nonzero()[0]
        member = kept // len(near)
        opened = kept - member * len(near)
        query = query.take(opened)
        position = member * len(minima) + row.take(opened) + start
        self._add(query if queries is None else queries.take(query), position, scores.take(kept))
        if seed:
            self._fresh = 0

    def add_runs(self, scores: Floats, starts: Ints, queries: Ints) -> None:
        """Add the scores (n, size) of each query against the rows from its own start."""
        size = scores.shape[1]
        kept = (scores.ravel() <= self.cutoff.take(queries).repeat(size)).nonzero()[0]
        run = kept // size
        self._add(queries.take(run), starts.take(run) + (kept - run * size), scores.take(kept))

    def _add(self, query: Ints, position: Ints, score: Floats) -> None:
        self._found.append((query, position, score))
        self._held += len(query)
        self._fresh += len(query)
        if self._fresh > min(BUDGET, 2 * (self.k or self._usual) * len(self.probe)):
            self._tighten()

    def _tighten(self) -> None:
        query, position, score = map(np.concatenate, zip(*self._found))
        if self.k and self._fresh:
            self._lower(slice(None), _kth_scores(len(self.probe), query, score, self.k))
            kept = (score <= self.cutoff.take(query)).nonzero()[0]
            query, position, score = query.take(kept), position.take(kept), score.take(kept)
        self._found, self._held, self._fresh = [(query, position, score)], len(query), 0
        if self.screen.is_coarse and self._held > min(BUDGET, self._usual * len(self.probe) // 2):
            crowded = np.bincount(query, minlength=len(self.probe)) > self._usual
            if (crowded & (self.probe.slack > self.limit / 8)).mean() > 1 / 16:
                raise BluntError
        if self._held > BUDGET and len(self.probe) > 1:
            raise CrowdedError

    def pairs(self) -> tuple[Ints, Ints]:
        """The candidates, as (query, distinct row)."""
        if not self._found:
            return np.empty(0, np.intp), np.empty(0, np.intp)
        self._tighten()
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
