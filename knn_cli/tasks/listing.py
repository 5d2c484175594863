"""What a list of neighbours shows of each row."""

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.files.cells import Cells
from knn_cli.files.dates import date_text
from knn_cli.model.model import Model
from knn_cli.table import Column, Table


def neighbor_heading(model: Model) -> str:
    """Row numbers must not pass for the ids that the training file had."""
    return "neighbor_row" if model.origin.had_id else "neighbor"


def names_of_rows(table: Table, id_column: str | None, rows: Ints) -> Cells | Ints:
    """What the output calls these rows: their id, or else their number from 1."""
    if id_column not in table.columns:
        return table.row_numbers.take(rows)
    return Cells(table[str(id_column)].text_codes.take(rows), table[str(id_column)].values)


def cells_of(column: Column, rows: Ints, is_date: bool = False) -> Floats | Cells:
    """A training column at these rows, in original units."""
    if column.codes is not None:
        return Cells(column.codes.take(rows), column.values)
    numbers = column.floats.take(rows)
    if is_date:
        return Cells.of(["" if np.isnan(days) else date_text(days) for days in numbers.tolist()])
    return numbers
