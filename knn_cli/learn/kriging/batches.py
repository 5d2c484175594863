"""Choosing the rows of each training step: some to score, and some to predict them from."""

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.learn.dependence import Dependence
from knn_cli.learn.sampling import permutation
from knn_cli.plain_data import plain_data

# A batch has `_N_NEAR` rows around a random row, of which the nearest `_N_SCORED` are scored, and
# `_N_ANYWHERE` rows drawn from the whole table.
_N_NEAR, _N_SCORED, _N_ANYWHERE = 192, 153, 64
# Where rows have times or groups, a batch scores `_N_HELD_OUT` held-out rows. It predicts them from
# other rows, some near them and some drawn from anywhere.
_N_HELD_OUT, _N_NEAR_HELD_OUT, _N_ANYWHERE_HELD_OUT = 64, 160, 32


@plain_data
class Batch:
    rows: Ints
    n_scored: int  # The first rows are the scored ones.
    # If this is set, the scored rows are predicted from the unscored rows alone. Otherwise each is
    # predicted from all the other rows of the batch.
    is_held_out: bool = False


def next_batch(places: Floats, dependence: Dependence, seed: int) -> Batch:
    """Return one step's rows. `places` are all the rows' current places in kriging space."""
    shuffled = permutation(len(places), seed)
    if (split := dependence.random_split(len(places), seed)) is not None:
        scored, known = (shuffled[side.take(shuffled)] for side in split)
        anywhere, others = np.split(known, [_N_ANYWHERE_HELD_OUT])
        near = _nearest(places, scored[0], others, _N_NEAR_HELD_OUT)
        scored = _nearest(places, scored[0], scored, _N_HELD_OUT)
        return Batch(np.concatenate([scored, near, anywhere]), len(scored), is_held_out=True)
    if len(places) <= _N_NEAR + _N_ANYWHERE:
        return Batch(np.arange(len(places)), len(places))
    anywhere, others = np.split(shuffled, [_N_ANYWHERE])
    near = _nearest(places, shuffled[-1], np.sort(others), _N_NEAR)
    return Batch(np.concatenate([near, anywhere]), _N_SCORED)


def _nearest(places: Floats, center: int, rows: Ints, count: int) -> Ints:
    """Return the `count` of `rows` that are nearest to the row `center`, nearest first."""
    offsets = places - places[center]
    squares = np.einsum("ij,ij->i", offsets, offsets).take(rows)
    if len(rows) > count:
        is_near = squares <= np.partition(squares, count)[count]
        rows, squares = rows[is_near], squares[is_near]
    nearest: Ints = rows.take(squares.argsort(kind="stable")[:count])
    return nearest
