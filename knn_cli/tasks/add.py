"""Adding labelled rows to a model."""

from dataclasses import replace

import numpy as np

from knn_cli.dataset.dataset import Dataset, training_rows
from knn_cli.dataset.groups import group_keys
from knn_cli.dataset.queries.file import open_queries
from knn_cli.dataset.training.resolve import with_cutoff
from knn_cli.errors import KnnError, listed, quoted
from knn_cli.files.values.numbers import MissingTokens
from knn_cli.files.values.styles import far_missing_codes
from knn_cli.model.model import Model
from knn_cli.options import Reading
from knn_cli.table.column import MISSING, Column, joined
from knn_cli.table.table import Table
from knn_cli.validation.choose_k import fit_choosing_k


def add_rows(model: Model, path: str, reading: Reading) -> tuple[Model, int, list[str]]:
    """The model refitted on its own rows and the file's, how many were added, and notes."""
    old, schema = model.dataset, model.schema
    _check_groups_are_known(model)
    required = [*schema.stored_columns, schema.group]
    with open_queries(old, path, reading, required=required) as queries:
        whole, notes = queries.read()[0], queries.notes
    others = [name for name in queries.source.names.all if name not in queries.own_names.values()]
    if others:
        notes.append(f"The model does not hold {listed(others)}, so those cells were not added.")
    new, about_rows = training_rows(whole, schema)
    notes += about_rows
    # Encoded by themselves, so that any complaint names the new file's own line.
    notes += model.encode(new).notes.about_ranges(new.source)

    numbers = np.concatenate([old.table.row_numbers, new.row_numbers + schema.layout.n_rows])
    columns = {name: _extended(c, new[name], reading) for name, c in old.table.columns.items()}
    table = Table(f"{old.table.source} with {new.source}", columns, numbers, numbers)
    if reading.na:  # These may have taken an old row's target or coordinates.
        table, about_rows = training_rows(table, schema)
        notes += about_rows
    groups = None
    if schema.group is not None and old.group_keys is not None:
        more = group_keys(whole[schema.group].take(new.row_numbers - 1), schema.case_sensitive)
        groups = np.append(old.group_keys, more).take(numbers.searchsorted(table.row_numbers))
    layout = replace(
        schema.layout,
        n_rows=schema.layout.n_rows + len(whole),
        na=queries.source.reading.na,
        no_default_na=queries.source.reading.no_default_na,
        numeric=queries.numeric,
    )
    dataset = Dataset.of(table, replace(schema, layout=layout), groups)
    left_out = dict.fromkeys(others, "not in the model")
    if schema.group is not None and schema.group not in schema.features:
        left_out[schema.group] = "the --group"
    dataset = replace(dataset, notes=notes, left_out=left_out)
    spec = (model.spec.with_kriging() if model.spec.kriging else model.spec).for_rows(len(dataset))
    if spec.cutoff:  # The new rows may have made another spelling of its label the commonest.
        respelled = with_cutoff(spec, spec.typed_cutoff, dataset)
        spec = replace(spec, cutoff=respelled.cutoff)
    larger, notes = fit_choosing_k(dataset, spec, model.search)
    return larger, len(new), notes


def _check_groups_are_known(model: Model) -> None:
    if (group := model.schema.group) is not None and not model.schema.has_group_keys:
        raise KnnError(
            f"{model.dataset.table.source} was saved by knn 0.3, which did not record the values "
            f"of the --group {quoted(group)}, so new rows cannot join their groups. Run `knn fit` "
            "on all the rows instead."
        )


def _extended(old: Column, new: Column, reading: Reading) -> Column:
    """Both columns' rows. A new --na holds for the old rows too, as it will for queries."""
    missing_tokens = MissingTokens(Reading(na=reading.na, no_default_na=True))
    if old.codes is None:
        old = old.without(missing_tokens.numbers)
    elif reading.na:
        is_gap = np.array([value.lower() in missing_tokens.words for value in old.values] + [True])
        old = replace(old, codes=np.where(is_gap.take(old.codes), MISSING, old.codes))
    column, style = joined([old, new]), old.style
    if column.numbers is not None:
        far = far_missing_codes(*column.extremes)
        column = column.styled(missing_codes=[code for code in style.missing_codes if code in far])
    return column.styled(
        mark=style.mark or new.style.mark,
        unit=new.style.unit if style.unit is None else style.unit,
        date_order=style.date_order or new.style.date_order,
    )
