"""Basis functions of a row's values: ramps for a number, and 0/1 for a category's values."""

from collections.abc import Sequence
from itertools import compress
from typing import Literal, Self

import numpy as np

from knn_cli.arrays import Floats, Ints, changes
from knn_cli.plain_data import plain_data

MAX_VALUES = 32
# Among more values than that, one needs this many rows to get a function of its own.
_MIN_ROWS = 10
# A 0/1 column needs this many rows of each.
_MIN_FLAGGED = 5
_MAX_RAMPS = 10
# A wide table gets fewer ramps a number, since a prediction's time grows with their total.
_RAMPS_IN_ALL = 500
# In a table of this many rows, a number with up to this many values has a knot at each.
_MANY_ROWS, _FEW_VALUES = 2000, 25
# With this coordinate for each value, two rows that differ in a category are 1 apart.
_ONE_HOT = 0.707

RAMP, MATCH, LINEAR = range(3)
TermKind = Literal["number", "category", "flags", "block"]


@plain_data
class Term:
    """Columns of the values that share one weight."""

    kind: TermKind
    columns: Sequence[int]
    feature: int  # The one that they come from.


@plain_data
class Basis:
    """Each array has one entry a function. A term's functions lie together, as do a dimension's."""

    shape: Ints  # RAMP, MATCH or LINEAR.
    column: Ints
    low: Floats  # Where a ramp starts, or the value to match.
    width: Floats

    def __call__(self, values: Floats) -> Floats:
        """(n_rows, n_functions)."""
        moved: Floats = (values.take(self.column, axis=1) - self.low) / self.width
        is_ramp, is_match = self.shape == RAMP, self.shape == MATCH
        moved.clip(np.where(is_ramp, 0, -1e6), np.where(is_ramp, 1, 1e6), out=moved)
        moved[:, is_match] = moved[:, is_match] == 0
        return moved


@plain_data
class Design:
    """A basis, and how its functions start out adding up to coordinates."""

    basis: Basis
    coefficient: Floats
    dimension: Ints
    term: Ints  # Numbered without the terms that turned out constant.
    feature: Ints

    @classmethod
    def of(cls, values: Floats, terms: Sequence[Term]) -> Self:
        n_numbers = sum(term.kind == "number" for term in terms)
        n_ramps = min(max(_RAMPS_IN_ALL // max(n_numbers, 1), 1), _MAX_RAMPS)
        rows: list[tuple[float, ...]] = []
        for number, term in enumerate(terms):
            for shape, column, low, width, coefficient in _functions(values, term, n_ramps):
                is_new = shape != RAMP or not rows or rows[-1][6] != number
                rows.append((shape, column, low, width, coefficient, is_new, number, term.feature))
        if not rows:  # Nothing varies, so all rows are at one place.
            rows.append((LINEAR, 0, 0, 1, 0, True, 0, 0))
        table = np.array(rows, float).T
        shapes, columns, _, _, _, are_new, numbers, features = table.astype(np.intp)
        basis = Basis(shapes, columns, table[2], table[3])
        return cls(basis, table[4], are_new.cumsum() - 1, changes(numbers).cumsum() - 1, features)


def _functions(values: Floats, term: Term, n_ramps: int) -> list[tuple[float, ...]]:
    """(shape, column, low, width, coefficient) of each."""
    first, cells = term.columns[0], values[:, term.columns[0]]
    if term.kind == "block":
        spread = float(np.sqrt(values[:, term.columns].var(axis=0).sum()))
        return [(LINEAR, column, 0, spread, 1) for column in term.columns if spread > 1e-9]
    if term.kind == "flags":
        counts = values[:, term.columns].sum(axis=0)
        varies = np.minimum(counts, len(values) - counts) >= _MIN_FLAGGED
        return [
            (MATCH, column, 1, 1, len(counts) ** -0.5) for column in compress(term.columns, varies)
        ]
    distinct, counts = np.unique(cells, return_counts=True)
    if len(distinct) < 2:
        return []
    if term.kind == "number":
        knots = _knots(distinct, counts, n_ramps)
        slopes = _slopes(distinct, counts, knots)
        return [(RAMP, first, *each) for each in zip(knots, np.diff(knots), slopes)]
    if len(distinct) > MAX_VALUES:
        commonest = np.argsort(-counts, kind="stable")[:MAX_VALUES]
        distinct = distinct[np.sort(commonest[counts[commonest] >= _MIN_ROWS])]
    return [(MATCH, first, value, 1, _ONE_HOT) for value in distinct.tolist()]


def _knots(distinct: Floats, counts: Ints, n_ramps: int) -> Floats:
    """Quantiles of the distinct values, in which a common value counts for its root."""
    has_room = n_ramps == _MAX_RAMPS and counts.sum() >= _MANY_ROWS
    if len(distinct) <= (_FEW_VALUES if has_room else n_ramps + 1):
        return distinct
    mass = np.sqrt(counts).cumsum()
    inner = distinct.take(mass.searchsorted(np.arange(1, n_ramps) / n_ramps * mass[-1]))
    knots: Floats = np.concatenate([distinct[:1], inner, distinct[-1:]])
    return knots[changes(knots)]


def _slopes(distinct: Floats, counts: Ints, knots: Floats) -> Floats:
    """The rise along each ramp of a curve halfway between the tamed z-score and the rank."""

    def standardised(values: Floats) -> Floats:
        centred: Floats = values - np.average(values, weights=counts)
        return centred / float(np.sqrt(np.average(centred**2, weights=counts)))

    scores, ranks = standardised(distinct), standardised(counts.cumsum() - counts / 2)
    curve = (scores / np.sqrt(1 + scores**2 / 9) + ranks) / 2
    slopes: Floats = np.maximum(np.diff(curve.take(distinct.searchsorted(knots))), 0.01)
    return slopes
