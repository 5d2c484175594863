"""Rows that must be held out together: those of a group, and the repeats of an observation."""

import hashlib
from collections.abc import Collection

import numpy as np

from knn_cli.arrays import Array, Ints
from knn_cli.errors import counted
from knn_cli.features.categories import loose_key
from knn_cli.features.kinds import holds_phrases
from knn_cli.learn.repeats import find_repeats
from knn_cli.table.column import Column
from knn_cli.table.table import Table

# The key of a row whose group is missing.
_NO_GROUP = -1
# Some texts recur naturally in any collection, such as "Thanks, see you later", and will recur in
# new rows too. So equal texts count as repeats only if they exceed this share of the rows.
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
    """Return a number for each row, shared by the repeats of one observation.

    Return None unless more rows are equal than chance would explain. The `label_column` is compared
    too, but does not count as a feature in judging chance. An observation may be loaded again
    later, so rows are compared without `time_columns`, and then with them if that finds nothing.
    """
    timeless = table.only(name for name in table.columns if name not in time_columns)
    if 1 < len(timeless.columns) < len(table.columns):
        repeats = _repeats(timeless, label_column)
        if repeats is not None:
            return repeats
    return _repeats(table, label_column) if table.columns else None


def _repeats(table: Table, label_column: str | None) -> Ints | None:
    columns: list[Array] = [
        c.text_codes if c.is_text else c.content() for c in table.columns.values()
    ]
    features = [column for name, column in table.columns.items() if name != label_column]
    # In a lone column, or in text alone, rows are often equal just because a value is popular.
    has_fine_columns = len(features) > 1 and not all(column.is_text for column in features)
    repeats = find_repeats(columns, has_fine_columns)
    if repeats is not None or has_fine_columns:
        return repeats
    if not any(column.is_text and holds_phrases(column) for column in features):
        return None
    # Whole phrases are seldom equal by chance, so many equal phrases are evidence of repeats.
    repeats = find_repeats(columns, has_fine_columns=True)
    if repeats is None:
        return None
    n_observations = repeats.max() + 1
    return None if n_observations > (1 - _MAX_POPULAR_TEXT_SHARE) * len(table) else repeats


def notes_on_repeats(repeats: Ints | None, source: str, treatment: str) -> list[str]:
    """Return a note on any repeats. `treatment` ends it, as "were held out together" does."""
    if repeats is None:
        return []
    n_repeats = len(repeats) - int(repeats.max()) - 1
    return [
        f"{source}: {counted(n_repeats, 'row')} repeat other rows, which is too many to be "
        f"chance. So that none is predicted from itself, a row and its repeats {treatment}."
    ]
