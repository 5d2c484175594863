"""The rows that `match` writes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Array, Floats, offsets_of
from knn_cli.files.reader import Batch
from knn_cli.files.source import Source
from knn_cli.files.values.stored_values import ranks_with_gaps
from knn_cli.files.write.sink import Part
from knn_cli.plain_data import plain_data
from knn_cli.search.listing import Listing
from knn_cli.table.cells import Cells


def whole_columns(source: Source, batches: Sequence[Batch], names: Sequence[str]) -> list[Cells]:
    """Return the named columns' cells as they were typed, joined across all the batches."""
    positions = [source.names.position[name] for name in names]
    pieces_by_column = zip(*(batch.cells(positions) for batch in batches))
    # Every part of the output draws on these values. `shared` lets a sink format them only once.
    return [
        replace(source.for_output(name, Cells.end_to_end(pieces)), shared={})
        for name, pieces in zip(names, pieces_by_column)
    ]


@plain_data
class Joined:
    """Makes output rows: a query, its match's cells, the distance, and perhaps a score and rank."""

    shown: Sequence[Cells]  # The second file's columns.
    has_rank: bool

    def part(self, batch: Batch, matches: Listing, score: Floats | None = None) -> Part:
        """`matches` numbers the queries within the batch. One without a match gets empty cells."""
        n_lines = np.maximum(np.bincount(matches.query, minlength=len(batch)), 1)
        starts, rank = offsets_of(n_lines), matches.rank
        line = starts.take(matches.query) + rank - 1

        def spread(values: Array, gap: float) -> Array:
            column = np.full(starts[-1], gap)
            column[line] = values
            return column

        added: list[Array | Cells] = [
            replace(cells, codes=spread(cells.codes.take(matches.row), -1)) for cells in self.shown
        ]
        added += [
            spread(values, np.nan) for values in (matches.distance, score) if values is not None
        ]
        if self.has_rank:
            added.append(ranks_with_gaps(spread(rank, 0)))
        if starts[-1] > len(batch):
            batch = batch.take(np.arange(len(batch)).repeat(n_lines))
        return Part(batch, added)
