"""Building the dataset and the spec from a training file that has been read."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from knn_cli.dataset.conditions import conditions_of, notes_on_gaps, stored_sources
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
from knn_cli.table.names import Names
from knn_cli.table.table import Table

# The most columns that a note lists for each reason that they were left out.
_MAX_LISTED_COLUMNS = 12


def resolve(file: TrainingFile, options: Options | None = None) -> tuple[Dataset, Spec]:
    """Choose the features and the metric, and return the dataset and the spec.

    `options` defaults to the file's own. It may differ from them only in how distance is measured,
    since the columns have already been read.
    """
    options = options or file.options
    roles = _choose_roles(file, options)
    schema = _make_schema(file, roles, options)
    dataset = _make_dataset(file, schema)
    notes = [
        *file.notes,
        *_metric_notes(roles, options),
        *_left_out_notes(roles, file.left_out),
        *dataset.notes,
    ]
    dataset = replace(dataset, notes=notes, left_out=roles.left_out)
    spec = _make_spec(options, roles.metric).for_rows(len(dataset))
    return dataset, with_cutoff(spec, options.cutoff, dataset)


def with_cutoff(spec: Spec, typed: str | None, dataset: Dataset) -> Spec:
    """Return the spec with the --cutoff, typed as LABEL=SHARE, or unchanged if there is none."""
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


def _other_columns(file: TrainingFile, table: Table, names: Sequence[str]) -> Table:
    """Return the named columns of the file, for only the rows that remain in `table`."""
    return file.table.only(names).take(file.table.row_numbers.searchsorted(table.row_numbers))


def _choose_roles(file: TrainingFile, options: Options) -> Roles:
    """Assign the roles, with truer reasons for what --thorough, --group or --same left out."""
    roles = assign_roles(file.table, options, file.names, file.unnamed)
    group, left_out = file.validation.group, {**roles.left_out, **file.left_out}
    if group is not None and group in left_out:
        left_out[group] = "the --group"
    left_out |= {name: "the --same" for name in options.same if name in left_out}
    return replace(roles, left_out=left_out)


def _make_schema(file: TrainingFile, roles: Roles, options: Options) -> Schema:
    training, id_column, group = file.training_columns, options.id, file.validation.group
    if id_column is None and (identifier := _guess_identifier(file, roles)):
        if file.keeps_id:
            id_column = identifier
        else:
            name = None if identifier in options.ignore else identifier
            training = replace(training, had_id=True, id_column=name)
    sources = cycle_sources(roles.features, file.names)
    if options.target is not None and (time := time_column(file.table, options, file.validation)):
        sources[TIME] = time
    conditions = conditions_of(options, file.table)
    schema = Schema(
        features=roles.features,
        target=options.target,
        task=options.task if options.target else None,
        id=id_column,
        case_sensitive=options.case_sensitive,
        training_columns=training,
        group=group,
        has_group_keys=group is not None,
        no_shuffle=file.validation.no_shuffle,
        sources=sources | stored_sources(conditions),
        conditions=conditions,
    )
    return _with_positions(schema, file.names)


def _with_positions(schema: Schema, names: Names) -> Schema:
    """Note where each column that the schema uses lies, for matching files that have no header."""
    used = filter(None, [*schema.stored_columns, schema.group])
    in_file = [*(name for name in used if name not in schema.sources), *schema.sources.values()]
    positions = {name: names.position[name] for name in in_file}
    return replace(schema, training_columns=replace(schema.training_columns, positions=positions))


def _make_dataset(file: TrainingFile, schema: Schema) -> Dataset:
    """Return the usable rows as a dataset, whose notes count any rows that were left out."""
    table = file.table
    if schema.id is not None:
        table = replace(table, columns=table.columns | {schema.id: _id_as_text(table[schema.id])})
    if schema.time is not None:
        table = with_derived(table, {TIME: schema.time})
    table, notes = training_rows(with_derived(table, stored_sources(schema.conditions)), schema)
    notes += notes_on_gaps(schema.conditions, table)
    keys = None
    if (group := schema.group) is not None:
        keys = group_keys(_other_columns(file, table, [group])[group], schema.case_sensitive)
    shown = _other_columns(file, table, file.shown) if file.shown else None
    return replace(Dataset.of(table, schema, keys), notes=notes, shown=shown)


def _make_spec(options: Options, metric_name: str) -> Spec:
    metric = metric_named(metric_name)
    default_scale = metric.default_scale if metric.scalable and not options.text else OWN_SCALE
    pairs = (pair.rpartition("=") for pair in options.feature_weights if pair != "learn")
    k_rule = options.k if isinstance(options.k, str) else None
    default_k = KRIGING_K if options.kriging else DEFAULT_K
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
        k=options.k if isinstance(options.k, int) else default_k,
        k_rule="thorough" if options.thorough else k_rule,
        weights=options.weights,
        class_weight=options.class_weight,
        local_linear=options.local_linear,
    )
    return spec.with_kriging() if spec.kriging else spec


def _guess_identifier(file: TrainingFile, roles: Roles) -> str | None:
    """Return the name of a column that identifies the rows and is not a feature, if any."""
    identifiers = [name for name in file.id_like if roles.kinds.get(name, "id") == "id"]
    identifiers += [name for name, kind in roles.kinds.items() if kind == "id"]
    return next((name for name in identifiers if name in roles.left_out), None)


def _id_as_text(column: Column) -> Column:
    """Return an identifier as text. One that knn guessed may have been read only as numbers."""
    if column.codes is not None:
        return column
    values = [f"{number:.0f}" for number in column.floats.tolist()]
    codes = np.where(column.missing, MISSING, np.arange(len(values)))
    return Column(column.name, None, codes, values)


def _metric_notes(roles: Roles, options: Options) -> list[str]:
    """Return a note on how coordinates are compared, if the metric was left to the default."""
    if options.metric is not None or options.kriging or options.thorough:
        return []
    if roles.metric == "haversine":
        return ["Distances are kilometres on the globe (haversine). --metric chooses another."]
    coordinates = coordinates_among(numeric_features(roles.features))
    if coordinates and not options.limits_distance:
        return [
            f"{' and '.join(map(quoted, coordinates))} are used as plain numbers. To compare rows "
            "only by the kilometres between them, name the two with --lat and --lon."
        ]
    return []


def _left_out_notes(roles: Roles, by_thorough: Collection[str]) -> list[str]:
    """Return a note on the columns that knn left out, but not those that the user left out."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in roles.left_out.items():
        if name in roles.kinds or name in by_thorough:
            by_reason.setdefault(reason, []).append(name)
    if not by_reason:
        return []
    named = "; ".join(
        f"{listed(names, _MAX_LISTED_COLUMNS)} ({reason})" for reason, names in by_reason.items()
    )
    advice = how_to_use_dates(roles.kinds, roles.features)
    return [f"Left out {named}. To choose the columns yourself, use --features.{advice}"]
