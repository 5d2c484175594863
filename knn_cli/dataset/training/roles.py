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
    holds_phrases,
    is_named_like_id,
    kind_of,
    looks_like_row_numbers,
)
from knn_cli.options import Options
from knn_cli.plain_data import plain_data
from knn_cli.search.metrics import metric_named
from knn_cli.table.names import Names
from knn_cli.table.table import Table

# The reason given for a date column that is not a feature itself, although its cycles are.
BY_CYCLES = "by its cycles"
_REASONS: dict[Kind, str] = {"id": "identifier", "text": "free text"}


@plain_data
class Roles:
    features: EncodingsByName
    metric: str
    kinds: dict[str, Kind]  # The kind of every column that the options allowed as a feature.
    left_out: dict[str, str]  # The reason for each column that is neither feature nor target.


def assign_roles(table: Table, options: Options, names: Names, unnamed: Collection[str]) -> Roles:
    """Choose the metric, the features and their encodings. The options must have real names."""
    kinds = column_kinds(table, options, possible_features(options, names), unnamed)
    kinds |= _kinds_of_named_features(table, options, names, kinds)
    named = {*options.features, *options.categorical, *options.text, *options.compared_coordinates}
    columns = [
        ColumnFacts(table[name], kind, name in named, "text" if name in options.text else "")
        for name, kind in kinds.items()
        if kind != "empty"
    ]
    # The default metric depends on the encodings, and the encodings depend on the metric. So start
    # from the encodings that the columns would have under Euclidean distance.
    usual = _encodings_for(columns)
    metric = options.metric or _default_metric(usual, named, options)
    reasons = {name: _REASONS.get(kind, kind) for name, kind in kinds.items()}
    if metric_named(metric).reads == "coordinates":
        features = _coordinate_features(table, kinds, usual, options)
        reasons |= dict.fromkeys(usual, "not a coordinate")
    else:
        usable = list(usual) or [name for name, kind in kinds.items() if kind == "text"]
        features = _encodings_for(
            [replace(c, metric=metric, is_alone=usable == [c.column.name]) for c in columns]
        )
    for name, encoding in features.items():
        if table[name].problem and encoding.reads != "text":
            raise KnnError(table[name].problem)
        if encoding.is_block and metric_named(metric).reads == "sets":
            raise UsageError(
                f"{metric} cannot compare {quoted(name)} ({reasons[name]}). Use --categorical or "
                "--ignore for it, or another --metric."
            )
    left_out = _reasons_left_out(names, features, reasons, options)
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


def _kinds_of_named_features(
    table: Table, options: Options, names: Names, kinds: Mapping[str, Kind]
) -> dict[str, Kind]:
    """Return the kinds that a column gets only when --features names it.

    A name that is not in the file is a cycle, and a category made of phrases is free text.
    """
    named: dict[str, Kind] = {}
    for name in set(options.features).intersection(kinds).difference(options.categorical):
        if name not in names.position and kinds[name] != "empty":
            named[name] = "cycle"
        elif kinds[name] == "category" and holds_phrases(table[name]):
            named[name] = "text"
    return named


def numeric_features(features: EncodingsByName) -> list[str]:
    return [name for name, encoding in features.items() if encoding.reads == "number"]


def column_kinds(
    table: Table, options: Options, names: list[str], unnamed: Collection[str]
) -> dict[str, Kind]:
    """Return the kind of each named column.

    Identifiers and free text are recognised by their share of distinct values. Repeats lower that
    share, so if there are any, the columns are judged again with one row for each observation.
    """
    kinds = _kinds_from_all_rows(table, options, names, unnamed)
    might_be_id_or_text = any(
        name in unnamed or is_named_like_id(name) or len(table[name].values) > MAX_CLASSES
        for name, kind in kinds.items()
        if kind == "category" or (kind == "number" and table[name].codes is None)
    )
    if not might_be_id_or_text:
        return kinds
    compared = [*(name for name, kind in kinds.items() if kind != "id"), options.target]
    label_column = options.target if options.task == "classify" else None
    dates = [name for name, kind in kinds.items() if kind == "date"]
    if (repeats := repeats_among(table.only(filter(None, compared)), label_column, dates)) is None:
        return kinds
    first_rows = np.unique(repeats, return_index=True)[1]
    return _kinds_from_all_rows(table.take(first_rows), options, names, unnamed)


def _kinds_from_all_rows(
    table: Table, options: Options, names: list[str], unnamed: Collection[str]
) -> dict[str, Kind]:
    kinds = {name: kind_of(table[name], name in unnamed, options.case_sensitive) for name in names}
    kinds |= {n: "category" for n in options.categorical if kinds.get(n, "empty") != "empty"}
    named = {*options.features, *options.compared_coordinates}
    usable = [name for name in names if kinds[name] in ("number", "category") or name in named]
    row_numbers = [
        name for name in usable if name not in named and looks_like_row_numbers(table[name])
    ]
    # Columns that look like row numbers are identifiers, unless no other column is usable.
    if len(row_numbers) < len(usable):
        kinds |= dict.fromkeys(row_numbers, "id")
    return kinds


def _encodings_for(columns: list[ColumnFacts]) -> EncodingsByName:
    """Give each column the first encoding that suits it. A column that none suits is left out."""
    encodings, chosen = all_encodings().values(), {}
    for facts in columns:
        for encoding in encodings:
            if encoding.suits(facts):
                chosen[facts.column.name] = encoding
                break
    return chosen


def _default_metric(
    features: EncodingsByName, named: Collection[str | None], options: Options
) -> str:
    """Return cosine for --text, haversine for rows that are places on a map, or else euclidean."""
    if options.text:
        return "cosine"
    # Haversine compares coordinates alone, so it is worth dropping a category that the user did not
    # name. Kriging, which --thorough may choose, can use the category beside the coordinates.
    keeps_all = options.kriging or options.thorough
    needed = [
        name
        for name, encoding in features.items()
        if keeps_all or encoding.reads != "text" or name in named
    ]
    coordinates = set(coordinates_among(numeric_features(features)))
    on_a_map = (
        len(needed) == 2
        and set(needed) in (coordinates, {options.lat, options.lon})
        and options.scale in (None, "none")
        and not (options.feature_weights or options.learn_map)
    )
    return "haversine" if on_a_map or options.compared_coordinates else "euclidean"


def _coordinate_features(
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


def _reasons_left_out(
    names: Names, features: EncodingsByName, reasons: dict[str, str], options: Options
) -> dict[str, str]:
    """Return why each column is not a feature, adding to the `reasons` that its kind gives."""
    by_flags = dict.fromkeys(options.ignore, "ignored")
    if options.id:
        by_flags[options.id] = "identifier"
    reasons = by_flags | reasons
    cycles = cycle_sources(features, names)
    reasons |= dict.fromkeys(cycles.values(), BY_CYCLES)
    unchosen = "not the --text column" if options.text else "not in --features"
    others = (name for name in names.all if name not in features and name != options.target)
    return {name: reasons.get(name, unchosen) for name in others}
