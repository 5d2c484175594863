"""From the data that was read to the rows and columns that a model is fitted on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.errors import counted, quoted
from knn_cli.features.categories import ABSENT, Categories
from knn_cli.features.encoder import flags_in
from knn_cli.features.kinds import MOST_CLASSES, is_named_like_id
from knn_cli.features.roles import Encoding, Roles, assign_roles, coordinates_among
from knn_cli.learn.folds import merged_groups
from knn_cli.learn.repeats import find_repeats
from knn_cli.model.model import Model, TrainingLayout
from knn_cli.plain_data import plain_data
from knn_cli.search.metrics import metric_named
from knn_cli.settings import Settings, Validation
from knn_cli.table import Column, Names, Table
from knn_cli.tasks.loading import Data, without


@plain_data
class Training:
    table: Table  # The features, the target and the id, as a model stores them.
    settings: Settings  # With the metric too.
    roles: Roles
    origin: TrainingLayout
    notes: list[str]
    groups: Ints | None = None  # Each row's group, if rows must be held out in groups.

    @cached_property
    def repeats(self) -> Ints | None:
        """Equal for rows that repeat one record more often than chance can explain."""
        names = [name for name in self.table.columns if name != self.settings.id]
        is_class = self.settings.task == "classify"
        return repeats_among(self.table.only(names), self.settings.target if is_class else None)

    @cached_property
    def held_together(self) -> Ints | None:
        """Equal for rows that are always held out together: a group's, and a record's repeats."""
        if self.groups is None or self.repeats is None:
            return self.repeats if self.groups is None else self.groups
        return merged_groups(self.groups, self.repeats)

    @property
    def validation(self) -> Validation:
        """How these rows must be held out."""
        return Validation(group=self.origin.group, no_shuffle=self.origin.no_shuffle)

    @classmethod
    def of(cls, model: Model) -> "Training":
        roles = Roles(model.encoder.encodings, {}, {}, model.encoder.metric_name)
        return cls(model.table, model.settings, roles, model.origin, [], model.groups)


def training_set(data: Data, settings: Settings | None = None) -> Training:
    """Choose the features. `settings` may differ from the data's in how distance is measured."""
    settings = settings or data.settings
    roles = roles_in(data.table, settings, data.names, data.unnamed)
    notes = list(data.notes)
    if roles.metric == "haversine" and settings.metric is None:
        notes.append("Using haversine: distances are kilometres. --metric names another metric.")
    elif settings.metric is None and (coordinates := coordinates_among(roles.features)):
        notes.append(
            f"{' and '.join(map(quoted, coordinates))} count as plain numbers; --lat and --lon "
            "compare rows by the kilometres between them alone."
        )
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
    table, origin = data.table, data.origin
    if settings.id is None and (found := _identifier(data, roles)):
        if data.keeps_id:
            settings = replace(settings, id=found)
            table = replace(table, columns=table.columns | {found: _as_text(table[found])})
        else:
            name = None if found in settings.ignore else found
            origin = replace(origin, had_id=True, id_column=name)
    table = stored(table, roles.features, settings, notes)
    positions = {name: data.names.position[name] for name in table.columns}
    training = Training(table, settings, roles, replace(origin, positions=positions), notes)
    if origin.group is None:
        return training
    column = rows_of(data, training, [origin.group])[origin.group]
    return replace(training, groups=group_codes(column, settings.case_sensitive))


def roles_in(table: Table, settings: Settings, names: Names, unnamed: Collection[str]) -> Roles:
    """Ids and free text are known by their distinct values, so each record is counted once."""
    roles = assign_roles(table, settings, names, unnamed)
    in_doubt = any(
        name in unnamed or is_named_like_id(name) or len(table[name].values) > MOST_CLASSES
        for name, kind in roles.kinds.items()
        if kind == "category" or (kind == "number" and table[name].codes is None)
    )
    if in_doubt:
        compared = [name for name, kind in roles.kinds.items() if kind != "id"]
        label = settings.target if settings.task == "classify" else None
        repeats = repeats_among(table.only(filter(None, [*compared, settings.target])), label)
        if repeats is not None:
            once = table.take(np.unique(repeats, return_index=True)[1])
            return assign_roles(once, settings, names, unnamed)
    return roles


def _identifier(data: Data, roles: Roles) -> str | None:
    """The column that names the rows, although --id does not say so."""
    found = [name for name in data.id_like if roles.kinds.get(name, "id") == "id"]
    found += [name for name, kind in roles.kinds.items() if kind == "id"]
    return next((name for name in found if name in roles.left_out), None)


def _as_text(column: Column) -> Column:
    """An identifier that was read as whole numbers alone."""
    if column.codes is not None:
        return column
    values = [f"{number:.0f}" for number in column.floats.tolist()]
    return Column(column.name, None, np.where(column.missing, -1, np.arange(len(values))), values)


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


def repeats_among(table: Table, label: str | None) -> Ints | None:
    """`label` names the column of classes, if there is one."""
    columns = [
        column.text_codes if column.numbers is None else column.content()
        for column in table.columns.values()
    ]
    others = [column for name, column in table.columns.items() if name != label]
    has_fine_columns = len(others) > 1 and any(column.numbers is not None for column in others)
    return find_repeats(columns, has_fine_columns) if columns else None


def about_repeats(repeats: Ints | None, source: str, fate: str) -> list[str]:
    if repeats is None:
        return []
    n_repeats = len(repeats) - int(repeats.max()) - 1
    return [
        f"{source}: {counted(n_repeats, 'row')} repeat others more often than chance explains, so "
        f"each record's repeats {fate}."
    ]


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
