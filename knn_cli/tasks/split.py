"""Dividing a file's rows between a training file and a test file."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from knn_cli.arrays import TOLERANCE, Bools, Ints
from knn_cli.errors import KnnError, counted, quoted
from knn_cli.features.categories import ABSENT, Categories
from knn_cli.features.kinds import could_be_classes, counts_rows, is_classes
from knn_cli.features.roles import with_real_names
from knn_cli.files.columns import ColumnRequest
from knn_cli.files.records import Batch
from knn_cli.files.source import Source, opened
from knn_cli.files.writer import Writer
from knn_cli.learn import folds
from knn_cli.learn.sampling import shuffled
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Settings
from knn_cli.table import Table
from knn_cli.tasks.loading import hints_from, id_like_columns
from knn_cli.tasks.training import about_repeats, group_codes, repeats_among

# In fewer rows, one word among numbers does not show that it is a stray.
LEAST_ROWS_TO_JUDGE = 4


@plain_data
class Split:
    is_test: Bools
    method: str
    classes: dict[str, tuple[int, int]]  # Each label's training and test rows.
    notes: list[str]
    start: bytes  # What both files begin with.
    batches: list[Batch]

    def text(self, test: bool) -> Iterator[bytes]:
        yield self.start
        row = 0
        for batch in self.batches:
            chosen = self.is_test[row : row + len(batch)] == test
            yield b"\n".join([*compress(batch.typed, chosen.tolist()), b""])
            row += len(batch)


def split(
    path: str,
    reading: Reading,
    settings: Settings,
    test_size: float,
    group: str | None,
    shuffle: bool,
) -> Split:
    batches: list[Batch] = []
    with opened(path, reading, hints_from(settings, group)) as source:
        settings = with_real_names(settings, source.names)
        group = None if group is None else source.names.find(group, "--group")
        requests = {
            name: ColumnRequest() for name in source.names.all if name not in settings.ignore
        }
        if (target := settings.target) is not None:
            requests[target] = ColumnRequest(
                "target", keep_text=could_be_classes(source.sample(target))
            )
        classify = [target] * (settings.task == "classify")
        requests |= dict.fromkeys(
            filter(None, [*settings.categorical, group, *classify]), ColumnRequest("text")
        )
        table = source.read(requests, batches)
    if len(table) >= LEAST_ROWS_TO_JUDGE:
        table.check()

    n_rows = len(table)
    n_test = int(test_size) if test_size >= 1 else math.ceil(n_rows * test_size * (1 - TOLERANCE))
    if n_test >= n_rows:
        raise KnnError(
            f"{source.name} has {counted(n_rows, 'row')}, so a test set of {n_test:,} would leave "
            "none to train on. Lower --test-size."
        )
    labels, classes = _classes(table, settings)
    order = np.arange(n_rows)[::-1]
    if shuffle:
        contents = [column.content() for column in table.columns.values()]
        order = shuffled(contents or [order], settings.seed)
    notes, label = source.notes, settings.target if labels else None
    repeats = _repeats(table, source, label, group) if shuffle else None
    notes += about_repeats(repeats, source.name, "stay on one side")
    if group is not None:
        groups = group_codes(table[group], settings.case_sensitive)
        groups = groups if repeats is None else folds.merged_groups(groups, repeats)
        if not groups.any():
            raise KnnError(f"{source.name}: {quoted(group)} has one group, which cannot be split.")
        is_test = folds.test_groups(order, n_test, groups, settings.seed if shuffle else None)
        method = "by group"
    elif not shuffle:
        is_test, method = folds.test_rows(order, n_test, None), "last rows"
    else:
        method = "stratified" if labels else "shuffled"
        if repeats is None:
            is_test = folds.test_rows(order, n_test, classes)
        else:
            is_test = folds.test_records(order, n_test, repeats, classes, settings.seed)

    counts: dict[str, tuple[int, int]] = {}
    if classes is not None:
        sides = (
            np.bincount(classes[side], minlength=len(labels)).tolist()
            for side in (~is_test, is_test)
        )
        counts = dict(zip(labels, zip(*sides)))
    header = source.layout.header
    start = Writer.like(source).preamble + (b"" if header is None else header + b"\n")
    return Split(is_test, method, counts, notes, start, batches)


def _repeats(table: Table, source: Source, label: str | None, group: str | None) -> Ints | None:
    """A record that was entered twice may have been given two ids."""
    ids = [*id_like_columns(source), group]
    names = [name for name, c in table.columns.items() if name not in ids and not counts_rows(c)]
    return repeats_among(table.only(names), label)


def _classes(table: Table, settings: Settings) -> tuple[list[str], Ints | None]:
    """The labels and each row's class, if the target is one. Rows with none are a last class."""
    if (
        settings.target is None
        or settings.task == "regress"
        or not is_classes(table[settings.target])
    ):
        return [], None
    labels = Categories.of(table[settings.target], settings.case_sensitive)
    codes = labels.codes(table[settings.target])
    return list(labels.values), np.where(codes == ABSENT, len(labels), codes)
