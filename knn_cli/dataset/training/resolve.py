"""From a training file and the options to a dataset and a spec. Nothing is left open after this."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from knn_cli.dataset.coordinates import coordinates_among
from knn_cli.dataset.dataset import Dataset, training_rows
from knn_cli.dataset.derived import TIME, cycle_sources, time_column, with_derived
from knn_cli.dataset.groups import group_keys
from knn_cli.dataset.schema import Schema
from knn_cli.dataset.training.file import TrainingFile
from knn_cli.dataset.training.roles import Roles, assign_roles, how_to_use_dates, numeric_features
from knn_cli.errors import KnnError, UsageError, listed, quoted
from knn_cli.options import DEFAULT_K, KRIGING_K, Options
from knn_cli.search.metrics import metric_named
from knn_cli.spec import OWN_SCALE, Spec
from knn_cli.table.column import MISSING, Column
from knn_cli.table.table import Table

_MAX_NAMED = 12


def resolve(file: TrainingFile, options: Options | None = None) -> tuple[Dataset, Spec]:
    """`options` may differ from the file's in how distance is measured."""
    options = options or file.options
    roles = assign_roles(file.table, options, file.names, file.unnamed)
    group, left_out = file.validation.group, {**roles.left_out, **file.left_out}
    if group is not None and group in left_out:
        left_out[group] = "the --group"
    roles = replace(roles, left_out=left_out)
    notes = [*file.notes, *_about_metric(roles, options), *_about_left_out(roles, file.left_out)]
    table, layout, id_column = file.table, file.layout, options.id
    if id_column is None and (found := _identifier(file, roles)):
        if file.keeps_id:
            id_column = found
            table = replace(table, columns=table.columns | {found: _with_text(table[found])})
        else:
            name = None if found in options.ignore else found
            layout = replace(layout, had_id=True, id_column=name)
    sources = cycle_sources(roles.features, file.names)
    if options.target is not None and (time := time_column(table, options, file.validation)):
        sources[TIME] = time
        table = with_derived(table, {TIME: time})
    schema = Schema(
        features=roles.features,
        target=options.target,
        task=options.task if options.target else None,
        id=id_column,
        case_sensitive=options.case_sensitive,
        layout=layout,
        group=group,
        has_group_keys=group is not None,
        no_shuffle=file.validation.no_shuffle,
        sources=sources,
    )
    read = [name for name in (*schema.stored_columns, group) if name and name not in sources]
    positions = {name: file.names.position[name] for name in (*read, *sources.values())}
    schema = replace(schema, layout=replace(layout, positions=positions))
    table, about_rows = training_rows(table, schema)
    notes += about_rows
    groups = None
    if group is not None:
        groups = group_keys(other_columns(file, table, [group])[group], options.case_sensitive)
    dataset = replace(Dataset.of(table, schema, groups), notes=notes, left_out=roles.left_out)
    spec = _spec(options, roles.metric).for_rows(len(dataset))
    return dataset, with_cutoff(spec, options.cutoff, dataset)


def with_cutoff(spec: Spec, typed: str | None, dataset: Dataset) -> Spec:
    """The spec under the --cutoff that was typed, if one was."""
    if typed is None:
        return spec
    if (labels := dataset.target.labels) is None:
        raise UsageError("--cutoff is for classes, and this target is a number; see --task.")
    label, _, share = typed.rpartition("=")
    if (place := labels.place(label.strip())) < 0:
        raise KnnError(
            f"--cutoff names {quoted(label)}, but the labels are {listed(labels.values)}."
        )
    return replace(spec, cutoff=(labels.values[place], float(share)), chose_cutoff=False)


def other_columns(file: TrainingFile, table: Table, names: Sequence[str]) -> Table:
    """More of the file's columns, for the rows that are in a dataset's table."""
    return file.table.only(names).take(file.table.row_numbers.searchsorted(table.row_numbers))


def _spec(options: Options, metric_name: str) -> Spec:
    metric = metric_named(metric_name)
    default_scale = metric.default_scale if metric.scalable and not options.text else OWN_SCALE
    pairs = (pair.rpartition("=") for pair in options.feature_weights if pair != "learn")
    k_rule = options.k if isinstance(options.k, str) else None
    spec = Spec(
        metric=metric_name,
        scale=options.scale or default_scale,
        p=options.p,
        feature_weights=tuple((name, float(weight)) for name, _, weight in pairs),
        learns_weights=options.learns_weights,
        learn_map=options.learn_map,
        seed=options.seed,
        kriging=options.kriging,
        log_target=options.log_target,
        k=options.k if isinstance(options.k, int) else KRIGING_K if options.kriging else DEFAULT_K,
        k_rule="thorough" if options.thorough else k_rule,
        weights=options.weights,
        class_weight=options.class_weight,
        local_linear=options.local_linear,
    )
    return spec.with_kriging() if spec.kriging else spec


def _identifier(file: TrainingFile, roles: Roles) -> str | None:
    """The column that names the rows, although --id does not say so."""
    found = [name for name in file.id_like if roles.kinds.get(name, "id") == "id"]
    found += [name for name, kind in roles.kinds.items() if kind == "id"]
    return next((name for name in found if name in roles.left_out), None)


def _with_text(column: Column) -> Column:
    """An identifier may have been read as whole numbers alone."""
    if column.codes is not None:
        return column
    values = [f"{number:.0f}" for number in column.floats.tolist()]
    codes = np.where(column.missing, MISSING, np.arange(len(values)))
    return Column(column.name, None, codes, values)


def _about_metric(roles: Roles, options: Options) -> list[str]:
    if options.metric is not None or options.kriging or options.thorough:
        return []
    if roles.metric == "haversine":
        return ["Distances are kilometres on the globe (haversine). --metric chooses another."]
    if coordinates := coordinates_among(numeric_features(roles.features)):
        return [
            f"{' and '.join(map(quoted, coordinates))} are used as plain numbers. To compare rows "
            "only by the kilometres between them, name the two with --lat and --lon."
        ]
    return []


def _about_left_out(roles: Roles, by_thorough: Collection[str]) -> list[str]:
    """Only the columns that the user did not leave out."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in roles.left_out.items():
        if name in roles.kinds or name in by_thorough:
            by_reason.setdefault(reason, []).append(name)
    if not by_reason:
        return []
    named = "; ".join(f"{listed(names, _MAX_NAMED)} ({why})" for why, names in by_reason.items())
    advice = how_to_use_dates(roles.kinds, roles.features)
    return [f"Left out {named}. To choose the columns yourself, use --features.{advice}"]
