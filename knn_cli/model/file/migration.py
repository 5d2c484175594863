"""Bringing what an older model file holds up to the current format."""

import re
from dataclasses import replace

import numpy as np

from knn_cli.model.file.description import Record
from knn_cli.options import METRICS
from knn_cli.search.metrics import metric_named
from knn_cli.spec import OWN_SCALE
from knn_cli.table.column import Column
from knn_cli.table.table import Table

# What format 1 took for a number among labels. One with a leading zero was a code.
_NUMBER = re.compile(r"[-+]?(?!0\d)(?:\d{1,15}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?", re.ASCII)


def from_format_1(record: Record, table: Table) -> tuple[Record, Table]:
    """Format 1 held the options as they were typed, and left out a feature's default values."""
    old, features = record["settings"], [{"weight": 1.0} | each for each in record["features"]]
    metric = metric_named(old["metric"]) if old["metric"] in METRICS else None
    has_scale = metric and metric.scalable and not old["text"]
    pairs = [pair.rpartition("=") for pair in old["feature_weights"] if pair != "learn"]
    settings = old | {
        "scale": old["scale"] or (metric.default_scale if metric and has_scale else OWN_SCALE),
        "feature_weights": {name: float(weight) for name, _, weight in pairs},
        "learns_weights": "learn" in old["feature_weights"],
    }
    if old["metric"] == "haversine":
        features[0]["encoding"], features[1]["encoding"] = "latitude", "longitude"
    # It knew nothing of a column's style but its date order, nor of an id that it did not store.
    styles = dict[str, Record]({name: {} for name in table.columns})
    for feature in features:
        styles[feature["name"]]["date_order"] = feature.pop("date_order", "")
    origin = record["origin"] | {"had_id": None}
    if (target := table[old["target"]]).codes is not None:
        table = replace(table, columns=table.columns | {target.name: _with_merged_labels(target)})
    changed = {"settings": settings, "features": features, "styles": styles, "origin": origin}
    return record | changed, table


def _with_merged_labels(column: Column) -> Column:
    """In format 1, labels such as 3.1 and 3.10 were one, in their commonest spelling."""
    commonest: dict[float, int] = {}
    moved = list(range(len(column.values)))
    for place in sorted(moved, key=lambda place: (-column.counts[place], column.values[place])):
        if _NUMBER.fullmatch(column.values[place]):
            moved[place] = commonest.setdefault(float(column.values[place]), place)
    return replace(column, codes=np.array([*moved, -1], np.int32).take(column.text_codes))
