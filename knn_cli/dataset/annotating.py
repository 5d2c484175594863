"""A whole file to annotate, and the rows to compare it with: its own, or a training file's."""

from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.queries.file import open_queries
from knn_cli.dataset.training.file import read_training_file
from knn_cli.dataset.training.naming import hints_from
from knn_cli.dataset.training.resolve import resolve
from knn_cli.files.formats import open_source
from knn_cli.files.reader import Batch
from knn_cli.files.source import Source
from knn_cli.options import Options, Reading
from knn_cli.plain_data import plain_data
from knn_cli.spec import Spec
from knn_cli.table.table import Table


@plain_data
class FileToAnnotate:
    source: Source
    batches: list[Batch]
    table: Table  # Every row of the file, under the dataset's column names.
    # What the file calls each feature, or the date that it is a cycle of.
    own_names: dict[str, str]
    is_training_file: bool
    notes: list[str]


def read_for_annotating(
    path: str, train: str | None, reading: Reading, options: Options
) -> tuple[FileToAnnotate, Dataset, Spec]:
    with open_source(train or path, reading, hints_from(options)) as source:
        file = read_training_file(source, options, keep_rows=train is None)
    dataset, spec = resolve(file)
    if file.as_typed is not None:
        same = {name: dataset.schema.source_of(name) for name in dataset.schema.features}
        batches = list(file.as_typed.batches)
        own = FileToAnnotate(source, batches, file.table, same, True, [*dataset.notes])
        return own, dataset, spec
    with open_queries(dataset, path, reading) as queries:
        table, batches = queries.read()
    notes = [*dataset.notes, *queries.notes]
    other = FileToAnnotate(queries.source, batches, table, queries.own_names, False, notes)
    return other, dataset, spec
