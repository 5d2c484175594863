"""Reading a whole file for `impute` or `outliers`, which write its rows back out annotated."""

from knn_cli.dataset.conditions import stored_sources
from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.derived import with_derived
from knn_cli.dataset.queries.file import open_queries
from knn_cli.dataset.training.file import read_training_file
from knn_cli.dataset.training.naming import hints_from
from knn_cli.dataset.training.resolve import resolve
from knn_cli.files.formats import open_source
from knn_cli.files.read.input import Input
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
    # The file's name for each feature. For a cycle, such as when.hour, it is the date's name.
    names_in_file: dict[str, str]
    is_training_file: bool
    notes: list[str]


def read_for_annotating(
    path: Input, train: Input | None, reading: Reading, options: Options
) -> tuple[FileToAnnotate, Dataset, Spec]:
    """Return the file at `path`, and the dataset and spec that its rows are compared with.

    The dataset is made from `train`, or from the file itself if `train` is None.
    """
    with open_source(train or path, reading, hints_from(options)) as source:
        file = read_training_file(source, options, keep_rows=train is None)
    dataset, spec = resolve(file)
    if file.as_typed is not None:
        schema = dataset.schema
        annotated = FileToAnnotate(
            source=source,
            batches=list(file.as_typed.batches),
            table=with_derived(file.table, stored_sources(schema.conditions)),
            names_in_file={name: schema.source_of(name) for name in schema.features},
            is_training_file=True,
            notes=list(dataset.notes),
        )
        return annotated, dataset, spec
    with open_queries(dataset, path, reading) as queries:
        table, batches = queries.read()
    annotated = FileToAnnotate(
        source=queries.source,
        batches=batches,
        table=table,
        names_in_file=queries.names_in_file,
        is_training_file=False,
        notes=[*dataset.notes, *queries.notes],
    )
    return annotated, dataset, spec
