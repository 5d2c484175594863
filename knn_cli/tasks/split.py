"""`knn split`: dividing a file's rows between a training file and a test file."""

import math

import numpy as np

from knn_cli.arrays import TOLERANCE, Array, Bools, Ints
from knn_cli.dataset.derived import TIME, cycle_sources, derived, notes_on_time, time_column
from knn_cli.dataset.groups import group_codes, group_keys, notes_on_repeats, repeats_among
from knn_cli.dataset.target import infer_task, target_request
from knn_cli.dataset.training.file import (
    id_like_columns,
    open_training_file,
    with_measures,
    with_numeric,
)
from knn_cli.dataset.training.naming import validation_with_real_names, with_real_names
from knn_cli.errors import KnnError, counted, quoted
from knn_cli.features.categories import ABSENT, Categories
from knn_cli.features.kinds import MIN_ROWS_TO_JUDGE, looks_like_row_numbers
from knn_cli.files.read.input import Input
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
    method: str  # How the test rows were chosen, such as "stratified" or "by group".
    classes: dict[str, tuple[int, int]]  # Each label's numbers of training rows and test rows.
    notes: list[str]


def split(
    path: Input,
    reading: Reading,
    options: Options,
    validation: Validation,
    test_size: float,
    sinks: tuple[Sink, Sink],
) -> Split:
    """Write the training rows to the first sink and the test rows to the second.

    `test_size` is a share of the rows if it is below 1, and otherwise a number of rows.
    """
    with open_training_file(path, reading, options, validation) as source:
        options = with_real_names(options, source.names)
        validation = validation_with_real_names(validation, None, source.names)
        table, batches = source.read(_requests(source, options, validation))
    if len(table) >= MIN_ROWS_TO_JUDGE:
        table.check()
    result = _choose_test_rows(table, source, options, validation, test_size)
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
    """Say how to read each column. All but the ignored ones are needed, to find repeats."""
    requests = {name: ColumnRequest() for name in source.names.all if name not in options.ignore}
    if options.target is not None and options.task != "regress":
        requests[options.target] = target_request(source, options.target, options)
    texts = (
        name for name in (*options.categorical, validation.group) if name in source.names.position
    )
    requests |= dict.fromkeys(filter(None, texts), ColumnRequest("text"))
    # A date is read as a number of days only if it might be the time that orders the rows.
    features = (n for n in options.features if n in requests and requests[n].kind == "any")
    dates = cycle_sources(options.features, source.names).values()
    may_be_time = [validation.time] if validation.time else [*features, *dates]
    return with_numeric(with_measures(requests, source, may_be_time), source)


def _choose_test_rows(
    table: Table, source: Source, options: Options, validation: Validation, test_size: float
) -> Split:
    """Put the rows in an order, and take the test rows from its start.

    The order is random by default. With a time it runs from the latest row back, and otherwise
    under --no-shuffle from the last row back. A group is never divided between the two sides.
    """
    group, time = validation.group, time_column(table, options, validation)
    shuffle = not validation.no_shuffle and time is None
    n_test = _count_test_rows(len(table), test_size, source.name)
    labels, classes = _classes(table, options)
    repeats, groups, notes = None, None, source.notes

    order: Ints = np.arange(len(table))[::-1]
    if shuffle or time is not None:
        order = _shuffled_rows(table, options.seed)
        repeats = _find_repeats(table, source, options.target if labels else None, group, time)
    if group is not None:
        codes = group_codes(group_keys(table[group], options.case_sensitive))
        groups = folds.held_together(codes, repeats)
    if time is not None:
        times = derived(TIME, table[time], source.name)
        first_times = folds.first_times(times.filled(-np.inf), repeats)
        # Without --group, the rows that share a time are kept together as if they were a group.
        earliest_first, groups = folds.along_time(order, first_times, groups)
        order = earliest_first[::-1]
        notes += notes_on_time(times, time, options.features, source.name)

    if groups is not None:
        _check_several_groups(groups, group, time, source.name)
        is_test = folds.test_groups(order, n_test, groups, options.seed if shuffle else None)
    elif repeats is not None:
        is_test = folds.test_observations(order, n_test, repeats, classes, options.seed)
    else:
        is_test = folds.test_rows(order, n_test, classes if shuffle else None)
    return Split(
        is_test=is_test,
        method=_method_name(group, time, shuffle, has_classes=bool(labels)),
        classes={} if classes is None else _rows_on_each_side(labels, classes, is_test),
        notes=notes + notes_on_repeats(repeats, source.name, "stay on one side"),
    )


def _count_test_rows(n_rows: int, test_size: float, file_name: str) -> int:
    # A share is rounded up, but not for rounding error: 100 * 0.07 is a little over 7.
    n_test = int(test_size) if test_size >= 1 else math.ceil(n_rows * test_size * (1 - TOLERANCE))
    if n_test >= n_rows:
        raise KnnError(
            f"{file_name} has {counted(n_rows, 'row')}, so a test set of {n_test:,} would leave "
            "none to train on. Lower --test-size."
        )
    return n_test


def _classes(table: Table, options: Options) -> tuple[list[str], Ints | None]:
    """Return the labels and each row's class code, or `[], None` unless the target is a class.

    The rows that lack a label form one more class, whose code is `len(labels)`.
    """
    if options.target is None or infer_task(table[options.target], options) == "regress":
        return [], None
    labels = Categories.of(table[options.target], options.case_sensitive)
    codes = labels.codes(table[options.target])
    return list(labels.values), np.where(codes == ABSENT, len(labels), codes)


def _shuffled_rows(table: Table, seed: int) -> Ints:
    """Return a random order of the rows, which depends on the seed and on their contents."""
    contents: list[Array] = [column.content() for column in table.columns.values()]
    if not contents:  # Every column is ignored, so only their positions tell the rows apart.
        contents = [np.arange(len(table))[::-1]]
    return shuffled(contents, seed)


def _find_repeats(
    table: Table, source: Source, label_column: str | None, group: str | None, time: str | None
) -> Ints | None:
    """Give each row a number that its repeats share, or None if chance explains any repeats.

    An observation that was entered twice may have been given two ids and two times. So identifiers
    and the group are not compared, and the rows are first compared without their dates and times.
    """
    ids = [*id_like_columns(source), group]
    names = [
        name
        for name, c in table.columns.items()
        if name not in ids and not looks_like_row_numbers(c)
    ]
    time_columns = [name for name in names if table[name].is_date or name == time]
    return repeats_among(table.only(names), label_column, time_columns)


def _check_several_groups(
    groups: Ints, group: str | None, time: str | None, file_name: str
) -> None:
    if not groups.any():  # Every row is in group 0.
        name, noun = quoted(str(group or time)), "time" if group is None else "group"
        raise KnnError(f"{file_name}: {name} has one {noun}, which cannot be split.")


def _method_name(group: str | None, time: str | None, shuffle: bool, has_classes: bool) -> str:
    if time is not None:
        return f"latest {'rows' if group is None else 'groups'} by {time}"
    if group is not None:
        return "by group"
    if not shuffle:
        return "last rows"
    return "stratified" if has_classes else "shuffled"


def _rows_on_each_side(
    labels: list[str], classes: Ints, is_test: Bools
) -> dict[str, tuple[int, int]]:
    """Return each label's numbers of training rows and test rows."""
    counts = np.bincount(2 * classes + is_test, minlength=2 * len(labels)).tolist()
    return dict(zip(labels, zip(counts[::2], counts[1::2])))
