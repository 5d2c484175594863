"""The basis functions of a row's values, from which its place in kriging space is made.

A number gets ramps. Each rises from 0 to 1 between two knots and is flat elsewhere, so a weighted
sum of them is a piecewise linear curve. A category gets a 0/1 indicator for each of its values.
"""

from collections.abc import Sequence
from itertools import compress
from typing import Literal, Self

import numpy as np

from knn_cli.arrays import Floats, Ints, changes
from knn_cli.plain_data import plain_data

# At most this many of a category's values get an indicator.
MAX_VALUES = 32
# In a category with more values than that, a value needs this many rows to get an indicator.
_MIN_ROWS = 10
# A 0/1 column is used only if it has at least this many 0s and this many 1s.
_MIN_FLAGGED = 5
_MAX_RAMPS = 10
# A prediction's time grows with the total number of ramps, so a wide table gets fewer for each
# number, to keep the total near this.
_RAMPS_IN_ALL = 500
# In a table of at least `_MANY_ROWS`, a number with up to `_FEW_VALUES` has a knot at each value.
_MANY_ROWS, _FEW_VALUES = 2000, 25
# Indicators start with this coefficient, √½, which puts rows that differ in a category 1 apart.
_ONE_HOT = 0.707

RAMP, MATCH, LINEAR = range(3)
# A "number" gets ramps, and a "category" an indicator for each value. "flags" are 0/1 columns. A
# "block" is columns that enter linearly and share one scale, such as those of a vector.
TermKind = Literal["number", "category", "flags", "block"]


@plain_data
class Term:
    """Some columns of the matrix of values, which share one learned weight."""

    kind: TermKind
    columns: Sequence[int]
    feature: int  # The feature that the columns come from.


@plain_data
class Basis:
    """The basis functions. Each array has one entry for each function.

    The functions of one term are adjacent, and so are those of one dimension of kriging space.
    """

    shape: Ints  # RAMP, MATCH or LINEAR.
    column: Ints
    low: Floats  # Where a ramp starts, or the value to match.
    width: Floats

    def __call__(self, values: Floats) -> Floats:
        """Return every function's value for every row, as (n_rows, n_functions)."""
        result: Floats = (values.take(self.column, axis=1) - self.low) / self.width
        is_ramp, is_match = self.shape == RAMP, self.shape == MATCH
        result.clip(np.where(is_ramp, 0, -1e6), np.where(is_ramp, 1, 1e6), out=result)
        result[:, is_match] = result[:, is_match] == 0
        return result


@plain_data
class Design:
    """A basis, and how its functions add up to a place in kriging space before any training.

    Each array has one entry for each function.
    """

    basis: Basis
    coefficient: Floats
    dimension: Ints  # The ramps of a number share a dimension. Any other function has its own.
    term: Ints  # The terms are numbered afresh, leaving out those that turned out constant.
    feature: Ints

    @classmethod
    def of(cls, values: Floats, terms: Sequence[Term]) -> Self:
        n_numbers = sum(term.kind == "number" for term in terms)
        n_ramps = min(max(_RAMPS_IN_ALL // max(n_numbers, 1), 1), _MAX_RAMPS)
        rows: list[tuple[float, ...]] = []
        for term_code, term in enumerate(terms):
            for place, function in enumerate(_functions(values, term, n_ramps)):
                shape, column, low, width, coefficient = function
                starts_dimension = shape != RAMP or place == 0
                rows.append(
                    (
                        shape,
                        column,
                        low,
                        width,
                        coefficient,
                        starts_dimension,
                        term_code,
                        term.feature,
                    )
                )
        if not rows:  # Nothing varies, so a coefficient of 0 puts all the rows at one place.
            rows.append((LINEAR, 0, 0, 1, 0, True, 0, 0))
        table = np.array(rows, float).T
        shapes, columns, _, _, _, starts, term_codes, features = table.astype(np.intp)
        return cls(
            Basis(shapes, columns, low=table[2], width=table[3]),
            coefficient=table[4],
            dimension=starts.cumsum() - 1,
            term=changes(term_codes).cumsum() - 1,
            feature=features,
        )


def _functions(values: Floats, term: Term, n_ramps: int) -> list[tuple[float, ...]]:
    """Return (shape, column, low, width, coefficient) for each of the term's basis functions."""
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
        rises = _rises(distinct, counts, knots)
        return [
            (RAMP, first, low, width, rise)
            for low, width, rise in zip(knots, np.diff(knots), rises)
        ]
    if len(distinct) > MAX_VALUES:
        commonest = np.argsort(-counts, kind="stable")[:MAX_VALUES]
        distinct = distinct[np.sort(commonest[counts[commonest] >= _MIN_ROWS])]
    return [(MATCH, first, value, 1, _ONE_HOT) for value in distinct.tolist()]


def _knots(distinct: Floats, counts: Ints, n_ramps: int) -> Floats:
    """Return the values at which a number's ramps start and end.

    A number with few values has a knot at each. Otherwise the knots are quantiles, with each
    distinct value weighted by the square root of its count, so a common value cannot take them all.
    """
    has_room = n_ramps == _MAX_RAMPS and counts.sum() >= _MANY_ROWS
    if len(distinct) <= (_FEW_VALUES if has_room else n_ramps + 1):
        return distinct
    mass = np.sqrt(counts).cumsum()
    inner = distinct.take(mass.searchsorted(np.arange(1, n_ramps) / n_ramps * mass[-1]))
    knots: Floats = np.concatenate([distinct[:1], inner, distinct[-1:]])
    return knots[changes(knots)]


def _rises(distinct: Floats, counts: Ints, knots: Floats) -> Floats:
    """Return each ramp's starting coefficient: how much the `bent` curve rises along it."""
    curve = bent(distinct, counts)
    rises: Floats = np.maximum(np.diff(curve.take(distinct.searchsorted(knots))), 0.01)
    return rises


def bent(distinct: Floats, counts: Ints) -> Floats:
    """Return, for each sorted value, the mean of its standardised rank and its z-score.

    The z-score is softly limited to ±3.
    """

    def standardized(values: Floats) -> Floats:
        centered: Floats = values - np.average(values, weights=counts)
        return centered / float(np.sqrt(np.average(centered**2, weights=counts)))

    scores, ranks = standardized(distinct), standardized(counts.cumsum() - counts / 2)
    curve: Floats = (scores / np.sqrt(1 + scores**2 / 9) + ranks) / 2
    return curve
