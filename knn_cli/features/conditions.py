"""The conditions of --same, --within and --before, and the numbers that the search checks."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.features.partitions import Partitions
from knn_cli.plain_data import plain_data
from knn_cli.search.conditions import Conditions
from knn_cli.search.metrics.haversine import EARTH_RADIUS_KM, on_sphere
from knn_cli.table.table import Table

# A table holds each column of a condition under its name with one of these in front. It thus has
# the form that the condition needs, even if the same column is a feature in another form. No file
# has such names, since names lose their outer spaces.
SAME_PREFIX, AMOUNT_PREFIX = " same ", " amount "
_MAX_DEGREES = {"latitude": 90, "longitude": 180}


@plain_data
class Condition:
    """One condition on one column. A distance takes two: its latitude, and then its longitude."""

    kind: Literal["same", "within", "before", "latitude", "longitude"]
    column: str
    # How far a neighbour may be from the query: in days for a date, in seconds for a duration, in
    # kilometres for a distance, and otherwise in the column's own unit.
    amount: float = 0.0
    typed_amount: str = ""
    is_date: bool = False

    @property
    def stored_name(self) -> str:
        return (SAME_PREFIX if self.kind == "same" else AMOUNT_PREFIX) + self.column


def as_options(conditions: Sequence[Condition]) -> dict[str, list[str]]:
    """Return what would be typed after each of --same, --within and --before."""
    options: dict[str, list[str]] = {"same": [], "within": [], "before": []}
    for each in conditions:
        if each.kind == "latitude":
            options["within"].append(each.typed_amount)
        elif each.kind == "within":
            options["within"].append(f"{each.column}={each.typed_amount}")
        elif each.kind != "longitude":
            options[each.kind].append(each.column)
    return options


def as_typed(conditions: Sequence[Condition]) -> str:
    """Return the conditions as flags, such as "--same type --within 1km,sold=180d"."""
    options = as_options(conditions).items()
    return " ".join(f"--{name} {','.join(values)}" for name, values in options if values)


class ConditionEncoder:
    """Turns conditions into the search's `rule`, and a table's cells into numbers for that rule."""

    def __init__(
        self, conditions: Sequence[Condition], training: Table, case_sensitive: bool
    ) -> None:
        self._same = [each.stored_name for each in conditions if each.kind == "same"]
        self._place = [each for each in conditions if each.kind in _MAX_DEGREES]
        self._partitions = None
        if self._same:
            self._partitions = Partitions([training[name] for name in self._same], case_sensitive)
        # --within and --before on one column make a single interval.
        reaches = {each.stored_name: each.amount for each in conditions if each.kind == "within"}
        earlier = [each.stored_name for each in conditions if each.kind == "before"]
        reaches = dict.fromkeys(earlier, math.inf) | reaches
        self._amounts = list(reaches)
        intervals = [(0.0, False)] if self._same else []
        intervals += [(reach, name in earlier) for name, reach in reaches.items()]
        if self._place:
            angle = min(self._place[0].amount / EARTH_RADIUS_KM, math.pi)
            intervals += [(2 * math.sin(angle / 2), False)] * 3
        reach, is_before = map(np.array, zip(*intervals))
        self.rule = Conditions(reach, is_before, has_place=bool(self._place))

    def values(self, table: Table) -> Floats:
        """Return (n_rows, n_conditions), with NaN for a gap or for a value new to --same."""
        columns = [table[name].floats for name in self._amounts]
        if self._partitions is not None:
            partitions = self._partitions.partitions_of([table[name] for name in self._same])
            columns.insert(0, np.where(partitions < 0, np.nan, partitions))
        if self._place:
            columns.append(on_sphere(*(_degrees(table, each) for each in self._place)))
        return np.column_stack(columns)


def _degrees(table: Table, condition: Condition) -> Floats:
    degrees, limit = table[condition.stored_name].floats, _MAX_DEGREES[condition.kind]
    if (is_outside := np.abs(degrees) > limit).any():
        raise table.error_at(
            int(is_outside.argmax()),
            condition.stored_name,
            f"is not a {condition.kind} in degrees (−{limit} to {limit}), which --within "
            f"{condition.typed_amount} needs. If the columns are swapped, name them with --lat and "
            "--lon.",
        )
    return degrees
