"""The conditions of --same, --within and --before, between the rows of two files."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.features.conditions import Condition, ConditionEncoder
from knn_cli.matching.pairing import Pairing
from knn_cli.matching.ways import as_text, recoded
from knn_cli.search.conditions import ConditionRows
from knn_cli.table.column import Column
from knn_cli.table.table import Table

_PHONE = re.compile(r"[+(]*(?:\d[ ()-]*){7,}")
_EQUAL = Condition("same", " equal")  # No file has a column of this name.


class PairConditions:
    """Gives the rows of both files their numbers for the conditions, or None if there are none."""

    def __init__(
        self, pairing: Pairing, second: Table, case_sensitive: bool, equal: Column | None = None
    ) -> None:
        """`equal` is a further column of the second file in which matching rows must agree."""
        self._conditions = pairing.conditions(second)
        self._first_names = pairing.same | pairing.measured
        self._encoder = self.rule = self.of_second = None
        if conditions := [*self._conditions, *([] if equal is None else [_EQUAL])]:
            table = self._stored(second, {}, equal)
            self._encoder = ConditionEncoder(conditions, table, case_sensitive)
            self.rule, self.of_second = self._encoder.rule, self._encoder.values(table)

    def of_first(self, first: Table, equal: Column | None = None) -> Floats | None:
        if self._encoder is None:
            return None
        return self._encoder.values(self._stored(first, self._first_names, equal))

    def of_both(self, first: Table | None) -> ConditionRows | None:
        """Return the rule, with the numbers of any first file's rows and then the second's."""
        if self.rule is None or self.of_second is None:
            return None
        of_first = None if first is None else self.of_first(first)
        values = self.of_second if of_first is None else np.vstack([of_first, self.of_second])
        return ConditionRows(self.rule, values)

    def _stored(self, table: Table, names: Mapping[str, str], equal: Column | None) -> Table:
        """Return the conditions' columns. `names` has any that this table calls otherwise."""
        columns = {} if equal is None else {_EQUAL.stored_name: equal}
        for condition in self._conditions:
            column = table[names.get(condition.column, condition.column)]
            columns[condition.stored_name] = (
                _respelled(column) if condition.kind == "same" else column
            )
        return replace(table, columns=columns)


def _respelled(column: Column) -> Column:
    """Return the column as text, in which dates and phone numbers have one spelling each."""
    text = as_text(column)
    return recoded(text, [re.sub(r"\D", "", v) if _PHONE.fullmatch(v) else v for v in text.values])
