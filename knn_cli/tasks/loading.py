"""Reading the columns and rows of a training file that might matter."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.errors import KnnError, UsageError, counted, listed, quoted
from knn_cli.features.kinds import could_be_classes, is_classes, is_named_like_id, kind_of
from knn_cli.features.roles import candidates, with_real_names
from knn_cli.files.columns import ColumnRequest
from knn_cli.files.header import HeaderHints
from knn_cli.files.records import Batch
from knn_cli.files.source import Source, opened
from knn_cli.flags import refuse
from knn_cli.model.model import TrainingLayout
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Settings, Validation
from knn_cli.table import Column, Names, Table, folded
from knn_cli.tasks.conflicts import conflicts

# Finds the settings that can have no effect, which are refused.
Idle = Callable[[Settings], Mapping[str, str]]


@plain_data
class Data:
    """A file's columns that might matter, without the rows that lack a target."""

    table: Table
    settings: Settings  # With real column names and the task.
    names: Names
    unnamed: frozenset[str]
    origin: TrainingLayout
    notes: list[str]
    id_like: Sequence[str] = ()  # Columns whose name and first rows are an identifier's.
    keeps_id: bool = False  # Whether an identifier serves as the --id, if none is given.


def hints_from(settings: Settings, *more: str | None) -> HeaderHints:
    """A row that holds a name that the user typed is the header."""
    typed = (
        settings.target,
        settings.id,
        settings.text,
        *settings.features,
        *settings.ignore,
        *more,
    )
    names = {folded(name) for name in typed if name}
    numbers = {name for name in names if name.isdecimal() and len(name) < 10}
    return HeaderHints({name for name in names if not name.isdecimal()}, numbers=numbers)


def load(
    path: str,
    reading: Reading,
    settings: Settings,
    needs_target: bool = True,
    validation: Validation | None = None,
    idle: Idle = conflicts,
    keep_id: bool = False,
) -> Data:
    validation = validation or Validation()
    with opened(path, reading, hints_from(settings, validation.group)) as source:
        if needs_target and settings.target is None:
            raise UsageError(
                f"Name the column to predict with --target. The columns of {source.name} are "
                f"{listed(source.names.all)}."
            )
        group = validation.group and source.names.find(validation.group, "--group")
        if group is not None:
            settings = with_real_names(settings, source.names)
            if group == settings.target:
                raise UsageError(f"{quoted(group)} is the target, so it cannot be the --group too.")
            if group not in (*settings.features, *settings.ignore):
                settings = replace(settings, ignore=(*settings.ignore, group))
        data = read(source, settings, filter(None, [group]), idle=idle, keep_id=keep_id)
    return replace(data, origin=replace(data.origin, group=group, no_shuffle=validation.no_shuffle))


def read(
    source: Source,
    settings: Settings,
    also: Iterable[str] = (),
    kept: list[Batch] | None = None,
    idle: Idle = conflicts,
    keep_id: bool = False,
) -> Data:
    """Read the columns that the settings need, and the text of those in `also`."""
    refuse(idle(settings))
    settings = with_real_names(settings, source.names)
    requests, id_like = wants_for(source, settings), [] if settings.id else id_like_columns(source)
    for name in *also, *(id_like if keep_id else ()):
        requests[name] = replace(requests.get(name, ColumnRequest("text")), keep_text=True)
    table = source.read(requests, kept)
    layout, reading, notes = source.layout, source.reading, source.notes
    named = layout.header is not None or bool(reading.names)
    origin = TrainingLayout(
        {}, len(layout.names), named, len(table), reading.na, reading.no_default_na
    )
    if settings.target is not None:
        table, task = labelled(table, settings.target, notes), settings.task
        if task is None:
            task = "classify" if is_classes(table[settings.target]) else "regress"
            notes += _about_task(table[settings.target], task)
        settings = replace(settings, task=task)
        refuse(idle(settings))
    return Data(table, settings, source.names, layout.unnamed, origin, notes, id_like, keep_id)


def id_like_columns(source: Source) -> list[str]:
    """The columns whose name and first rows are an identifier's, those with a name first."""
    unnamed = source.layout.unnamed
    likely = [name for name in source.names.all if name in unnamed or is_named_like_id(name)]
    likely.sort(key=lambda name: name in unnamed or folded(name).startswith("unnamed"))
    return [name for name in likely if kind_of(source.sample(name), name in unnamed, True) == "id"]


def wants_for(source: Source, settings: Settings) -> dict[str, ColumnRequest]:
    considered = candidates(settings, source.names)
    # Under hamming, a lone column of digits may be strings.
    plain = ColumnRequest(keep_text=settings.metric == "hamming" and len(considered) <= 3)
    requests = dict.fromkeys(considered, plain)
    requests |= {
        name: replace(plain, kind="measure") for name in settings.features if name in requests
    }
    requests |= {
        n: ColumnRequest("text")
        for n in (*settings.categorical, settings.text)
        if n and n in requests
    }
    if settings.id:
        requests[settings.id] = ColumnRequest("text")
    if (target := settings.target) is not None:
        task = settings.task or ("classify" if target in settings.categorical else None)
        if task is None:
            requests[target] = ColumnRequest(
                "target", keep_text=could_be_classes(source.sample(target))
            )
        else:
            requests[target] = ColumnRequest("text" if task == "classify" else "number")
    return requests


def labelled(table: Table, target: str, notes: list[str]) -> Table:
    """The rows that have a target."""
    column = table[target]
    if column.problem:
        raise KnnError(f"{column.problem} If the target is a class, add --task classify.")
    return without(table, column.missing, f"no {quoted(target)}", notes)


def without(table: Table, unwanted: Ints, lack: str, notes: list[str]) -> Table:
    if not unwanted.any():
        return table
    if unwanted.all():
        raise KnnError(f"{table.source}: every row has {lack}.")
    notes.append(f"{table.source}: left out {counted(int(unwanted.sum()), 'row')} with {lack}.")
    return table.take(np.flatnonzero(~unwanted))


def _about_task(column: Column, task: str) -> list[str]:
    name = quoted(column.name)
    if task == "regress":
        return [f"Task: regress, since {name} is a number; --task classify makes it a class."]
    note = f"Task: classify, since {name} has {counted(column.n_distinct, 'distinct value')}."
    if column.numbers is not None and column.n_distinct >= 5:
        note += " If they are amounts or grades, --task regress may suit them better."
    return [note]
