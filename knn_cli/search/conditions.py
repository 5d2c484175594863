"""Conditions on a pair of a query and a row, which say whether the row may be a neighbour.

Every row has a number for each condition, and a query *admits* the rows whose numbers lie in its
*window*, which is an interval for each condition. "The same site" is an interval of no width around
the site's number. "Within 1 km" takes three numbers, for a point on a unit sphere, and cuts the
window down to a ball. A gap is NaN, so a row with one lies in no window, and a query with one
admits nothing.
"""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from knn_cli.arrays import TOLERANCE, Bools, Floats, Ints, spaced
from knn_cli.plain_data import plain_data

# A window is widened by this many units in the last place. Otherwise rounding would decide whether
# 0.3 is within 0.2 of 0.1.
_ROUNDING = 3
# A point on the unit sphere is misplaced by less than this, which is a few nanometres on the Earth.
_SPHERE_ROUNDING = 2.0**-50
_SAMPLED_ROWS = 256
# `locations` keeps every number within this many windows of the middle, to fit it in float32.
_FARTHEST = 2.0**30


@plain_data
class Conditions:
    """The rule by which a query's own numbers give its window."""

    reach: Floats  # (n_conditions,) how far a row's number may be from the query's; may be infinite
    is_before: Bools  # (n_conditions,) whether the row's number must also be below the query's
    has_place: bool = False  # Whether the last three numbers are a point on the unit sphere.

    def windows(self, values: Floats) -> Windows:
        """Return the windows of the queries whose numbers are `values`: (n, n_conditions)."""
        own, reach = np.ascontiguousarray(values.T), self.reach[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            rounding = _ROUNDING * np.spacing(np.abs(own) + reach)
            margin = reach + np.where(np.isfinite(rounding) & (reach > 0), rounding, 0)
            squared_radius = None
            if self.has_place:
                radius = float(self.reach[-1]) * (1 + TOLERANCE) + _SPHERE_ROUNDING
                margin[-3:], squared_radius = radius + _SPHERE_ROUNDING, radius**2
            high = np.where(self.is_before[:, None], np.nextafter(own, -np.inf), own + margin)
            return Windows(own, own - margin, high, squared_radius)

    def share_admitted(self, values: Floats) -> float:
        """Estimate the share of these rows that a query like one of them admits."""
        sample = values.take(spaced(len(values), _SAMPLED_ROWS), axis=0)
        # The rows are sampled apart from the queries, or each query would find at least itself.
        rows = values.take(spaced(len(values), 3 * _SAMPLED_ROWS + 1) - 1, axis=0)
        return float(self.windows(sample).admit(rows.T[:, :, None], np.arange(len(sample))).mean())


@plain_data
class Windows:
    """The windows of some queries. Each array is (n_conditions, n_queries)."""

    own: Floats  # The queries' own numbers.
    low: Floats
    high: Floats  # Both ends belong to the window.
    squared_radius: float | None  # The ball around the last three numbers, if they are a place.

    def take(self, queries: Ints) -> Self:
        own, low, high = (each.take(queries, axis=1) for each in (self.own, self.low, self.high))
        return type(self)(own, low, high, self.squared_radius)

    def around_all(self) -> Self:
        """Return one window that covers all of these, and that serves only for `overlap`."""
        low, high = np.fmin.reduce(self.low, axis=1), np.fmax.reduce(self.high, axis=1)
        return type(self)(low[:, None], low[:, None], high[:, None], None)

    def admit(self, rows: Floats, query: Ints) -> Bools:
        """Return whether each query admits each row.

        `rows` holds an array of the rows' numbers for each condition, which must broadcast against
        the indices in `query`.
        """
        admitted = self.in_intervals(rows, query)
        if self.squared_radius is not None:
            squares = np.zeros(admitted.shape)
            for values, own in zip(rows[-3:], self.own[-3:]):
                squares += np.square(values - own.take(query))
            admitted &= squares <= self.squared_radius
        return admitted

    def in_intervals(self, rows: Floats, query: Ints) -> Bools:
        """Do as `admit` does, but ignore the place if there is one."""
        n_intervals = len(rows) if self.squared_radius is None else len(rows) - 3
        admitted = np.ones(np.broadcast_shapes(rows.shape[1:], query.shape), bool)
        for values, low, high, has_low in zip(
            rows[:n_intervals], self.low, self.high, self._has_low
        ):
            if has_low:
                admitted &= values >= low.take(query)
            admitted &= values <= high.take(query)
        return admitted

    @cached_property
    def _has_low(self) -> Bools:
        return np.asarray((self.low > -np.inf).any(axis=1))

    def overlap(self, lowest: Floats, highest: Floats, query: Ints) -> Bools:
        """Return whether each query might admit a row whose numbers lie between these extremes."""
        overlaps = np.ones(np.broadcast_shapes(lowest.shape[1:], query.shape), bool)
        for condition, (low, high) in enumerate(zip(self.low, self.high)):
            overlaps &= highest[condition] >= low.take(query)
            overlaps &= lowest[condition] <= high.take(query)
        return overlaps


@plain_data
class ConditionRows:
    """The conditions, with the training rows' numbers for them."""

    rule: Conditions
    values: Floats  # (n_rows, n_conditions)

    @cached_property
    def share_admitted(self) -> float:
        return self.rule.share_admitted(self.values)

    @property
    def n_admitted(self) -> int:
        """About how many rows a query admits."""
        return round(self.share_admitted * len(self.values))

    def take(self, rows: Ints) -> Self:
        return type(self)(self.rule, self.values.take(rows, axis=0))

    def admit(self, query: Ints, row: Ints) -> Bools:
        """Return whether each pair's first row, taken as a query, admits its second."""
        windows = self.rule.windows(self.values.take(query, axis=0))
        return windows.admit(self.values.take(row, axis=0).T, np.arange(len(query)))

    def at(self, rows: Ints) -> Floats:
        """Return these rows' numbers as (n_conditions, n), with gaps for −1, which is padding."""
        values = np.ascontiguousarray(self.values.take(rows, axis=0).T)
        values[:, rows < 0] = np.nan
        return values

    @cached_property
    def _middle_and_width(self) -> tuple[Floats, Floats]:
        """Return each condition's typical number, and the width of a window in it."""
        sample = self.values.take(spaced(len(self.values), _SAMPLED_ROWS), axis=0)
        middles, spans = np.zeros((2, sample.shape[1]))
        for condition, values in enumerate(sample.T):
            if len(ordered := np.sort(values[~np.isnan(values)]).clip(-1e150, 1e150)):
                n_outer = len(ordered) // 20  # These may be outliers.
                middles[condition] = ordered[len(ordered) // 2]
                spans[condition] = ordered[-1 - n_outer] - ordered[n_outer] or np.ptp(ordered)
        reach, spans = self.rule.reach, np.where(spans > 0, spans, 1)
        width = np.where(self.rule.is_before, reach, 2 * reach)
        # A window of no width still needs a unit, and an endless one must cover all the rows.
        return middles, np.clip(width, spans / (16 * len(self.values)), 4 * spans)

    def locations(self, windows: Windows | None = None) -> Floats:
        """Return where a tree should place the rows, or else these windows: (n, n_conditions).

        A window is about 1 wide in every direction, and gaps lie far out. Only the speed depends
        on this.
        """
        middle, width = self._middle_and_width
        values = self.values
        if windows is not None:
            is_past = self.rule.is_before & np.isfinite(self.rule.reach)
            values = windows.own.T - np.where(is_past, self.rule.reach / 2, 0)
        with np.errstate(over="ignore"):
            scaled = ((values - middle) / width).clip(-_FARTHEST, _FARTHEST)
        return np.where(np.isnan(scaled), _FARTHEST, scaled).astype(np.float32)


@plain_data
class Filter:
    """Says which of a screen's rows each query of a block admits."""

    rows: Floats  # (n_conditions, n_positions) the rows' numbers, in the screen's order
    windows: Windows

    def of_queries(self, queries: Ints) -> Self:
        return type(self)(self.rows, self.windows.take(queries))

    def pairs(self, query: Ints, position: Ints) -> Bools:
        return self.windows.admit(self.rows.take(position, axis=1), query)

    def tiles(self, starts: Ints, size: int, queries: Ints) -> Bools:
        """Return a mask for tiles as `Candidates.add_tiles` has them: (n_tiles, size, width).

        It marks every admitted pair, and perhaps a few that are just too far apart.
        """
        windows, runs = self.windows, np.empty((len(self.rows), len(starts), size))
        for run, values in zip(runs, sliding_window_view(self.rows, size, axis=1)):
            run[:] = values[starts]
        if queries.shape[1] == 1:  # So many tiny matrix products would be slow.
            return windows.admit(runs[..., None], queries[:, None])
        mask = windows.in_intervals(runs[..., None], queries[:, None])
        if windows.squared_radius is not None:
            # On the unit sphere the squared distance is 2 − 2 cos, and a product gives the cosines.
            places, own = runs[-3:].transpose(1, 2, 0), windows.own[-3:].take(queries, axis=1)
            cosines = places @ own.swapaxes(0, 1)
            mask &= cosines >= 1 - windows.squared_radius / 2 - 4 * _SPHERE_ROUNDING
        return mask


def extremes_of_runs(rows: Floats, size: int) -> tuple[Floats, Floats]:
    """Return the lowest and the highest numbers in each run of `size` rows, ignoring gaps.

    `rows` is (n_conditions, n_rows), and the results are (n_conditions, n_runs).
    """
    starts = np.arange(0, rows.shape[1], size)
    return np.fmin.reduceat(rows, starts, axis=1), np.fmax.reduceat(rows, starts, axis=1)
