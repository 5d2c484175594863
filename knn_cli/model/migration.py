"""Bringing what an older model file holds up to the current format."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from knn_cli.table import Column, Table

# What format 1 took for a number among labels. One with a leading zero was a code.
_NUMBER = re.compile(r"[-+]?(?!0\d)(?:\d{1,15}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?", re.ASCII)


def from_format_1(description: dict[str, Any], table: Table) -> tuple[dict[str, Any], Table]:
    """Format 1 knew nothing of a column's style but its date order, nor of an unstored id."""
    styles: dict[str, dict[str, str]] = {name: {} for name in table.columns}
    for feature in description["features"]:
        styles[feature["name"]]["date_order"] = feature.pop("date_order", "")
    target = table[description["settings"]["target"]]
    if target.codes is not None:
        table = replace(table, columns=table.columns | {target.name: _with_merged_labels(target)})
    origin = description["origin"] | {"had_id": None}
    return description | {"styles": styles, "origin": origin}, table


def _with_merged_labels(column: Column) -> Column:
    """In format 1, labels such as 3.1 and 3.10 were one, in their commonest spelling."""
    commonest: dict[float, int] = {}
    moved = list(range(len(column.values)))
    for place in sorted(moved, key=lambda place: (-column.counts[place], column.values[place])):
        if _NUMBER.fullmatch(column.values[place]):
            moved[place] = commonest.setdefault(float(column.values[place]), place)
    return replace(column, codes=np.array([*moved, -1], np.int32).take(column.text_codes))
