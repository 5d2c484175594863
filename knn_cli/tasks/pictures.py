"""What inspect's plots show: a scatter matrix, or two columns over the decision regions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, Ints, spaced
from knn_cli.errors import KnnError, UsageError, quoted
from knn_cli.model.model import Model, Target, TrainingLayout
from knn_cli.plain_data import plain_data
from knn_cli.search.metrics import metric_named
from knn_cli.settings import Reading, Search, Settings
from knn_cli.table import Column, Names, Table
from knn_cli.tasks.loading import Data, labelled
from knn_cli.tasks.queries import opened_queries
from knn_cli.tasks.train import train
from knn_cli.tasks.training import training_set

_MOST_COLUMNS = 6
_MOST_DOTS = 3000
_GRID = 240


@plain_data
class Scatter:
    columns: dict[str, Floats]
    target_name: str | None
    target: Floats | None
    labels: Sequence[str] | None
    notes: list[str]


@plain_data
class Regions:
    dots: Scatter
    k: int
    xs: Floats
    ys: Floats
    predicted: Floats  # (len(ys), len(xs))
    queries: Floats  # (n, 2)
    links: Floats  # (n_links, 2, 2): from a query to each of its neighbours


def scatter(table: Table, names: Sequence[str], settings: Settings) -> Scatter:
    numeric = [name for name in names if table[name].numbers is not None]
    if not numeric:
        raise KnnError(f"{table.source} has no numeric feature to plot.")
    notes: list[str] = []
    if settings.target is not None:
        table = labelled(table, settings.target, notes)
    if len(numeric) > _MOST_COLUMNS:
        notes.append(f"The plot shows the first {_MOST_COLUMNS} numbers; --features picks others.")
    if len(table) > _MOST_DOTS:
        notes.append(f"The plot shows {_MOST_DOTS:,} of the {len(table):,} rows.")
    rows = spaced(len(table), _MOST_DOTS)
    columns = {name: np.take(table[name].floats, rows) for name in numeric[:_MOST_COLUMNS]}
    if settings.target is None:
        return Scatter(columns, None, None, None, notes)
    target = Target.of(table, settings)
    labels = None if target.labels is None else target.labels.values
    return Scatter(columns, settings.target, target.values.take(rows), labels, notes)


def regions(
    table: Table, settings: Settings, axes: tuple[str, str], rows: Sequence[str], search: Search
) -> Regions:
    """The regions of a model fitted on these two columns alone."""
    if settings.target is None:
        raise UsageError("Decision regions need a --target.")
    names = Names(table.source, list(table.columns))
    x, y = names.find(axes[0], "--x"), names.find(axes[1], "--y")
    if len({x, y, settings.target}) < 3:
        raise UsageError("--x, --y and the target must be three different columns.")
    for name in x, y:
        if table[name].numbers is None or table[name].missing.all():
            raise KnnError(f"{quoted(name)} does not hold numbers, so it cannot be an axis.")
    weights = tuple(w for w in settings.feature_weights if w.rpartition("=")[0] in ("", x, y))
    on_two = replace(
        settings, features=(x, y), ignore=(), id=None, text=None, feature_weights=weights
    )
    table = labelled(table, settings.target, [])
    data = Data(table, on_two, names, frozenset(), TrainingLayout(width=len(names.all)), [])
    model = train(training_set(data), search).model
    dots = scatter(model.table, [x, y], model.settings)

    places = np.empty((0, 2))
    links = np.empty((0, 2, 2))
    if rows:
        with opened_queries(model, None, rows, Reading()) as queries:
            asked = queries.read()
        places = _places(model, asked, x, y)
        query, row = _neighbors(model, asked, search)
        links = np.stack([places[query], _places(model, model.table, x, y)[row]], axis=1)
    every = np.vstack([places, _places(model, model.table, x, y)])
    xs, ys = (_axis(model, name, values) for name, values in zip((x, y), every.T))
    grid = {x: Column(x, np.tile(xs, _GRID)), y: Column(y, ys.repeat(_GRID))}
    encoded = model.encoder.encode(Table("the plot", grid, np.zeros(_GRID**2, int)))
    (answers,) = model.voter(search).answer(encoded.rows, [model.rule], "answer")
    return Regions(dots, model.rule.k, xs, ys, answers.value.reshape(_GRID, _GRID), places, links)


def _places(model: Model, table: Table, *names: str) -> Floats:
    """Where the model puts each row: a missing number is at the median."""
    fills = {feature.name: feature.fill for feature in model.encoder.features}
    return np.column_stack([np.where(table[n].missing, fills[n], table[n].floats) for n in names])


def _axis(model: Model, name: str, values: Floats) -> Floats:
    margin = np.ptp(values) / 20 or 1
    axis = np.linspace(values.min() - margin, values.max() + margin, _GRID)
    if metric_named(model.encoder.metric_name).reads == "coordinates":
        most = 90 if name == model.encoder.features[0].name else 180
        return axis.clip(-most, most)
    return axis


def _neighbors(model: Model, asked: Table, search: Search) -> tuple[Ints, Ints]:
    index = model.index(search)
    rows = model.encoder.encode(asked).rows
    query, row = index.collect(rows, model.rule.k, lambda found, _: (found.query, found.row))
    return query, index.copies.first.take(row)
