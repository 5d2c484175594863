"""Dividing a file's rows between a training file and a test file."""

import math

import numpy as np

from knn_cli.arrays import TOLERANCE, Bools, Ints
from knn_cli.dataset.derived import TIME, about_time, cycle_sources, derived, time_column
from knn_cli.dataset.groups import about_repeats, group_codes, group_keys, repeats_among
from knn_cli.dataset.target import target_request, task_of
from knn_cli.dataset.training.file import (
    id_like_columns,
    open_training_file,
    with_measures,
    with_numeric,
)
from knn_cli.dataset.training.naming import with_real_columns, with_real_names
from knn_cli.errors import KnnError, counted, quoted
from knn_cli.features.categories import ABSENT, Categories
from knn_cli.features.kinds import MIN_ROWS_TO_JUDGE, counts_rows
from knn_cli.files.reader import with_rows
from knn_cli.files.source import Source
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.files.write.sink import Heading, Part, Sink
from knn_cli.learn import folds
from knn_cli.learn.sampling import shuffled
from knn_cli.options import Options, Reading, Validation
from knn_cli.plain_data import plain_data
from knn_cli.table.table import Table


@plain_data
class Split:
    is_test: Bools
    method: str
    classes: dict[str, tuple[int, int]]  # Each label's training and test rows.
    notes: list[str]


def split(
    path: str,
    reading: Reading,
    options: Options,
    validation: Validation,
    test_size: float,
    sinks: tuple[Sink, Sink],
) -> Split:
    """The training rows go to the first sink, and the test rows to the second."""
    with open_training_file(path, reading, options, validation) as source:
        options = with_real_names(options, source.names)
        validation = with_real_columns(validation, None, source.names)
        table, batches = source.read(_requests(source, options, validation))
    if len(table) >= MIN_ROWS_TO_JUDGE:
        table.check()
    result = _divided(table, source, options, validation, test_size)
    sides = list(zip(sinks, (~result.is_test, result.is_test)))
    for sink, is_chosen in sides:
        sink.expect(int(is_chosen.sum()))
    for sink, is_chosen in sides:
        sink.begin(Heading(source, None, is_copy=True))
        for batch, rows in with_rows(batches):
            sink.write(sink.format(Part(batch.take(np.flatnonzero(is_chosen[rows])))))
        sink.end()
    return result


def _requests(source: Source, options: Options, validation: Validation) -> dict[str, ColumnRequest]:
    requests = {name: ColumnRequest() for name in source.names.all if name not in options.ignore}
    if options.target is not None and options.task != "regress":
        requests[options.target] = target_request(source, options.target, options)
    texts = (
        name for name in (*options.categorical, validation.group) if name in source.names.position
    )
    requests |= dict.fromkeys(filter(None, texts), ColumnRequest("text"))
    # A feature is read in days only if it is a date that may give the time.
    features = (n for n in options.features if n in requests and requests[n].kind == "any")
    dates = cycle_sources(options.features, source.names).values()
    may_be_time = [validation.time] if validation.time else [*features, *dates]
    return with_numeric(with_measures(requests, source, may_be_time), source)


def _divided(
    table: Table, source: Source, options: Options, validation: Validation, size: float
) -> Split:
    group, time = validation.group, time_column(table, options, validation)
    shuffle = not validation.no_shuffle and time is None
    n_rows = len(table)
    n_test = int(size) if size >= 1 else math.ceil(n_rows * size * (1 - TOLERANCE))
    if n_test >= n_rows:
        raise KnnError(
            f"{source.name} has {counted(n_rows, 'row')}, so a test set of {n_test:,} would leave "
            "none to train on. Lower --test-size."
        )
    labels, classes = _classes(table, options)
    order, repeats, groups, notes = np.arange(n_rows)[::-1], None, None, source.notes
    if shuffle or time is not None:
        order = shuffled([c.content() for c in table.columns.values()] or [order], options.seed)
        repeats = _repeats(table, source, options.target if labels else None, group, time)
    if group is not None:
        codes = group_codes(group_keys(table[group], options.case_sensitive))
        groups = folds.held_together(codes, repeats)
    if time is not None:
        times = derived(TIME, table[time], source.name)
        first_times = folds.first_times(times.filled(-np.inf), repeats)
        order, groups = folds.along_time(order, first_times, groups)
        order = order[::-1]
        notes += about_time(times, time, options.features, source.name)
    if groups is not None:
        if not groups.any():
            name, what = quoted(str(group or time)), "time" if group is None else "group"
            raise KnnError(f"{source.name}: {name} has one {what}, which cannot be split.")
        is_test = folds.test_groups(order, n_test, groups, options.seed if shuffle else None)
    elif repeats is not None:
        is_test = folds.test_records(order, n_test, repeats, classes, options.seed)
    else:
        is_test = folds.test_rows(order, n_test, classes if shuffle else None)

    shuffling = "stratified" if labels else "shuffled"
    method = "by group" if group is not None else shuffling if shuffle else "last rows"
    if time is not None:
        method = f"latest {'rows' if group is None else 'groups'} by {time}"
    counts: dict[str, tuple[int, int]] = {}
    if classes is not None:
        sides = (np.bincount(classes[side], minlength=len(labels)) for side in (~is_test, is_test))
        counts = dict(zip(labels, zip(*(side.tolist() for side in sides))))
    notes += about_repeats(repeats, source.name, "stay on one side")
    return Split(is_test, method, counts, notes)


def _repeats(
    table: Table, source: Source, label: str | None, group: str | None, time: str | None
) -> Ints | None:
    """A record that was entered twice may have been given two ids, and two times."""
    ids = [*id_like_columns(source), group]
    names = [name for name, c in table.columns.items() if name not in ids and not counts_rows(c)]
    return repeats_among(
        table.only(names), label, [n for n in names if table[n].is_date or n == time]
    )


def _classes(table: Table, options: Options) -> tuple[list[str], Ints | None]:
    """The labels and each row's class, if the target is one. Rows with none are a last class."""
    if options.target is None or task_of(table[options.target], options) == "regress":
        return [], None
    labels = Categories.of(table[options.target], options.case_sensitive)
    codes = labels.codes(table[options.target])
    return list(labels.values), np.where(codes == ABSENT, len(labels), codes)
