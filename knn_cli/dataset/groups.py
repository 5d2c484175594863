"""Rows that must be held out together: those of a group, and the repeats of a record."""

import hashlib
from collections.abc import Collection

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.errors import counted
from knn_cli.features.categories import loose_key
from knn_cli.features.kinds import is_phrases
from knn_cli.learn.repeats import find_repeats
from knn_cli.table.column import Column
from knn_cli.table.table import Table

# The key of a row whose group is missing.
_NO_GROUP = -1
# A few texts recur in any collection, such as "Thanks, see you later". New rows would meet those
# too. Texts count as repeated records only if more than this share of the rows are repeats.
_MAX_POPULAR_TEXT_SHARE = 0.1


def group_keys(column: Column, case_sensitive: bool) -> Ints:
    """Give each row a hash of its group's value. A model stores these in place of the values."""

    def key_of(value: str) -> int:
        text = repr(loose_key(value, folds=not case_sensitive)).encode(errors="replace")
        return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 1

    return np.array([*map(key_of, column.values), _NO_GROUP], np.int64).take(column.text_codes)


def group_codes(keys: Ints) -> Ints:
    """Number the groups from 0. A row with no group is a group of its own."""
    distinct = np.where(keys == _NO_GROUP, -1 - np.arange(len(keys)), keys)
    return np.unique(distinct, return_inverse=True)[1]


def repeats_among(
    table: Table, label_column: str | None, time_columns: Collection[str] = ()
) -> Ints | None:
    """Give a number to each row that is equal for the repeats of a record; None if there are none.

    A record that is loaded again at a later time is still a repeat, so the rows are first compared
    without their times.
    """
    timeless = table.only(name for name in table.columns if name not in time_columns)
    if 1 < len(timeless.columns) < len(table.columns):
        repeats = _repeats(timeless, label_column)
        if repeats is not None:
            return repeats
    return _repeats(table, label_column) if table.columns else None


def _repeats(table: Table, label_column: str | None) -> Ints | None:
    columns = [c.text_codes if c.is_text else c.content() for c in table.columns.values()]
    others = [column for name, column in table.columns.items() if name != label_column]
    has_fine_columns = len(others) > 1 and not all(column.is_text for column in others)
    repeats = find_repeats(columns, has_fine_columns)
    if (
        repeats is None
        and not has_fine_columns
        and any(c.is_text and is_phrases(c) for c in others)
    ):
        repeats = find_repeats(columns, has_fine_columns=True)
        if repeats is not None and repeats.max() + 1 > (1 - _MAX_POPULAR_TEXT_SHARE) * len(table):
            return None
    return repeats


def about_repeats(repeats: Ints | None, source: str, fate: str) -> list[str]:
    if repeats is None:
        return []
    n_repeats = len(repeats) - int(repeats.max()) - 1
    return [
        f"{source}: {counted(n_repeats, 'row')} repeat other rows, which is too many to be "
        f"chance. So that none is predicted from itself, a row and its repeats {fate}."
    ]
