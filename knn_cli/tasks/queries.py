"""Queries for a model: a file of them, or rows typed on the command line."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from knn_cli.errors import UsageError, listed, quoted
from knn_cli.features.remarks import EncodingNotes
from knn_cli.files.columns import ColumnRequest
from knn_cli.files.header import HeaderHints
from knn_cli.files.records import Batch
from knn_cli.files.source import Source, in_memory, opened
from knn_cli.files.writer import Writer
from knn_cli.model.model import Model
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading
from knn_cli.table import TYPED_ROWS, Table, folded
from knn_cli.tasks.loading import id_like_columns
from knn_cli.tasks.matching import Matching, features_in_order, match_columns, with_model_gaps

# Cells of output made from one batch, which bounds memory when k or the classes are many.
_OUTPUT_CELLS = 1 << 21
# A batch has a query for this many training rows, so that its queries share the leaves of a tree.
_TRAINING_ROWS_A_QUERY = 8
_MOST_HINTED_VALUES = 1000


@plain_data
class Queries(Matching):
    source: Source
    n_training: int
    id_column: str | None  # What names the queries, if that was asked for and the file has it.

    @property
    def all_notes(self) -> list[str]:
        """Complete once the rows have been read."""
        return self.source.notes + self.notes

    def read(self, kept: list[Batch] | None = None) -> Table:
        return self.renamed(self.source.read(self.requests, kept))

    def stream(
        self,
        work: Callable[[Batch, Table], tuple[bytes, EncodingNotes]],
        cells_a_row: int,
        label: str,
        remarks: EncodingNotes,
    ) -> Iterator[bytes]:
        """The text that `work` makes of each batch. Its remarks are added to those given."""
        rows = self.n_training // _TRAINING_ROWS_A_QUERY, max(_OUTPUT_CELLS // cells_a_row, 64)
        for text, more in self.source.stream(
            self.requests, lambda batch, table: work(batch, self.renamed(table)), rows, label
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
    with_id: bool = False,
    also: Sequence[str] = (),
) -> Iterator[Queries]:
    """Open a file, or else typed rows, which must have the features and all that is `required`.

    Any column of `also` that the file has is read as text.
    """
    reading = with_model_gaps(reading, model)
    needed = [*model.encoder.encodings, *filter(None, required)]

    def matched(source: Source) -> Queries:
        has_names = source.layout.header is not None or bool(source.reading.names)
        id_column = model.settings.id if with_id else None
        found = match_columns(
            model, source.names, has_names, needed, [id_column] if id_column else []
        )
        others = [own for name in also if (own := source.names.named(name))]
        if with_id and id_column not in found.own_names:
            id_column = _own_identifier(model, source, found)
            others += [id_column] if id_column else []
        others = [name for name in others if name not in found.requests]
        requests = found.requests | dict.fromkeys(others, ColumnRequest("text"))
        source.settle(requests)
        own_names = found.own_names | {name: name for name in others}
        return Queries(own_names, requests, found.notes, source, len(model.table), id_column)

    if path is None:
        plain = replace(reading, delimiter=",", header=True, names=(), skip_rows=0)
        yield matched(in_memory(TYPED_ROWS, _as_csv(rows, model), plain, HeaderHints()))
    else:
        with opened(path, reading, _hints(model)) as source:
            yield matched(source)


def _own_identifier(model: Model, source: Source, found: Matching) -> str | None:
    """A column that names the queries, although the model stores none like it."""
    origin = model.origin
    if origin.had_id is None:
        return None
    named = source.names.named(origin.id_column) if origin.id_column and origin.has_header else None
    likely = [named] if named and source.layout.header is not None else id_like_columns(source)
    taken = {*found.requests, *model.table.columns}
    return next((name for name in likely if name not in taken), None)


def _hints(model: Model) -> HeaderHints:
    origin, target = model.origin, model.settings.target
    texts = (
        c
        for c in model.table.columns.values()
        if c.codes is not None and c.name != model.settings.id
    )
    values = {folded(value) for column in texts for value in column.values[:_MOST_HINTED_VALUES]}
    names = {folded(name) for name in model.table.columns if origin.has_header}
    widths = origin.width, origin.width - (target is not None)
    return HeaderHints(names, values, widths, droppable=target)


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
