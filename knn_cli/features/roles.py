"""Which columns are features, and why the others are left out."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from knn_cli.errors import KnnError, UsageError, listed, quoted
from knn_cli.features.kinds import Kind, counts_rows, kind_of
from knn_cli.plain_data import plain_data
from knn_cli.search.metrics import metric_named
from knn_cli.settings import Settings
from knn_cli.table import Column, Names, Table, folded

# How a feature is encoded. A "flag" is yes or no; "letters" are compared position by position.
Encoding = Literal["number", "date", "category", "flag", "letters", "words"]

YES = frozenset(["1", "1.0", "yes", "y", "true", "t"])
NO = frozenset(["0", "0.0", "no", "n", "false", "f"])

_REASONS: dict[Kind, str] = {
    "id": "identifier",
    "text": "free text",
    "date": "date",
    "empty": "empty",
}
_LATITUDE = {"lat", "latitude"}
_LONGITUDE = {"lon", "lng", "long", "longitude"}


@plain_data
class Roles:
    features: dict[str, Encoding]  # In the file's order; latitude first under haversine.
    left_out: dict[str, str]  # The reason for each.
    kinds: dict[str, Kind]
    metric: str


def with_real_names(settings: Settings, names: Names) -> Settings:
    """The settings with every column called by its header."""

    def one(flag: str) -> str | None:
        wanted = getattr(settings, flag)
        return None if wanted is None else names.find(wanted, f"--{flag}")

    pairs = [pair.rpartition("=") for pair in settings.feature_weights if pair != "learn"]
    if pairs and settings.learns_weights:
        raise UsageError("--feature-weights takes either learn or COLUMN=WEIGHT pairs, not both.")
    weights = [f"{names.find(name, '--feature-weights')}={weight}" for name, _, weight in pairs]
    weighted = Counter(pair.rpartition("=")[0] for pair in weights)
    if twice := [name for name, count in weighted.items() if count > 1]:
        raise UsageError(f"--feature-weights gives {quoted(twice[0])} two weights.")
    named = replace(
        settings,
        target=one("target"),
        id=one("id"),
        text=one("text"),
        lat=one("lat"),
        lon=one("lon"),
        features=names.find_all(settings.features, "--features"),
        ignore=names.find_all(settings.ignore, "--ignore"),
        categorical=names.find_all(settings.categorical, "--categorical"),
        feature_weights=tuple(weights) or settings.feature_weights,
    )
    chosen = [name for name in (*named.features, named.text, named.lat, named.lon) if name]
    for flag, others in ("--target", [named.target]), ("--id", [named.id]):
        if both := [name for name in chosen if name in others]:
            raise UsageError(f"{quoted(both[0])} is given to {flag}, so it cannot be a feature.")
    if named.target is not None and named.target in (named.id, *named.ignore):
        raise UsageError(f"{quoted(named.target)} is the target, so it cannot be left out.")
    return named


def candidates(settings: Settings, names: Names) -> list[str]:
    """The columns that might be features, in the file's order."""
    if settings.text:
        return [settings.text]
    chosen = {*settings.features, settings.lat, settings.lon} if settings.features else None
    excluded = {settings.target, settings.id, *settings.ignore}
    return [n for n in names.all if n not in excluded and (chosen is None or n in chosen)]


def assign_roles(table: Table, settings: Settings, names: Names, unnamed: Collection[str]) -> Roles:
    considered = candidates(settings, names)
    kinds = {
        name: kind_of(table[name], name in unnamed, settings.case_sensitive) for name in considered
    }
    forced = {*settings.features, *settings.categorical, settings.text, settings.lat, settings.lon}
    kinds |= {n: "category" for n in settings.categorical if kinds.get(n, "empty") != "empty"}
    used = [
        n for n in considered if kinds[n] != "empty" and (n in forced or kinds[n] not in _REASONS)
    ]
    counters = {n for n in used if n not in forced and counts_rows(table[n])}
    if len(counters) < len(used):
        kinds |= dict.fromkeys(counters, "id")
        used = [name for name in used if name not in counters]
    features = {name: _encoding(table[name], kinds[name], settings) for name in used}
    reasons = {name: _REASONS[kinds[name]] for name in considered if name not in features}

    metric = settings.metric or ("cosine" if settings.text else _default_metric(features, settings))
    if metric == "hamming":
        strings = used or [name for name in considered if kinds[name] == "text"]
        if len(strings) == 1 and _is_equal_length(table[strings[0]]):
            features = {strings[0]: "letters"}
    elif metric_named(metric).reads == "sets":
        features = {name: "flag" if _is_flag(table[name], e) else e for name, e in features.items()}
    elif metric_named(metric).reads == "coordinates":
        coordinates = _coordinates(table, considered, settings)
        if others := [name for name in settings.features if name in features.keys() - coordinates]:
            raise UsageError(
                f"haversine compares coordinates alone, so it cannot use {listed(others)}. "
                "Leave that out of --features, or use another --metric without --lat and --lon."
            )
        reasons |= {name: "not a coordinate" for name in features if name not in coordinates}
        features = dict.fromkeys(coordinates, "number")

    for name, encoding in features.items():
        if table[name].problem and encoding not in ("category", "letters", "words"):
            raise KnnError(table[name].problem)
    flagged = (
        dict.fromkeys(settings.ignore, "ignored") | {settings.id or "": "identifier"} | reasons
    )
    unchosen = "not the --text column" if settings.text else "not in --features"
    left_out = {
        name: flagged.get(name, unchosen)
        for name in names.all
        if name not in features and name != settings.target
    }
    if not features:
        why = "; ".join(f"{quoted(name)}: {reason}" for name, reason in list(left_out.items())[:8])
        raise KnnError(
            f"{table.source} has no usable feature{f' ({why})' if why else ''}. Name columns with "
            "--features, or a column of free text with --text."
        )
    return Roles(features, left_out, kinds, metric)


def _encoding(column: Column, kind: Kind, settings: Settings) -> Encoding:
    if column.name == settings.text:
        return "words"
    if kind == "category":
        return "category"
    if column.is_date:
        return "date"
    return "number" if column.numbers is not None or column.problem else "category"


def _named(names: Collection[str], words: set[str]) -> list[str]:
    """Columns called one of the words, or failing that, with one in their name: latitude_deg."""
    exact = [name for name in names if folded(name) in words]
    words = words - {"long"}
    return exact or [name for name in names if words & set(re.split(r"[\W_]+", folded(name)))]


def coordinates_among(features: Mapping[str, Encoding]) -> list[str]:
    """The latitude and the longitude, if exactly one number is named like each."""
    numeric = [name for name, encoding in features.items() if encoding == "number"]
    found = _named(numeric, _LATITUDE), _named(numeric, _LONGITUDE)
    return [*found[0], *found[1]] if len(found[0]) == len(found[1]) == 1 else []


def _default_metric(features: dict[str, Encoding], settings: Settings) -> str:
    named = {*settings.features, *settings.categorical}
    needed = [name for name, how in features.items() if how != "category" or name in named]
    on_a_map = (
        len(needed) == len(coordinates_among(features)) == 2
        and settings.scale in (None, "none")
        and not (settings.feature_weights or settings.learn_map)
    )
    return "haversine" if on_a_map or settings.lat or settings.lon else "euclidean"


def _coordinates(table: Table, considered: list[str], settings: Settings) -> list[str]:
    found = []
    for flag, words in ("lat", _LATITUDE), ("lon", _LONGITUDE):
        given = getattr(settings, flag)
        matches = [given] if given in considered else _named(considered, words)
        if len(matches) != 1:
            raise KnnError(
                f"haversine needs one column named {' or '.join(sorted(words))}, and "
                f"{table.source} has {listed(matches) or 'none'}. Name it with --{flag}, "
                "or use another --metric."
            )
        column = table[matches[0]]
        if column.numbers is None or column.missing.all():
            raise KnnError(
                column.problem
                or f"{table.source}: {quoted(column.name)} must hold decimal degrees."
            )
        found.append(column.name)
    if found[0] == found[1]:
        raise UsageError(f"{quoted(found[0])} cannot be both --lat and --lon.")
    return found


def _used_values(column: Column) -> list[str]:
    return [column.values[place] for place in np.flatnonzero(column.counts).tolist()]


def _is_equal_length(column: Column) -> bool:
    lengths = set(map(len, _used_values(column))) if column.codes is not None else set()
    return len(lengths) == 1 and min(lengths) > 1


def _is_flag(column: Column, encoding: Encoding) -> bool:
    return encoding != "category" or {folded(value) for value in _used_values(column)} <= YES | NO
