"""From the data that was read to the rows and columns that a model is fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.errors import quoted
from knn_cli.features.categories import ABSENT, Categories
from knn_cli.features.encoder import flags_in
from knn_cli.features.roles import Encoding, Roles, assign_roles
from knn_cli.frozen import frozen
from knn_cli.model.model import Model, Origin
from knn_cli.search.metrics import metric_named
from knn_cli.settings import Settings
from knn_cli.table import Column, Table
from knn_cli.tasks.loading import Data, without


@frozen
class Training:
    table: Table  # The features, the target and the id, as a model stores them.
    settings: Settings  # With the metric too.
    roles: Roles
    origin: Origin
    notes: list[str]
    groups: Ints | None = None  # Each row's group, if rows must be held out in groups.

    @classmethod
    def of(cls, model: Model) -> "Training":
        roles = Roles(model.encoder.encodings, {}, {}, model.encoder.metric_name)
        return cls(model.table, model.settings, roles, model.origin, [])


def training_set(data: Data, settings: Settings | None = None) -> Training:
    """Choose the features. `settings` may differ from the data's in how distance is measured."""
    settings = settings or data.settings
    roles = assign_roles(data.table, settings, data.names, data.unnamed)
    notes = list(data.notes)
    if roles.metric == "haversine" and settings.metric is None:
        notes.append("Using haversine: distances are kilometres. --metric names another metric.")
    unasked = {
        name: reason
        for name, reason in roles.left_out.items()
        if name in roles.kinds and name != settings.id
    }
    if unasked:
        shown = [f"{quoted(name)} ({reason})" for name, reason in list(unasked.items())[:12]]
        more = f" and {len(unasked) - len(shown):,} more" * (len(unasked) > len(shown))
        notes.append(f"Left out {', '.join(shown)}{more}; --features chooses the columns.")
    settings = replace(settings, metric=roles.metric)
    table = stored(data.table, roles.features, settings, notes)
    positions = {name: data.names.position[name] for name in table.columns}
    training = Training(table, settings, roles, replace(data.origin, positions=positions), notes)
    if data.group is None:
        return training
    column = rows_of(data, training, [data.group])[data.group]
    return replace(training, groups=group_codes(column, settings.case_sensitive))


def stored(
    table: Table, encodings: Mapping[str, Encoding], settings: Settings, notes: list[str]
) -> Table:
    """The rows and columns that a model holds, each column as numbers or as text but not both."""
    as_text = {name: how in ("category", "letters", "words") for name, how in encodings.items()}
    if settings.target is not None:
        as_text[settings.target] = settings.task == "classify"
    if settings.id is not None:
        as_text[settings.id] = True
    columns = {}
    for name, is_text in as_text.items():
        column = table[name]
        if encodings.get(name) == "flag":
            column = Column(name, flags_in(table, name))
        elif is_text:
            column = replace(column, numbers=None)
        elif column.codes is not None:
            column = replace(column, codes=None, values=())
        columns[name] = column
    table = replace(table, columns=columns)
    if metric_named(str(settings.metric)).reads == "coordinates":
        lacking = np.logical_or.reduce([table[name].missing for name in encodings])
        table = without(table, lacking, "no coordinates", notes)
    return table


def group_codes(column: Column, case_sensitive: bool) -> Ints:
    """Each row's group. A row with none is a group of its own."""
    groups = Categories.of(column, case_sensitive)
    codes = groups.codes(column).astype(np.intp)
    alone = np.flatnonzero(codes == ABSENT)
    codes[alone] = len(groups) + np.arange(len(alone))
    return codes


def rows_of(data: Data, training: Training, names: Sequence[str]) -> Table:
    """Other columns of the data, for the rows that are in the training set."""
    rows = data.table.row_numbers.searchsorted(training.table.row_numbers)
    return data.table.only(names).take(rows)
