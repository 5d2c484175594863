"""Working through a file of queries in batches, and writing each batch's output in order."""

from collections.abc import Callable, Iterator
from typing import Any

from knn_cli.features.notes import EncodingNotes
from knn_cli.files.reader import Batch
from knn_cli.files.source import Requests, Source
from knn_cli.files.write.sink import Part, Sink
from knn_cli.table.table import Table

# The most output cells to make from one batch. It bounds memory when k or the classes are many.
_MAX_OUTPUT_CELLS = 1 << 21
# A batch aims for at least one query per this many training rows. Its queries are then dense
# enough to share the leaves of a search tree.
_TRAINING_ROWS_PER_QUERY = 8

type Work[T] = Callable[[Batch, Table], T]


def max_batch_rows(cells_per_row: int) -> int:
    """`cells_per_row` is roughly how many cells of output each query makes."""
    return max(_MAX_OUTPUT_CELLS // cells_per_row, 64)


def in_batches[T](
    source: Source,
    requests: Requests,
    work: Work[T],
    n_training: int,
    cells_per_row: int,
    label: str,
) -> Iterator[T]:
    """Yield `work(batch, table)` for each batch, in order. `label` names the progress bar."""
    min_rows = n_training // _TRAINING_ROWS_PER_QUERY
    return source.stream(requests, work, min_rows, max_batch_rows(cells_per_row), label)


def write_each(
    sink: Sink,
    work: Work[tuple[Part, EncodingNotes]],
    over_batches: Callable[[Work[Any]], Iterator[Any]],
) -> EncodingNotes:
    """Write the part that `work` makes of each batch, and return its notes combined.

    `over_batches` applies a function to every batch, as `in_batches` does.
    """

    def formatted(batch: Batch, table: Table) -> tuple[Any, EncodingNotes]:
        part, notes = work(batch, table)
        return sink.format(part), notes

    total = EncodingNotes()
    for part, notes in over_batches(formatted):
        sink.write(part)
        total.add(notes)
    return total
