"""Adding labelled rows to a model."""

from dataclasses import replace

import numpy as np

from knn_cli.errors import listed
from knn_cli.model.model import Model
from knn_cli.settings import Reading, Search
from knn_cli.table import Table, joined
from knn_cli.tasks.loading import labelled
from knn_cli.tasks.queries import opened_queries
from knn_cli.tasks.train import Fitted, train
from knn_cli.tasks.training import Training, stored


def add_rows(model: Model, path: str, reading: Reading, search: Search) -> tuple[Fitted, int]:
    """The model refitted on its own rows and the file's, and how many were added."""
    settings, encodings, old = model.settings, model.encoder.encodings, model.table
    with opened_queries(model, path, (), reading, [settings.target, settings.id]) as queries:
        whole, notes = queries.read(), queries.notes
    others = [name for name in queries.source.names.all if name not in queries.wants]
    if others:
        notes.append(f"The model does not hold {listed(others)}, so those cells were not added.")
    new = stored(labelled(whole, str(settings.target), notes), encodings, settings, notes)
    model.encoder.encode(new)  # Any complaint then names the new file's own line.

    numbers = np.concatenate([old.row_numbers, new.row_numbers + model.origin.n_rows])
    columns = {name: joined([column, new[name]]) for name, column in old.columns.items()}
    training = replace(
        Training.of(model),
        table=Table(f"{old.source} with {new.source}", columns, numbers, numbers),
        settings=replace(settings, k=model.k_rule or settings.k),
        origin=replace(model.origin, n_rows=model.origin.n_rows + len(whole)),
        notes=notes,
    )
    left_out = dict.fromkeys(others, "not in the model")
    return replace(train(training, search), left_out=left_out), len(new)
