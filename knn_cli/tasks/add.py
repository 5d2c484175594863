"""`knn add`: adding labelled rows to a saved model."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.dataset.dataset import Dataset, training_rows
from knn_cli.dataset.groups import group_keys
from knn_cli.dataset.queries.file import open_queries
from knn_cli.dataset.training.resolve import with_cutoff
from knn_cli.errors import KnnError, listed, quoted
from knn_cli.features.categories import Categories
from knn_cli.files.read.input import Input
from knn_cli.files.values.numbers import MissingTokens
from knn_cli.files.values.styles import far_missing_codes
from knn_cli.model.model import Model
from knn_cli.options import Reading
from knn_cli.search.points import UNSEEN
from knn_cli.spec import Spec
from knn_cli.table.column import MISSING, Column, joined
from knn_cli.table.table import Table
from knn_cli.validation.choose_k import fit_choosing_k


def add_rows(model: Model, path: Input, reading: Reading) -> tuple[Model, int, list[str]]:
    """Fit the model again on its own rows and the file's.

    Return the new model, the number of rows that were added, and notes.
    """
    old, schema = model.dataset, model.schema
    _check_groups_are_known(model)
    required = [*schema.stored_columns, schema.group]
    with open_queries(old, path, reading, required=required) as queries:
        file_table, notes = queries.read()[0], queries.notes
    unused = [
        name for name in queries.source.names.all if name not in queries.names_in_file.values()
    ]
    if unused:
        notes.append(f"The model does not hold {listed(unused)}, so those cells were not added.")
    new, dropped_notes = training_rows(file_table, schema)
    notes += dropped_notes
    # The new rows are first encoded alone, so that any error gives a line number of their file.
    notes += model.encode(new).notes.about_ranges(new.source)

    # The new rows are numbered as if their file had been appended to the training file.
    row_numbers: Ints = np.concatenate(
        [old.table.row_numbers, new.row_numbers + schema.training_columns.n_rows]
    )
    columns = {name: _extended(c, new[name], reading) for name, c in old.table.columns.items()}
    table = Table(f"{old.table.source} with {new.source}", columns, row_numbers, row_numbers)
    if reading.na:  # A new --na may have turned an old row's target or coordinates into a gap.
        table, dropped_notes = training_rows(table, schema)
        notes += dropped_notes
    keys = None
    if schema.group is not None and old.group_keys is not None:
        new_groups = file_table[schema.group].take(new.row_numbers - 1)
        keys = np.append(old.group_keys, group_keys(new_groups, schema.case_sensitive))
        keys = keys.take(row_numbers.searchsorted(table.row_numbers))  # Skip any dropped rows.
    training = replace(
        schema.training_columns,
        n_rows=schema.training_columns.n_rows + len(file_table),
        na=queries.source.reading.na,
        no_default_na=queries.source.reading.no_default_na,
        numeric=queries.numeric,
    )
    dataset = Dataset.of(table, replace(schema, training_columns=training), keys)
    notes += _about_new_labels(old.target.labels, dataset.target.labels)
    left_out = dict.fromkeys(unused, "not in the model")
    if schema.group is not None and schema.group not in schema.features:
        left_out[schema.group] = "the --group"
    dataset = replace(dataset, notes=notes, left_out=left_out)
    refitted, notes = fit_choosing_k(dataset, _updated_spec(model.spec, dataset), model.search)
    return refitted, len(new), notes


def _about_new_labels(old: Categories | None, new: Categories | None) -> list[str]:
    if old is None or new is None:
        return []
    added = [label for label in new.values if old.place(label) == UNSEEN]
    return [f"The model gained labels that it did not have: {listed(added)}."] if added else []


def _updated_spec(spec: Spec, dataset: Dataset) -> Spec:
    """Return the old model's spec, adjusted for the dataset that includes the new rows."""
    spec = (spec.with_kriging() if spec.kriging else spec).for_rows(len(dataset))
    if spec.cutoff:
        # A cut-off names its label by the commonest spelling, which the new rows may have changed.
        respelled = with_cutoff(spec, spec.typed_cutoff, dataset)
        spec = replace(spec, cutoff=respelled.cutoff)
    return spec


def _check_groups_are_known(model: Model) -> None:
    if (group := model.schema.group) is not None and not model.schema.has_group_keys:
        raise KnnError(
            f"{model.dataset.table.source} was saved by knn 0.3, which did not record the values "
            f"of the --group {quoted(group)}, so new rows cannot join their groups. Run `knn fit` "
            "on all the rows instead."
        )


def _extended(old: Column, new: Column, reading: Reading) -> Column:
    """Return the old column with the new one's rows appended.

    A new --na also applies to the old rows, since it will apply to every later query.
    """
    missing_tokens = MissingTokens(Reading(na=reading.na, no_default_na=True))
    if old.codes is None:
        old = old.without(missing_tokens.numbers)
    elif reading.na:
        # The extra True at the end is for the code −1, which is a gap already.
        is_gap = np.array([value.lower() in missing_tokens.words for value in old.values] + [True])
        old = replace(old, codes=np.where(is_gap.take(old.codes), MISSING, old.codes))
    column, style = joined([old, new]), old.style
    if column.numbers is not None:
        # A number such as −999 stands for a gap only while it is far from all the real values.
        far_codes = far_missing_codes(*column.extremes)
        column = column.styled(missing_codes=[c for c in style.missing_codes if c in far_codes])
    return column.styled(
        mark=style.mark or new.style.mark,
        unit=new.style.unit if style.unit is None else style.unit,
        date_order=style.date_order or new.style.date_order,
    )
