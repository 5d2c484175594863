"""A whole file to annotate, and the rows to compare it with: its own, or a training file's."""

from collections.abc import Callable

from knn_cli.files.records import Batch
from knn_cli.files.source import Source, opened
from knn_cli.model.model import Model
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Settings
from knn_cli.table import Table
from knn_cli.tasks.loading import hints_from, load, read
from knn_cli.tasks.queries import opened_queries
from knn_cli.tasks.training import Training, training_set


@plain_data
class Subject:
    model: Model
    source: Source
    batches: list[Batch]
    table: Table  # Every row of the file, under the model's column names.
    own_names: dict[str, str]  # What the file calls each feature.
    left_out: dict[str, str]
    notes: list[str]


def read_subject(
    path: str,
    train: str | None,
    reading: Reading,
    settings: Settings,
    fit: Callable[[Training], Model],
) -> Subject:
    batches: list[Batch] = []
    if train is None:
        with opened(path, reading, hints_from(settings)) as source:
            data = read(source, settings, kept=batches)
        training = training_set(data)
        same = {name: name for name in training.roles.features}
        left_out = training.roles.left_out
        return Subject(fit(training), source, batches, data.table, same, left_out, training.notes)
    training = training_set(load(train, reading, settings, needs_target=False))
    model = fit(training)
    with opened_queries(model, path, (), reading) as queries:
        table = queries.read(batches)
    notes, left_out = training.notes + queries.all_notes, training.roles.left_out
    return Subject(model, queries.source, batches, table, queries.own_names, left_out, notes)
