"""Training rows, ready to be fitted or held out."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints
from knn_cli.dataset.derived import TIME
from knn_cli.dataset.groups import group_codes, repeats_among
from knn_cli.dataset.schema import Schema
from knn_cli.errors import KnnError, counted, quoted
from knn_cli.features.categories import Categories
from knn_cli.features.conditions import ConditionEncoder
from knn_cli.features.encoder import usable_rows
from knn_cli.features.scaling import check_size
from knn_cli.learn.dependence import Dependence
from knn_cli.learn.folds import first_times, held_together
from knn_cli.learn.sampling import content_order, permutation
from knn_cli.plain_data import plain_data
from knn_cli.search.points import Copies
from knn_cli.table.column import Column
from knn_cli.table.table import Table
from knn_cli.wording import NoteOfKind


@plain_data
class Target:
    values: Array  # Each row's amount, or the code of its label.
    labels: Categories | None  # None if the target is an amount.

    @classmethod
    def of(cls, table: Table, name: str, task: str | None, case_sensitive: bool) -> Target:
        if task == "classify":
            labels = Categories.of(table[name], case_sensitive)
            return cls(labels.codes(table[name]), labels)
        check_size(table, name)
        return cls(table[name].floats, None)

    @property
    def n_classes(self) -> int | None:
        return None if self.labels is None else len(self.labels)


@plain_data
class Dataset:
    table: Table  # The schema's `stored_columns`.
    schema: Schema
    target: Target  # It has no values if the schema has no target.
    group_keys: Ints | None = None  # Equal for the rows of a group, if the schema has a group.
    notes: Sequence[str] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)  # Why each unused column is unused.
    shown: Table | None = None  # The columns of --show, which a model file does not store.

    @classmethod
    def of(cls, table: Table, schema: Schema, group_keys: Ints | None = None) -> Dataset:
        target = Target(np.empty(0), None)
        if schema.target is not None:
            target = Target.of(table, schema.target, schema.task, schema.case_sensitive)
        return cls(table, schema, target, group_keys)

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: Ints) -> Dataset:
        """Return a dataset of these rows. It keeps every label, so that codes stay the same."""
        target = self.target
        if self.schema.target is not None:
            target = Target(target.values.take(rows), target.labels)
        keys = None if self.group_keys is None else self.group_keys.take(rows)
        shown = None if self.shown is None else self.shown.take(rows)
        table = self.table.take(rows)
        return replace(self, table=table, target=target, group_keys=keys, shown=shown)

    @property
    def shown_columns(self) -> dict[str, Column]:
        return {} if self.shown is None else self.shown.columns

    def condition_encoder(self) -> ConditionEncoder | None:
        if not self.schema.conditions:
            return None
        return ConditionEncoder(self.schema.conditions, self.table, self.schema.case_sensitive)

    def shuffled(self, seed: int) -> Ints:
        """Return the rows' positions, shuffled in a way that ignores their order in the file."""
        return self._content_order.take(permutation(len(self), seed))

    @cached_property
    def _content_order(self) -> Ints:
        names = [*self.schema.features, *self.schema.condition_columns]
        features = (self.table[name].content() for name in names)
        return content_order(
            [*features, *([] if self.schema.target is None else [self.target.values])]
        )

    @cached_property
    def groups(self) -> Ints | None:
        """Each row's group, numbered from 0, or None if there is no --group."""
        return None if self.group_keys is None else group_codes(self.group_keys)

    @cached_property
    def times(self) -> Floats | None:
        """Each row's time, or None if the schema has no time column.

        All the repeats of an observation get the earliest of their times. A row with no time gets
        −∞, so it comes first and is only ever trained on.
        """
        if self.schema.time is None:
            return None
        return first_times(self.table[TIME].filled(-np.inf), self.repeats)

    @cached_property
    def repeats(self) -> Ints | None:
        """A number for each row, shared by the repeats of one observation.

        It is None if equal rows are no more common than chance can explain.
        """
        schema = self.schema
        # A column that counted twice would make equal rows seem rarer than they are.
        doubled = (c.stored_name for c in schema.conditions if c.column in schema.features)
        skipped = {schema.id, *doubled}
        table = self.table.only(name for name in self.table.columns if name not in skipped)
        return repeats_among(table, self.schema.label_column, self.schema.time_columns)

    @cached_property
    def repeats_differ(self) -> bool:
        """Whether any repeats differ in their features.

        That happens when an observation was entered again later, and its time is a feature or is
        in a condition.
        """
        searched = [*self.schema.features, *self.schema.condition_columns]
        names = self.schema.time_columns.intersection(searched)
        if not names or self.repeats is None:
            return False
        columns = (self.table[name].content() for name in names)
        return any((first_times(times, self.repeats) != times).any() for times in columns)

    @cached_property
    def held_together(self) -> Ints | None:
        """A number for each row, shared by rows that must be held out together.

        Those are the rows of a group and the repeats of an observation. It is None if the dataset
        has neither.
        """
        return held_together(self.groups, self.repeats)

    def dependence(self, seed: int) -> Dependence:
        """Return the times and groups that learning must respect, just as validation does."""
        times: Array | None = self.times
        groups = None
        if times is None and self.schema.no_shuffle:
            times = self.table.row_numbers
        has_groups = self.groups is not None or (self.repeats_differ and times is None)
        if has_groups and self.held_together is not None:
            # Number the groups in shuffled order, so that the file's order does not matter.
            order = self.shuffled(seed)
            groups = Copies.of_keys(self.held_together.take(order)).of_row.take(order.argsort())
        return Dependence(times, groups)


def training_rows(table: Table, schema: Schema) -> tuple[Table, list[str]]:
    """Return the rows and columns that a model stores, and a note on any rows left out."""
    table, notes = rows_with_target(table, schema.target)
    table = schema.stored(table)
    if any(encoding.is_required for encoding in schema.features.values()):
        is_unusable = ~usable_rows(table, schema.features)
        table, coordinate_notes = without_rows(table, is_unusable, "no coordinates")
        notes += coordinate_notes
    return table, notes


def rows_with_target(table: Table, target: str | None) -> tuple[Table, list[str]]:
    """Return the rows whose target is filled, and a note on any others."""
    if target is None:
        return table, []
    column = table[target]
    if column.problem:
        raise KnnError(f"{column.problem} If the target is a class, add --task classify.")
    return without_rows(table, column.missing, f"no {quoted(target)}")


def without_rows(table: Table, is_unwanted: Bools, lack: str) -> tuple[Table, list[str]]:
    """Return the table without the unwanted rows, and a note that counts them.

    `lack` completes the phrase "rows with …". An example is "no 'age'".
    """
    if not is_unwanted.any():
        return table, []
    if is_unwanted.all():
        raise KnnError(f"{table.source}: every row has {lack}.")
    rows = counted(int(is_unwanted.sum()), "row")
    note = NoteOfKind(f"Rows with {lack} were left out", f"{rows} of {table.source}")
    return table.take(np.flatnonzero(~is_unwanted)), [note]
