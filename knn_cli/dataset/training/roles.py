"""Which columns are features, under which metric, and why the others are left out."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from knn_cli.dataset.coordinates import coordinates_among, find_coordinates
from knn_cli.dataset.derived import cycle_sources
from knn_cli.dataset.groups import repeats_among
from knn_cli.dataset.training.naming import possible_features
from knn_cli.errors import KnnError, UsageError, listed, quoted
from knn_cli.features.encoder import EncodingsByName
from knn_cli.features.encoding import ColumnFacts
from knn_cli.features.encodings import all_encodings
from knn_cli.features.kinds import (
    MAX_CLASSES,
    Kind,
    counts_rows,
    is_named_like_id,
    is_phrases,
    kind_of,
)
from knn_cli.options import Options
from knn_cli.plain_data import plain_data
from knn_cli.search.metrics import metric_named
from knn_cli.table.names import Names
from knn_cli.table.table import Table

BY_CYCLES = "by its cycles"
_REASONS: dict[Kind, str] = {"id": "identifier", "text": "free text"}


@plain_data
class Roles:
    features: EncodingsByName
    metric: str
    kinds: dict[str, Kind]  # Of every column that might have been a feature.
    left_out: dict[str, str]  # The reason for each other column but the target.


def assign_roles(table: Table, options: Options, names: Names, unnamed: Collection[str]) -> Roles:
    """The options must have the columns' real names."""
    kinds = column_kinds(table, options, possible_features(options, names), unnamed)
    kinds |= _named_kinds(table, options, names, kinds)
    named = {*options.features, *options.categorical, *options.text, options.lat, options.lon}
    columns = [
        ColumnFacts(table[name], kind, name in named, "text" if name in options.text else "")
        for name, kind in kinds.items()
        if kind != "empty"
    ]
    usual = _encodings_for(columns)
    metric = options.metric or _default_metric(usual, named, options)
    reasons = {name: _REASONS.get(kind, kind) for name, kind in kinds.items()}
    if metric_named(metric).reads == "coordinates":
        features = _coordinates(table, kinds, usual, options)
        reasons |= dict.fromkeys(usual, "not a coordinate")
    else:
        rivals = list(usual) or [name for name, kind in kinds.items() if kind == "text"]
        features = _encodings_for(
            [replace(c, metric=metric, is_alone=rivals == [c.column.name]) for c in columns]
        )
    for name, encoding in features.items():
        if table[name].problem and encoding.reads != "text":
            raise KnnError(table[name].problem)
        if encoding.is_block and metric_named(metric).reads == "sets":
            raise UsageError(
                f"{metric} cannot compare {quoted(name)} ({reasons[name]}). Use --categorical or "
                "--ignore for it, or another --metric."
            )
    left_out = _left_out(names, features, reasons, options)
    if not features:
        why = "; ".join(f"{quoted(name)}: {reason}" for name, reason in list(left_out.items())[:8])
        raise KnnError(
            f"{table.source} has no usable feature{f' ({why})' if why else ''}. Name a column of "
            "free text with --text, or any columns with --features."
            + how_to_use_dates(kinds, features)
        )
    return Roles(features, metric, kinds, left_out)


def how_to_use_dates(kinds: Mapping[str, Kind], used: Collection[str]) -> str:
    """Return a sentence of advice if a date was left out, and otherwise nothing."""
    date = next((name for name, kind in kinds.items() if kind == "date" and name not in used), None)
    if date is None:
        return ""
    return f" It takes a date, or a part of one: {date}.hour, .weekday, .month or .dayofyear."


def _named_kinds(
    table: Table, options: Options, names: Names, kinds: Mapping[str, Kind]
) -> dict[str, Kind]:
    """The kinds that only a column in --features can have."""
    named: dict[str, Kind] = {}
    for name in set(options.features).intersection(kinds).difference(options.categorical):
        if name not in names.position and kinds[name] != "empty":
            named[name] = "cycle"
        elif kinds[name] == "category" and is_phrases(table[name]):
            named[name] = "text"
    return named


def numeric_features(features: EncodingsByName) -> list[str]:
    return [name for name, encoding in features.items() if encoding.reads == "number"]


def column_kinds(
    table: Table, options: Options, names: list[str], unnamed: Collection[str]
) -> dict[str, Kind]:
    """Ids and free text are known by their distinct values, so each record is counted once."""
    kinds = _kinds(table, options, names, unnamed)
    in_doubt = any(
        name in unnamed or is_named_like_id(name) or len(table[name].values) > MAX_CLASSES
        for name, kind in kinds.items()
        if kind == "category" or (kind == "number" and table[name].codes is None)
    )
    if not in_doubt:
        return kinds
    compared = [*(name for name, kind in kinds.items() if kind != "id"), options.target]
    label_column = options.target if options.task == "classify" else None
    dates = [name for name, kind in kinds.items() if kind == "date"]
    if (repeats := repeats_among(table.only(filter(None, compared)), label_column, dates)) is None:
        return kinds
    return _kinds(table.take(np.unique(repeats, return_index=True)[1]), options, names, unnamed)


def _kinds(
    table: Table, options: Options, names: list[str], unnamed: Collection[str]
) -> dict[str, Kind]:
    kinds = {name: kind_of(table[name], name in unnamed, options.case_sensitive) for name in names}
    kinds |= {n: "category" for n in options.categorical if kinds.get(n, "empty") != "empty"}
    named = {*options.features, options.lat, options.lon}
    usable = [name for name in names if kinds[name] in ("number", "category") or name in named]
    counters = [name for name in usable if name not in named and counts_rows(table[name])]
    # A file's only column is no mere row number, whatever it looks like.
    return kinds | dict.fromkeys(counters, "id") if len(counters) < len(usable) else kinds


def _encodings_for(columns: list[ColumnFacts]) -> EncodingsByName:
    encodings = all_encodings().values()
    chosen = ((c.column.name, next((e for e in encodings if e.suits(c)), None)) for c in columns)
    return {name: encoding for name, encoding in chosen if encoding is not None}


def _default_metric(
    features: EncodingsByName, named: Collection[str | None], options: Options
) -> str:
    if options.text:
        return "cosine"
    # Kilometres leave no room for a category, but kriging can use one beside the coordinates.
    keeps_all = options.kriging or options.thorough
    needed = [n for n, each in features.items() if keeps_all or each.reads != "text" or n in named]
    on_a_map = (
        len(needed) == len(coordinates_among(numeric_features(features))) == 2
        and options.scale in (None, "none")
        and not (options.feature_weights or options.learn_map)
    )
    return "haversine" if on_a_map or options.lat or options.lon else "euclidean"


def _coordinates(
    table: Table, names: Collection[str], usual: EncodingsByName, options: Options
) -> EncodingsByName:
    lat, lon = find_coordinates(table, names, options)
    if others := [name for name in options.features if name in usual and name not in (lat, lon)]:
        raise UsageError(
            f"haversine compares coordinates alone, so it cannot use {listed(others)}. "
            "Leave that out of --features, or use another --metric without --lat and --lon."
        )
    return _encodings_for(
        [
            ColumnFacts(table[lat], "number", True, "lat"),
            ColumnFacts(table[lon], "number", True, "lon"),
        ]
    )


def _left_out(
    names: Names, features: EncodingsByName, reasons: dict[str, str], options: Options
) -> dict[str, str]:
    reasons = dict.fromkeys(options.ignore, "ignored") | {options.id or "": "identifier"} | reasons
    cycles = cycle_sources(features, names)
    reasons |= dict.fromkeys(cycles.values(), BY_CYCLES)
    unchosen = "not the --text column" if options.text else "not in --features"
    others = (name for name in names.all if name not in features and name != options.target)
    return {name: reasons.get(name, unchosen) for name in others}
