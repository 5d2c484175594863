"""What a data file holds, and what knn would make of it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from knn_cli.errors import KnnError, UsageError
from knn_cli.features.categories import Categories
from knn_cli.features.kinds import Kind, is_classes, kind_of
from knn_cli.features.roles import Roles, with_real_names
from knn_cli.files.columns import ColumnRequest
from knn_cli.files.source import Source
from knn_cli.files.stream import display_name, open_binary
from knn_cli.model.model import Model
from knn_cli.model.storage import SIGNATURE_BYTES, is_model, read_model
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Settings
from knn_cli.table import Column, Table
from knn_cli.tasks.loading import hints_from, wants_for
from knn_cli.tasks.split import LEAST_ROWS_TO_JUDGE
from knn_cli.tasks.training import roles_in

_FIRST_ROWS = 5
_COMMONEST = 3


@plain_data
class ColumnSummary:
    name: str
    kind: Kind
    missing: int
    distinct: int
    used: bool
    reason: str | None  # Why it is not used.
    range: tuple[float, float] | None
    commonest: dict[str, int]


@plain_data
class Inspection:
    table: Table
    settings: Settings  # With real names, and the task if there is a target.
    read_as: dict[str, str | int | bool]
    first_rows: list[list[str]]
    columns: list[ColumnSummary]
    classes: dict[str, int] | None
    problem: str | None  # The first cell that could not be read.
    notes: list[str]


@contextmanager
def data_or_model(path: str, reading: Reading, settings: Settings) -> Iterator[Source | Model]:
    file: io.BufferedReader = open_binary(path)
    if is_model(file.peek(SIGNATURE_BYTES)):
        with file:
            yield read_model(display_name(path), file)
    else:
        with Source.of_file(display_name(path), file, reading, hints_from(settings)) as source:
            yield source


def class_counts(column: Column, case_sensitive: bool) -> dict[str, int]:
    labels = Categories.of(column, case_sensitive)
    codes = labels.codes(column)
    return dict(zip(labels.values, np.bincount(codes[codes >= 0]).tolist()))


def inspect_data(source: Source, settings: Settings) -> Inspection:
    settings = with_real_names(settings, source.names)
    requests = dict.fromkeys(source.names.all, ColumnRequest()) | wants_for(source, settings)
    table, notes = source.read(requests), source.notes
    problems = {name: c.problem for name, c in table.columns.items() if c.problem}
    problems = {name: p for name, p in problems.items() if name not in settings.ignore}
    try:
        readable = replace(settings, ignore=(*settings.ignore, *problems))
        roles = roles_in(table, readable, source.names, source.layout.unnamed)
    except UsageError:
        raise
    except KnnError as error:  # No usable feature: worth knowing, but there is still much to show.
        roles = Roles({}, {}, {}, "")
        notes.append(str(error))

    classes = None
    if (target := settings.target) is not None:
        task = settings.task or ("classify" if is_classes(table[target]) else "regress")
        settings = replace(settings, task=task)
        classes = (
            class_counts(table[target], settings.case_sensitive) if task == "classify" else None
        )
    reasons = roles.left_out | dict.fromkeys(problems, "unreadable cell") | {target or "": "target"}
    layout = source.layout
    return Inspection(
        table=table,
        settings=settings,
        read_as={
            "encoding": source.encoding,
            "delimiter": layout.delimiter,
            "decimal": source.dialect.mark,
            "header": layout.header is not None,
            "title_lines": layout.n_titles,
        },
        first_rows=layout.sample[:_FIRST_ROWS],
        columns=[
            _summary(c, roles, reasons.get(n), n in layout.unnamed, settings)
            for n, c in table.columns.items()
        ],
        classes=classes,
        problem=next(iter(problems.values()), None) if len(table) >= LEAST_ROWS_TO_JUDGE else None,
        notes=notes,
    )


def _summary(
    column: Column, roles: Roles, reason: str | None, unnamed: bool, settings: Settings
) -> ColumnSummary:
    kind = roles.kinds.get(column.name) or kind_of(column, unnamed, settings.case_sensitive)
    kind = "id" if column.name == settings.id else kind
    used, extremes, counts = column.name in roles.features, None, {}
    distinct = column.n_distinct
    if kind == "category" and column.codes is not None:
        counts = class_counts(column, settings.case_sensitive)
        distinct = len(counts)
    elif column.numbers is not None and kind in ("number", "id"):
        extremes = column.extremes
    elif kind != "empty" and column.codes is not None:
        places = np.argsort(-column.counts, kind="stable")[:_COMMONEST].tolist()
        counts = {column.values[place]: int(column.counts[place]) for place in places}
    commonest = dict(sorted(counts.items(), key=lambda pair: -pair[1])[:_COMMONEST])
    missing = int(column.missing.sum())
    return ColumnSummary(
        column.name,
        kind,
        missing,
        distinct,
        used,
        None if used else reason or kind,
        extremes,
        commonest,
    )
