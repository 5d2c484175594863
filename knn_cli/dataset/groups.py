"""Rows that must be held out together: those of a group, and the repeats of a record."""

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.errors import counted
from knn_cli.features.categories import ABSENT, Categories
from knn_cli.learn.repeats import find_repeats
from knn_cli.table import Column, Table


def group_codes(column: Column, case_sensitive: bool) -> Ints:
    """Each row's group. A row with none is a group of its own."""
    groups = Categories.of(column, case_sensitive)
    codes = groups.codes(column).astype(np.intp)
    alone = np.flatnonzero(codes == ABSENT)
    codes[alone] = len(groups) + np.arange(len(alone))
    return codes


def repeats_among(table: Table, label_column: str | None) -> Ints | None:
    columns = [c.text_codes if c.is_text else c.content() for c in table.columns.values()]
    others = [column for name, column in table.columns.items() if name != label_column]
    has_fine_columns = len(others) > 1 and not all(column.is_text for column in others)
    return find_repeats(columns, has_fine_columns) if columns else None


def about_repeats(repeats: Ints | None, source: str, fate: str) -> list[str]:
    if repeats is None:
        return []
    n_repeats = len(repeats) - int(repeats.max()) - 1
    return [
        f"{source}: {counted(n_repeats, 'row')} repeat others more often than chance explains, so "
        f"each record's repeats {fate}."
    ]
