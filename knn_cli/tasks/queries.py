"""Matching a file of queries, or rows typed on the command line, to a model's columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from knn_cli.arrays import Ints
from knn_cli.errors import KnnError, UsageError, counted, listed, quoted, suggestion
from knn_cli.features.encoder import Feature
from knn_cli.files.cells import Cells
from knn_cli.files.columns import Want
from knn_cli.files.header import Hints
from knn_cli.files.records import Batch
from knn_cli.files.source import Source, in_memory, opened
from knn_cli.files.writer import Writer
from knn_cli.model.model import Model
from knn_cli.settings import Reading
from knn_cli.table import Names, Table, folded

T = TypeVar("T")

# Cells of output made from one batch, which bounds memory when k or the classes are many.
_OUTPUT_CELLS = 1 << 21
_MOST_HINTED_VALUES = 1000


@dataclass(frozen=True)
class Queries:
    source: Source
    own_names: dict[str, str]  # What the file calls each of the model's columns.
    wants: dict[str, Want]  # By the file's names.
    notes: list[str]

    def renamed(self, table: Table) -> Table:
        """The table with the model's names as keys. Each column keeps its own for messages."""
        return replace(table, columns={name: table[own] for name, own in self.own_names.items()})

    def read(self, jobs: int | None, kept: list[Batch] | None = None) -> Table:
        table = self.source.read(self.wants, jobs, kept)
        table.check()
        return self.renamed(table)

    def stream(
        self, work: Callable[[Batch, Table], T], cells_a_row: int, jobs: int | None, label: str
    ) -> Iterator[T]:
        most_rows = max(_OUTPUT_CELLS // cells_a_row, 64)
        return self.source.stream(
            self.wants,
            lambda batch, table: work(batch, self.renamed(table)),
            most_rows,
            jobs,
            label,
        )


def names_of_rows(table: Table, id_column: str | None, rows: Ints) -> Cells | Ints:
    """What the output calls these rows: their id, or else their number from 1."""
    if id_column not in table.columns:
        return table.row_numbers.take(rows)
    return Cells(table[str(id_column)].text_codes.take(rows), table[str(id_column)].values)


@contextmanager
def opened_queries(
    model: Model,
    path: str | None,
    rows: Sequence[str],
    reading: Reading,
    required: Sequence[str | None] = (),
    optional: Sequence[str | None] = (),
) -> Iterator[Queries]:
    """Open a file, or else typed rows. Besides the features, it must have the `required` columns."""
    # What meant missing in training still does.
    na = tuple(dict.fromkeys([*reading.na, *model.origin.na]))
    reading = replace(
        reading, na=na, no_default_na=reading.no_default_na or model.origin.no_default_na
    )
    needed = [*model.encoder.encodings, *filter(None, required)]
    if path is None:
        plain = Reading(
            ",", reading.decimal, header=True, na=na, no_default_na=reading.no_default_na
        )
        source = in_memory("--row", _as_csv(rows, model), replace(plain, skip_rows=0), Hints())
        yield _matched(model, source, needed, list(filter(None, optional)), typed=True)
    else:
        with opened(path, reading, _hints(model)) as source:
            yield _matched(model, source, needed, list(filter(None, optional)), typed=False)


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


def _matched(
    model: Model, source: Source, needed: list[str], optional: list[str], typed: bool
) -> Queries:
    notes = source.notes
    has_names = source.layout.header is not None or bool(source.reading.names)
    found = {name: source.names.named(name) for name in needed + optional} if has_names else {}
    lacking = [name for name in needed if found.get(name) is None]
    if lacking and has_names and (model.origin.has_header or typed):
        others = [name for name in source.names.all if name not in found.values()]
        advice = (
            f"Give each as NAME=VALUE, or as {lacking[0]}= if it is unknown."
            if typed
            else f"It has {listed(source.names.all)}."
        )
        raise KnnError(
            f"{source.name} lacks {'the column' if len(lacking) == 1 else 'the columns'} "
            f"{listed(lacking)}, which the model needs.{suggestion(lacking[0], others)} {advice}"
        )
    if lacking:
        found = dict(_by_position(model, source.names, needed, optional))
        if model.origin.has_header:
            notes.append(f"{source.name} has no header, so its columns were matched by position.")
    own_names = {name: own for name, own in found.items() if own is not None}
    if len(set(own_names.values())) < len(own_names):
        raise KnnError(
            f"{source.name} must name these columns in their exact case: {listed(needed)}."
        )
    features = {feature.name: feature for feature in model.encoder.features}
    wants = {own: _want(model, name, features.get(name)) for name, own in own_names.items()}
    return Queries(source, own_names, wants, notes)


def _by_position(
    model: Model, names: Names, needed: list[str], optional: list[str]
) -> dict[str, str]:
    """The training file's columns, with or without the target; or just the features."""
    positions, width, target = model.origin.positions, model.origin.width, model.settings.target
    features = sorted(model.encoder.encodings, key=positions.__getitem__)
    layouts = {len(features): {name: place for place, name in enumerate(features)}}
    if target is not None:
        rest = (name for name in positions if name != target)
        layouts[width - 1] = {n: positions[n] - (positions[n] > positions[target]) for n in rest}
    layouts[width] = dict(positions)
    widths = [count for count, layout in layouts.items() if all(name in layout for name in needed)]
    if len(names.all) not in widths:
        raise KnnError(
            f"{names.source} has {counted(len(names.all), 'column')}, but matching by position "
            f"needs {' or '.join(map(str, sorted(widths)))}, as in the training file. Check the file, "
            "or name its columns with --names."
        )
    layout = layouts[len(names.all)]
    return {name: names.all[layout[name]] for name in needed + optional if name in layout}


def _want(model: Model, name: str, feature: Feature | None) -> Want:
    if feature is not None and feature.encoding == "date":
        return Want("date", date_order=feature.date_order)
    if feature is not None and feature.encoding == "flag":
        return Want()
    return Want("number" if model.table[name].codes is None else "text")


def _as_csv(rows: Sequence[str], model: Model) -> str:
    """Rows typed as a=1,b=2, or as bare values in the order of the features."""
    features = sorted(model.encoder.encodings, key=model.origin.positions.__getitem__)
    parsed = [_typed_row(row, features) for row in rows]
    if any(row.keys() != parsed[0].keys() for row in parsed):
        raise UsageError("Every --row must name the same columns; write NAME= for a missing value.")
    lines = [list(parsed[0]), *([row[name] for name in parsed[0]] for row in parsed)]
    writer = Writer()
    # A row of nothing but gaps would be taken for a blank line.
    if any(not any(line) for line in lines):
        raise UsageError("A --row needs at least one value.")
    return "".join(b",".join(map(writer.cell, line)).decode() + "\n" for line in lines)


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
