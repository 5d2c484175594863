"""Converting the contents of an older model file to the current format."""

import re
from dataclasses import replace

import numpy as np

from knn_cli.model.file.description import Description
from knn_cli.options import METRICS
from knn_cli.search.metrics import metric_named
from knn_cli.spec import OWN_SCALE
from knn_cli.table.column import Column
from knn_cli.table.table import Table

# The labels that format 1 treated as numbers. A label with a leading zero, such as 007, was text.
_NUMBER = re.compile(r"[-+]?(?!0\d)(?:\d{1,15}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?", re.ASCII)


def from_format_1(description: Description, table: Table) -> tuple[Description, Table]:
    """Return a format 1 model's description and training rows in the current format.

    Format 1 held the options as they were typed, and left out a feature's default values.
    """
    old = description["settings"]
    features = [{"weight": 1.0} | feature for feature in description["features"]]
    metric = metric_named(old["metric"]) if old["metric"] in METRICS else None
    default_scale = OWN_SCALE
    if metric and metric.scalable and not old["text"]:
        default_scale = metric.default_scale
    pairs = [pair.rpartition("=") for pair in old["feature_weights"] if pair != "learn"]
    settings = old | {
        "scale": old["scale"] or default_scale,
        "feature_weights": {name: float(weight) for name, _, weight in pairs},
        "learns_weights": "learn" in old["feature_weights"],
    }
    if old["metric"] == "haversine":
        features[0]["encoding"], features[1]["encoding"] = "latitude", "longitude"
    # The only part of a column's style that format 1 kept was the date order.
    styles = dict[str, Description]({name: {} for name in table.columns})
    for feature in features:
        styles[feature["name"]]["date_order"] = feature.pop("date_order", "")
    # Format 1 did not say whether the training file had an id column that the model left out.
    origin = description["origin"] | {"had_id": None}
    if (target := table[old["target"]]).codes is not None:
        table = replace(table, columns=table.columns | {target.name: _with_merged_labels(target)})
    changed = {"settings": settings, "features": features, "styles": styles, "origin": origin}
    return description | changed, table


def _with_merged_labels(column: Column) -> Column:
    """Return the column with labels that are equal as numbers merged, as format 1 merged them.

    For example, 3.1 and 3.10 become one label, in whichever spelling is commoner.
    """
    code_by_number: dict[float, int] = {}
    new_codes = list(range(len(column.values)))
    for code in sorted(new_codes, key=lambda code: (-column.counts[code], column.values[code])):
        if _NUMBER.fullmatch(column.values[code]):
            new_codes[code] = code_by_number.setdefault(float(column.values[code]), code)
    return replace(column, codes=np.array([*new_codes, -1], np.int32).take(column.text_codes))
