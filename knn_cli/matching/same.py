"""The sets of rows that may match each other, because they agree in the columns of --same."""

import re
from collections.abc import Sequence

from knn_cli.arrays import Ints
from knn_cli.dataset.same import Partitions
from knn_cli.matching.pairing import Pairing
from knn_cli.matching.ways import as_text, recoded
from knn_cli.table.column import Column
from knn_cli.table.table import Table

_PHONE = re.compile(r"[+(]*(?:\d[ ()-]*){7,}")


class Agreement:
    """Numbers the partitions of both files alike. With no column to agree in, there are none."""

    def __init__(
        self, pairing: Pairing, second: Table, case_sensitive: bool, more: Sequence[Column] = ()
    ) -> None:
        """`more` holds further columns of the second file in which rows must agree."""
        self._first_names = list(pairing.same.values())
        columns = [*(_respelled(second[name]) for name in pairing.same), *more]
        self._partitions = Partitions(columns, case_sensitive) if columns else None
        self.of_second = self._partitions.of_row if self._partitions else None

    def of_first(self, first: Table, more: Sequence[Column] = ()) -> Ints | None:
        if self._partitions is None:
            return None
        columns = [_respelled(first[name]) for name in self._first_names]
        return self._partitions.partitions_of([*columns, *more])


def _respelled(column: Column) -> Column:
    """Return the column as text, in which dates and phone numbers have one spelling each."""
    text = as_text(column)
    return recoded(text, [re.sub(r"\D", "", v) if _PHONE.fullmatch(v) else v for v in text.values])
