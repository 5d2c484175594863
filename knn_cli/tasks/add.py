"""Adding labelled rows to a model."""

from dataclasses import replace

import numpy as np

from knn_cli.errors import listed
from knn_cli.files.numbers import MissingTokens
from knn_cli.files.styles import far_missing_codes
from knn_cli.model.model import Model
from knn_cli.settings import Reading, Search
from knn_cli.table import MISSING, Column, Table, joined
from knn_cli.tasks.loading import labelled
from knn_cli.tasks.queries import opened_queries
from knn_cli.tasks.train import Fitted, train
from knn_cli.tasks.training import Training, group_codes, stored


def add_rows(model: Model, path: str, reading: Reading, search: Search) -> tuple[Fitted, int]:
    """The model refitted on its own rows and the file's, and how many were added."""
    settings, encodings, origin = model.settings, model.encoder.encodings, model.origin
    required, also = [settings.target, settings.id], [origin.group] if origin.group else []
    with opened_queries(model, path, (), reading, required, also=also) as queries:
        whole, notes = queries.read(), queries.all_notes
    others = [name for name in queries.source.names.all if name not in queries.requests]
    if others:
        notes.append(f"The model does not hold {listed(others)}, so those cells were not added.")
    new = stored(labelled(whole, str(settings.target), notes), encodings, settings, notes)
    model.encoder.encode(new)  # Any complaint then names the new file's own line.
    notes += model.range_remarks(new).notes(new.source)

    old, groups = model.table, model.groups
    if groups is not None:
        more = np.arange(len(new))
        if own := queries.source.names.named(str(origin.group)):
            column = whole.columns.get(own) or whole[str(origin.group)]
            more = group_codes(column.take(new.row_numbers - 1), settings.case_sensitive)
        groups = np.concatenate([groups, more + groups.max() + 1])
    numbers = np.concatenate([old.row_numbers, new.row_numbers + origin.n_rows])
    columns = {name: _extended(column, new[name], reading) for name, column in old.columns.items()}
    table = Table(f"{old.source} with {new.source}", columns, numbers, numbers)
    if reading.na:  # These may have taken an old row's target or coordinates.
        table = stored(labelled(table, str(settings.target), notes), encodings, settings, notes)
        groups = None if groups is None else groups.take(numbers.searchsorted(table.row_numbers))
    training = replace(
        Training.of(model),
        table=table,
        settings=replace(settings, k=model.k_rule or settings.k),
        origin=replace(
            origin,
            n_rows=origin.n_rows + len(whole),
            na=queries.source.reading.na,
            no_default_na=queries.source.reading.no_default_na,
        ),
        notes=notes,
        groups=groups,
    )
    left_out = dict.fromkeys(others, "not in the model")
    return replace(train(training, search), left_out=left_out), len(new)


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
