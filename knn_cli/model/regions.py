"""What a model of two numbers predicts all over their plane."""

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.features.encodings.number import Number
from knn_cli.model.model import Model
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Column
from knn_cli.table.table import Table

_GRID = 240


@plain_data
class Regions:
    k: int
    xs: Floats
    ys: Floats
    predicted: Floats  # (len(ys), len(xs))
    queries: Floats  # (n, 2)
    links: Floats  # (n_links, 2, 2): from a query to each of its neighbours


def regions_of(model: Model, x: str, y: str, queries: Table | None) -> Regions:
    encodings = {
        f.name: f.encoding for f in model.encoder.features if isinstance(f.encoding, Number)
    }

    def places(table: Table) -> Floats:
        """Where the model puts each row: a missing number is at the median."""
        fills = {name: encodings[name].fill if name in encodings else 0 for name in (x, y)}
        return np.column_stack([table[name].filled(fill) for name, fill in fills.items()])

    rows, asked, links = places(model.dataset.table), np.empty((0, 2)), np.empty((0, 2, 2))
    if queries is not None:
        asked, index = places(queries), model.index
        query, row = index.collect(
            model.encode(queries).rows, model.spec.k, lambda found, _: (found.query, found.row)
        )
        links = np.stack([asked[query], rows[index.copies.first.take(row)]], axis=1)
    limits = (model.schema.features[name].limit for name in (x, y))
    xs, ys = map(_axis, np.vstack([asked, rows]).T, limits)
    grid = {x: Column(x, np.tile(xs, _GRID)), y: Column(y, ys.repeat(_GRID))}
    encoded = model.encode(Table("the plot", grid, np.zeros(_GRID**2, int)))
    (answers,) = model.answer(encoded, [model.rule], "answer")
    return Regions(model.spec.k, xs, ys, answers.value.reshape(_GRID, _GRID), asked, links)


def _axis(values: Floats, limit: float) -> Floats:
    margin = np.ptp(values) / 20 or 1
    axis: Floats = np.linspace(values.min() - margin, values.max() + margin, _GRID)
    return axis.clip(-limit, limit)
