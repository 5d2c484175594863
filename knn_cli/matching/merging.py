"""Choosing the cells that stand for a group of duplicates."""

import numpy as np

from knn_cli.arrays import Ints, changes
from knn_cli.files.values.numbers import MissingTokens
from knn_cli.table.cells import Cells, take_cells


def commonest(column: Cells, groups: Ints, gaps: MissingTokens) -> Cells:
    """Return each group's commonest filled cell, in order of group. Of equals, the first wins.

    A group with no filled cell keeps what it has, since a word such as NA may be a real value.
    """
    texts = Cells.of([*map(str.strip, column.values), ""])
    text = texts.codes.take(column.codes)
    _, row, count = np.unique(
        groups * len(texts.values) + text, return_index=True, return_counts=True
    )
    emptiness = np.array([(value.lower() in gaps.words) + (not value) for value in texts.values])
    row = row.take(np.lexsort((row, -count, emptiness.take(text[row]), groups[row])))
    chosen = take_cells(column, row[changes(groups[row])])
    assert isinstance(chosen, Cells)
    return chosen
