"""Predicting over a grid of two numeric features, to plot a model's decision regions."""

import numpy as np

from knn_cli.arrays import Array, Floats
from knn_cli.features.encodings.number import Number
from knn_cli.model.model import Model
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Column
from knn_cli.table.table import Table

_GRID = 240  # The number of grid points along each axis.


@plain_data
class Regions:
    k: int
    xs: Floats  # The grid's positions along each axis.
    ys: Floats
    predicted: Array  # The class code or number at each grid point, as (len(ys), len(xs)).
    queries: Floats  # Each query's x and y, as (n_queries, 2).
    links: Floats  # The ends of a line from each query to each neighbour, as (n_links, 2, 2).


def regions_of(model: Model, x: str, y: str, queries: Table | None) -> Regions:
    """Return the predictions on a grid of `x` and `y` that spans the training rows and queries."""
    encodings = {
        f.name: f.encoding for f in model.encoder.features if isinstance(f.encoding, Number)
    }

    def positions(table: Table) -> Floats:
        """Return each row's x and y. A gap is at the median, where the model puts it."""
        fills = {name: encodings[name].fill if name in encodings else 0 for name in (x, y)}
        return np.column_stack([table[name].filled(fill) for name, fill in fills.items()])

    training_xy = positions(model.dataset.table)
    query_xy: Floats = np.empty((0, 2))
    links: Floats = np.empty((0, 2, 2))
    if queries is not None:
        query_xy, index = positions(queries), model.index
        query, row = index.collect(
            model.encode(queries).rows,
            model.spec.k,
            lambda neighbors, _: (neighbors.query, neighbors.row),
        )
        links = np.stack([query_xy[query], training_xy[index.copies.first.take(row)]], axis=1)
    limits = (model.schema.features[name].limit for name in (x, y))
    xs, ys = map(_axis, np.vstack([query_xy, training_xy]).T, limits)
    grid = {x: Column(x, np.tile(xs, _GRID)), y: Column(y, ys.repeat(_GRID))}
    encoded = model.encode(Table("the plot", grid, np.zeros(_GRID**2, int)))
    (answers,) = model.answer(encoded, [model.rule], "answer")
    predicted = answers.value.reshape(_GRID, _GRID)
    return Regions(k=model.spec.k, xs=xs, ys=ys, predicted=predicted, queries=query_xy, links=links)


def _axis(values: Floats, limit: float) -> Floats:
    """Return evenly spaced positions that span the values with a margin, clipped to ±`limit`."""
    margin = np.ptp(values) / 20 or 1
    axis: Floats = np.linspace(values.min() - margin, values.max() + margin, _GRID)
    return axis.clip(-limit, limit)
