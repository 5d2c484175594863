"""Queries for a model: a file of them, or rows typed on the command line."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from knn_cli.errors import UsageError, listed, quoted
from knn_cli.features.remarks import Remarks
from knn_cli.files.header import Hints
from knn_cli.files.records import Batch
from knn_cli.files.source import Source, in_memory, opened
from knn_cli.files.writer import Writer
from knn_cli.frozen import frozen
from knn_cli.model.model import Model
from knn_cli.settings import Reading
from knn_cli.table import TYPED_ROWS, Table, folded
from knn_cli.tasks.matching import Matching, features_in_order, match_columns, with_model_gaps

# Cells of output made from one batch, which bounds memory when k or the classes are many.
_OUTPUT_CELLS = 1 << 21
# A batch has a query for this many training rows, so that its queries share the leaves of a tree.
_TRAINING_ROWS_A_QUERY = 8
_MOST_HINTED_VALUES = 1000


@frozen
class Queries(Matching):
    source: Source
    n_training: int

    def read(self, kept: list[Batch] | None = None) -> Table:
        table = self.source.read(self.wants, kept)
        table.check()
        return self.renamed(table)

    def stream(
        self,
        work: Callable[[Batch, Table], tuple[bytes, Remarks]],
        cells_a_row: int,
        label: str,
        remarks: Remarks,
    ) -> Iterator[bytes]:
        """The text that `work` makes of each batch. Its remarks are added to those given."""
        rows = self.n_training // _TRAINING_ROWS_A_QUERY, max(_OUTPUT_CELLS // cells_a_row, 64)
        for text, more in self.source.stream(
            self.wants, lambda batch, table: work(batch, self.renamed(table)), rows, label
        ):
            remarks.add(more)
            yield text


@contextmanager
def opened_queries(
    model: Model,
    path: str | None,
    rows: Sequence[str],
    reading: Reading,
    required: Sequence[str | None] = (),
    optional: Sequence[str | None] = (),
) -> Iterator[Queries]:
    """Open a file, or else typed rows, which must have the features and all that is `required`."""
    reading = with_model_gaps(reading, model)
    needed = [*model.encoder.encodings, *filter(None, required)]

    def matched(source: Source) -> Queries:
        has_names = source.layout.header is not None or bool(source.reading.names)
        found = match_columns(model, source.names, has_names, needed, list(filter(None, optional)))
        return Queries(
            found.own_names, found.wants, source.notes + found.notes, source, len(model.table)
        )

    if path is None:
        plain = replace(reading, delimiter=",", header=True, names=(), skip_rows=0)
        yield matched(in_memory(TYPED_ROWS, _as_csv(rows, model), plain, Hints()))
    else:
        with opened(path, reading, _hints(model)) as source:
            yield matched(source)


def _hints(model: Model) -> Hints:
    origin, target = model.origin, model.settings.target
    texts = (
        c
        for c in model.table.columns.values()
        if c.codes is not None and c.name != model.settings.id
    )
    values = {folded(value) for column in texts for value in column.values[:_MOST_HINTED_VALUES]}
    names = {folded(name) for name in model.table.columns if origin.has_header}
    return Hints(names, values, (origin.width, origin.width - (target is not None)), target)


def _as_csv(rows: Sequence[str], model: Model) -> str:
    """Rows typed as a=1,b=2, or as bare values in the order of the features."""
    parsed = [_typed_row(row, features_in_order(model)) for row in rows]
    if any(row.keys() != parsed[0].keys() for row in parsed):
        raise UsageError("Every --row must name the same columns; write NAME= for a missing value.")
    lines = [list(parsed[0]), *([row[name] for name in parsed[0]] for row in parsed)]
    writer = Writer()
    # A row of nothing but gaps would be taken for a blank line.
    if any(not any(line) for line in lines):
        raise UsageError("A --row needs at least one value.")
    return "".join(",".join(map(writer.cell, line)) + "\n" for line in lines)


def _typed_row(row: str, features: list[str]) -> dict[str, str]:
    if "=" not in row:
        values = row.split(",") if len(features) > 1 else [row]
        if len(values) != len(features):
            raise UsageError(
                f"--row {quoted(row)} must be NAME=VALUE pairs, or one value for each of "
                f"{listed(features)}."
            )
        return dict(zip(features, map(str.strip, values)))
    # A comma starts a new pair only if a name and = follow it, and it is outside quotes.
    pairs = re.findall(r'\s*([^=]*?)\s*=\s*("[^"]*"|.*?)\s*(?:,(?=[^,=]*=)|,?$)', row, re.DOTALL)
    cells = {name: value[1:-1] if re.fullmatch('".*"', value) else value for name, value in pairs}
    if len(cells) < len(pairs) or "" in cells:
        raise UsageError(f"--row {quoted(row)} must name each column once, as in a=1,b=2.")
    return cells
