"""From a training file to the rows and columns that a model is fitted on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.errors import KnnError, UsageError, counted, listed, quoted
from knn_cli.features.categories import ABSENT, Categories
from knn_cli.features.encoder import flags_in
from knn_cli.features.kinds import could_be_classes, is_classes
from knn_cli.features.roles import Encoding, Roles, assign_roles, candidates, with_real_names
from knn_cli.files.columns import Want
from knn_cli.files.header import Hints
from knn_cli.files.records import Batch
from knn_cli.files.source import Source, opened
from knn_cli.flags import spelled
from knn_cli.frozen import frozen
from knn_cli.model.model import Model, Origin
from knn_cli.search.metrics import metric_named
from knn_cli.settings import Reading, Settings
from knn_cli.table import Column, Names, Table, folded


@frozen
class Data:
    """A file's columns that might matter, without the rows that lack a target."""

    table: Table
    settings: Settings  # With real column names and the task.
    names: Names
    unnamed: frozenset[str]
    origin: Origin
    notes: list[str]
    group: str | None = None


@frozen
class Training:
    table: Table  # The features, the target and the id, as a model stores them.
    settings: Settings  # With the metric too.
    roles: Roles
    origin: Origin
    notes: list[str]
    groups: Ints | None = None  # Each row's group, if rows must be held out in groups.

    @classmethod
    def of(cls, model: Model) -> "Training":
        roles = Roles(model.encoder.encodings, {}, {}, model.encoder.metric_name)
        return cls(model.table, model.settings, roles, model.origin, [])


def conflicts(settings: Settings) -> dict[str, str]:
    """The settings that are given but can have no effect, each with the reason."""
    name = settings.metric or ("haversine" if settings.lat or settings.lon else "euclidean")
    metric = metric_named(name)
    reasons = {}
    if not metric.takes_p:
        reasons["p"] = "it is the power of --metric minkowski"
    if not metric.scalable and not settings.scale == metric.default_scale == "none":
        reasons["scale"] = f"{name} has a scale of its own"
    if not metric.weighable:
        reasons["feature_weights"] = f"{name} does not weigh columns"
    if name != "euclidean":
        reasons["learn_map"] = "it needs --metric euclidean"
    if metric.reads != "coordinates":
        reasons |= dict.fromkeys(("lat", "lon"), "it is for --metric haversine")
    if settings.text:
        others = ["p", "feature_weights", "learn_map", "local_linear", "lat", "lon"]
        others += ["features", "categorical"] + ["metric"] * (name != "cosine")
        others += ["scale"] * (settings.scale != "none")
        reasons |= dict.fromkeys(others, "--text compares words alone, under cosine distance")
    if settings.task == "regress" and settings.class_weight != "none":
        reasons["class_weight"] = "the target is a number; --task classify makes it a class"
    return {name: reason for name, reason in reasons.items() if getattr(settings, name)}


def refuse(reasons: Mapping[str, str]) -> None:
    for name, reason in reasons.items():
        raise UsageError(f"{spelled(name)} can have no effect: {reason}.")


def hints_from(settings: Settings, *more: str | None) -> Hints:
    """A row that holds a name that the user typed is the header."""
    typed = (
        settings.target,
        settings.id,
        settings.text,
        *settings.features,
        *settings.ignore,
        *more,
    )
    return Hints({folded(name) for name in typed if name and not name.isdecimal()})


def load(
    path: str,
    reading: Reading,
    settings: Settings,
    needs_target: bool = True,
    group: str | None = None,
    checked: bool = False,
) -> Data:
    """With `checked`, the caller answers for settings that can have no effect."""
    with opened(path, reading, hints_from(settings, group)) as source:
        if needs_target and settings.target is None:
            raise UsageError(
                f"Name the column to predict with --target. The columns of {source.name} are "
                f"{listed(source.names.all)}."
            )
        if group is None:
            return read(source, settings, checked=checked)
        group = source.names.find(group, "--group")
        named = with_real_names(settings, source.names)
        if group == named.target:
            raise UsageError(f"{quoted(group)} is the target, so it cannot be the --group too.")
        if group not in (*named.features, *named.ignore):
            named = replace(named, ignore=(*named.ignore, group))
        return replace(read(source, named, also=[group], checked=checked), group=group)


def read(
    source: Source,
    settings: Settings,
    also: Iterable[str] = (),
    kept: list[Batch] | None = None,
    checked: bool = False,
) -> Data:
    """Read the columns that the settings need, and the text of those in `also`."""
    refuse({} if checked else conflicts(settings))
    settings = with_real_names(settings, source.names)
    wants = wants_for(source, settings)
    wants |= {name: replace(wants.get(name, Want("text")), keep_text=True) for name in also}
    table = source.read(wants, kept)
    layout, reading, notes = source.layout, source.reading, source.notes
    named = layout.header is not None or bool(reading.names)
    origin = Origin({}, len(layout.names), named, len(table), reading.na, reading.no_default_na)
    if settings.target is not None:
        table, task = labelled(table, settings.target, notes), settings.task
        if task is None:
            task = "classify" if is_classes(table[settings.target]) else "regress"
            notes += _about_task(table[settings.target], task)
        settings = replace(settings, task=task)
        refuse({} if checked else conflicts(settings))
    return Data(table, settings, source.names, layout.unnamed, origin, notes)


def wants_for(source: Source, settings: Settings) -> dict[str, Want]:
    considered = candidates(settings, source.names)
    # Under hamming, a lone column of digits may be strings.
    plain = Want(keep_text=settings.metric == "hamming" and len(considered) <= 3)
    wants = dict.fromkeys(considered, plain)
    wants |= {name: replace(plain, kind="measure") for name in settings.features if name in wants}
    wants |= {n: Want("text") for n in (*settings.categorical, settings.text) if n and n in wants}
    if settings.id:
        wants[settings.id] = Want("text")
    if (target := settings.target) is not None:
        task = settings.task or ("classify" if target in settings.categorical else None)
        if task is None:
            wants[target] = Want(keep_text=could_be_classes(source.sample(target)))
        else:
            wants[target] = Want("text" if task == "classify" else "number")
    return wants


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


def training_set(data: Data, settings: Settings | None = None) -> Training:
    """Choose the features. `settings` may differ from the data's in how distance is measured."""
    settings = settings or data.settings
    roles = assign_roles(data.table, settings, data.names, data.unnamed)
    notes = list(data.notes)
    if roles.metric == "haversine" and settings.metric is None:
        notes.append("Using haversine: distances are kilometres. --metric names another metric.")
    unasked = {
        name: reason
        for name, reason in roles.left_out.items()
        if name in roles.kinds and name != settings.id
    }
    if unasked:
        shown = [f"{quoted(name)} ({reason})" for name, reason in list(unasked.items())[:12]]
        more = f" and {len(unasked) - len(shown):,} more" * (len(unasked) > len(shown))
        notes.append(f"Left out {', '.join(shown)}{more}; --features chooses the columns.")
    settings = replace(settings, metric=roles.metric)
    table = stored(data.table, roles.features, settings, notes)
    positions = {name: data.names.position[name] for name in table.columns}
    training = Training(table, settings, roles, replace(data.origin, positions=positions), notes)
    if data.group is None:
        return training
    column = rows_of(data, training, [data.group])[data.group]
    return replace(training, groups=group_codes(column, settings.case_sensitive))


def stored(
    table: Table, encodings: Mapping[str, Encoding], settings: Settings, notes: list[str]
) -> Table:
    """The rows and columns that a model holds, each column as numbers or as text but not both."""
    as_text = {name: how in ("category", "letters", "words") for name, how in encodings.items()}
    if settings.target is not None:
        as_text[settings.target] = settings.task == "classify"
    if settings.id is not None:
        as_text[settings.id] = True
    columns = {}
    for name, is_text in as_text.items():
        column = table[name]
        if encodings.get(name) == "flag":
            column = Column(name, flags_in(table, name))
        elif is_text:
            column = replace(column, numbers=None)
        elif column.codes is not None:
            column = replace(column, codes=None, values=())
        columns[name] = column
    table = replace(table, columns=columns)
    if metric_named(str(settings.metric)).reads == "coordinates":
        lacking = np.logical_or.reduce([table[name].missing for name in encodings])
        table = without(table, lacking, "no coordinates", notes)
    return table


def group_codes(column: Column, case_sensitive: bool) -> Ints:
    """Each row's group. A row with none is a group of its own."""
    groups = Categories.of(column, case_sensitive)
    codes = groups.codes(column).astype(np.intp)
    alone = np.flatnonzero(codes == ABSENT)
    codes[alone] = len(groups) + np.arange(len(alone))
    return codes


def rows_of(data: Data, training: Training, names: Sequence[str]) -> Table:
    """Other columns of the data, for the rows that are in the training set."""
    rows = data.table.row_numbers.searchsorted(training.table.row_numbers)
    return data.table.only(names).take(rows)
