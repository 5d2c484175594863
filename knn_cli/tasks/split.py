"""Dividing a file's rows between a training file and a test file."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from knn_cli.arrays import TOLERANCE, Bools, Ints
from knn_cli.errors import KnnError, counted, quoted
from knn_cli.features.categories import ABSENT, Categories
from knn_cli.features.kinds import could_be_classes, is_classes
from knn_cli.features.roles import with_real_names
from knn_cli.files.columns import Want
from knn_cli.files.records import Batch
from knn_cli.files.source import opened
from knn_cli.files.writer import Writer
from knn_cli.frozen import frozen
from knn_cli.learn import folds
from knn_cli.learn.sampling import shuffled
from knn_cli.settings import Reading, Settings
from knn_cli.table import Table
from knn_cli.tasks.loading import hints_from
from knn_cli.tasks.training import group_codes

# In fewer rows, one word among numbers does not show that it is a stray.
LEAST_ROWS_TO_JUDGE = 4


@frozen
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
        wants = {name: Want() for name in source.names.all if name not in settings.ignore}
        if (target := settings.target) is not None:
            wants[target] = Want(keep_text=could_be_classes(source.sample(target)))
        classify = [target] * (settings.task == "classify")
        wants |= dict.fromkeys(
            filter(None, [*settings.categorical, group, *classify]), Want("text")
        )
        table = source.read(wants, batches)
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
    if group is None:
        is_test = folds.test_rows(order, n_test, classes if shuffle else None)
        method = "stratified" if shuffle and labels else "shuffled" if shuffle else "last rows"
    else:
        groups = group_codes(table[group], settings.case_sensitive)
        if not groups.any():
            raise KnnError(f"{source.name}: {quoted(group)} has one group, which cannot be split.")
        is_test = folds.test_groups(order, n_test, groups, settings.seed if shuffle else None)
        method = "by group"

    counts: dict[str, tuple[int, int]] = {}
    if classes is not None:
        sides = (
            np.bincount(classes[side], minlength=len(labels)).tolist()
            for side in (~is_test, is_test)
        )
        counts = dict(zip(labels, zip(*sides)))
    header = source.layout.header
    start = Writer.like(source).preamble + (b"" if header is None else header + b"\n")
    return Split(is_test, method, counts, source.notes, start, batches)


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
